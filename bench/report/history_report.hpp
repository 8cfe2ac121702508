#pragma once

#include "analysis/regression/history.hpp"
#include "report/report.hpp"

namespace busgauge {

// The history must outlive the report.
Report history_report(const History& history, std::vector<std::string> hosts);

}  // namespace busgauge
