#pragma once

#include <optional>

#include "analysis/regression/comparison.hpp"
#include "analysis/regression/step_cost.hpp"
#include "report/report.hpp"

namespace busgauge {

// The comparison and the cost must outlive the report.
Report compare_report(const Comparison& comparison, const std::optional<StepCost>& cost,
                      std::vector<std::string> hosts);

}  // namespace busgauge
