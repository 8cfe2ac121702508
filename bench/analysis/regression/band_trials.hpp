#pragma once

#include "analysis/regression/comparison.hpp"

namespace busgauge {

// Fills in the results for groups and tiers from the comparison's tracks.
void judge_bands(Comparison& comparison);

}  // namespace busgauge
