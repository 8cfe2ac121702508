#pragma once

#include <vector>

#include "model/training/job.hpp"

namespace busgauge {

// The jobs that a command line asks for: each model under each strategy on each number of GPUs.
struct JobRequest {
  Job common;
  std::vector<ModelShape> models;
  std::vector<Strategy> strategies;
  std::vector<int> gpus;              // empty: all of the system's
  std::optional<Count> global_batch;  // sequences a step, from which the accumulation follows
  std::vector<Setting> settings;      // every value, with where it came from

  // Throws InputError if the GPUs cannot share the global batch evenly.
  Job job(const ModelShape& model, Strategy strategy, int job_gpus) const;

  // For a command that takes one job. Throws InputError if the request lists several.
  Job only_job(int system_gpus) const;
};

}  // namespace busgauge
