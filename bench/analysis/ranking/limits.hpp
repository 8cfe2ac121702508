#pragma once

// Solves for one value of a job or a system. Each answer is a value that was tried and met the goal.

#include <functional>
#include <string>
#include <vector>

#include "analysis/ranking/purchase.hpp"

namespace busgauge::analysis {

struct Goal {
  Unknown unknown = Unknown::model;
  double scaling = 0.9;  // that a NIC must keep, of the speed with NICs that are no limit
  // A model of a size such as "7B", for when the request does not list several to choose from.
  std::function<model::ModelShape(const std::string&)> model_of_size;
  ReadJob read_job;
};

// The ranking holds only the jobs at the limits. Throws InputError if no job can run on any system.
Purchase solve_for_purchase(const Goal& goal, const model::JobRequest& request,
                            std::vector<model::ClusterModel> clusters, const Terms& terms = {});

}  // namespace busgauge::analysis
