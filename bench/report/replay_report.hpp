#pragma once

#include <vector>

#include "model/training/replayed_step.hpp"
#include "report/report.hpp"

namespace busgauge {

// The arguments must outlive the report.
Report replay_report(const ReplayedStep& replayed, const Run& run, const std::vector<Setting>& settings);

}  // namespace busgauge
