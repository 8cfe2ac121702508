#pragma once

#include "analysis/regression/comparison.hpp"

namespace busgauge {

// Adds the findings and the verdict to a comparison whose bands are judged.
void reach_verdict(Comparison& comparison);

// These also add findings. They return `unclear` or worse for a run that must not pass, whatever its times.
Judgement check_soundness(Comparison& comparison);
Judgement check_coverage(Comparison& comparison);

}  // namespace busgauge
