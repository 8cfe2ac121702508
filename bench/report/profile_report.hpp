#pragma once

#include "model/profile/profiled_step.hpp"
#include "report/predict_report.hpp"

namespace busgauge::report {

// predict's report, with the recorded step beside the systems. It refers to both arguments.
Report profile_report(const model::ProfiledStep& step, const PredictAnswer& answer);

}  // namespace busgauge::report
