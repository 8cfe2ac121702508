#pragma once

// Finds the mesh, micro-batch and recomputation with which one strategy trains fastest.

#include <vector>

#include "model/training/prediction.hpp"

namespace busgauge::analysis {

// The best layout that adds no axis to `job`, and the best of all if that is another. Of layouts that do not
// fit, the best is the smallest. Empty if the framework offers none; throws InputError if none that it offers
// can run. Layouts that cannot reach `to_beat` tokens per second may be missed.
std::vector<model::Prediction> search_layouts(const model::Job& job, const model::JobRequest& request,
                                              const model::ClusterModel& cluster,
                                              model::StepPredictor& predictor, double to_beat = 0);

// Whether one of the layouts that the search would try fills no more than that share of a GPU.
bool some_layout_fits(const model::Job& job, const model::JobRequest& request,
                      const model::ClusterModel& cluster, model::StepPredictor& predictor,
                      double most_filled);

}  // namespace busgauge::analysis
