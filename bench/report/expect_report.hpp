#pragma once

#include <vector>

#include "model/expectation.hpp"
#include "report/report.hpp"

namespace busgauge {

// Several systems are also set side by side, tier by tier. The report refers to `expectations`.
Report expect_report(const std::vector<Expectation>& expectations);

}  // namespace busgauge
