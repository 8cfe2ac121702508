#pragma once

#include <span>

#include "model/training/replayed_step.hpp"
#include "report/report.hpp"

namespace busgauge {

// The arguments must outlive the report.
Report replay_report(const ReplayedStep& replayed, const Run& run, std::span<const Setting> settings);

}  // namespace busgauge
