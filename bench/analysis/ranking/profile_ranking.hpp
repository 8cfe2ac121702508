#pragma once

// A profiled job on several systems, ranked for a buyer.

#include <optional>
#include <vector>

#include "analysis/ranking/purchase.hpp"
#include "model/profile/profiled_step.hpp"

namespace busgauge::analysis {

struct ProfileRequest {
  std::vector<int> gpus;              // empty: the job's own
  std::optional<double> step_tokens;  // of the recorded step, on all GPUs
  Terms terms;                        // tokens only beside `step_tokens`
};

// Without systems, the purchase has no comparison. Throws InputError if there are systems and none can run
// the job.
Purchase rank_profile(const model::ProfiledStep& step, std::vector<model::ClusterModel> clusters,
                      const ProfileRequest& request = {});

}  // namespace busgauge::analysis
