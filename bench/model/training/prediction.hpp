#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/cluster.hpp"
#include "model/training/job.hpp"
#include "model/training/schedule.hpp"

namespace busgauge {

// Time in collectives, by what they are for.
struct CommunicationTimes {
  Seconds gradient_sync{};
  Seconds gather{};
  Seconds activation_sync{};  // tensor parallelism's all-reduces

  Seconds total() const { return gradient_sync + gather + activation_sync; }
};

struct StepTimes {
  Seconds step{};
  Seconds low{};
  Seconds high{};
  Seconds compute{};           // with the GPU to itself, the optimizer included
  CommunicationTimes exposed;  // for which compute waited
  double tokens_per_s = 0;
  double scaling_efficiency = 0;  // against GPUs that never communicate
};

// Of one GPU.
struct MemoryUse {
  double states = 0;       // bytes of weights, gradients and optimizer state
  double activations = 0;  // at their most
  double peak = 0;         // of all tensors
};

// One optimizer step.
struct Prediction {
  Job job;  // with the shard size that was picked
  std::string system;
  Count parameters = 0;  // adapters included
  Count trainable_parameters = 0;
  Schedule schedule;
  CommunicationTimes communication;  // each collective on its own
  double received_bytes = 0;         // by one GPU, on a ring
  Basis basis = Basis::measured;     // of the collectives' times
  std::string limited_by;            // the link behind most of that time
  std::optional<StepTimes> times;    // unknown without a GPU or a measured compute time
  MemoryUse memory;
  std::optional<bool> fits;
};

// Throws InputError if the job cannot be laid out on the cluster, or nothing known prices its collectives.
Prediction predict_step(const Job& job, const Cluster& cluster);

}  // namespace busgauge
