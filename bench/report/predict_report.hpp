#pragma once

#include <optional>
#include <vector>

#include "model/training/purchase.hpp"
#include "report/report.hpp"

namespace busgauge {

struct PredictAnswer {
  JobRequest request;
  std::vector<Cluster> clusters;
  Purchase purchase;
  std::optional<double> tokens;  // of the whole run
  bool trace = false;

  // In whole steps.
  std::optional<Seconds> run_length(const Prediction& prediction) const;
};

// The report refers to `answer`. Throws InputError for a trace too long to list.
Report predict_report(const PredictAnswer& answer);

Json predict_json(const PredictAnswer& answer);

// The job as resolved, with where each value came from.
Table job_settings_table(const std::vector<Setting>& settings);

// Calls `visit` with each collective of the step and its number of ranks, in issue order.
template <class Visit>
void for_each_collective(const Schedule& schedule, Visit visit) {
  for (const Stage& stage : schedule.stages) {
    for (int repeat = 0; repeat < stage.repeats; ++repeat) {
      for (const Task& task : stage.tasks) {
        if (!task.computes()) visit(task, schedule.rank_sets[task.stream - 1].size);
      }
    }
  }
}

}  // namespace busgauge
