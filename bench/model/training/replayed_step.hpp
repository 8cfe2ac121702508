#pragma once

#include "core/statistics.hpp"
#include "model/training/prediction.hpp"

namespace busgauge {

// One optimizer step as it really ran, and as it was predicted before it ran.
struct ReplayedStep {
  Prediction prediction;  // its times are known
  Timing measured;
  bool compute_assumed = false;  // neither the GPU nor --compute gave the compute time
};

}  // namespace busgauge
