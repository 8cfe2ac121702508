#pragma once

// Changes to a job's settings that its framework can make, and the flags that ask for them.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/findings.hpp"
#include "model/training/job.hpp"
#include "model/training/prediction.hpp"

namespace busgauge::analysis {

// The gentlest first. From `small_optimizer` on, they change what is trained or how exactly.
BUSGAUGE_ENUM(MemorySaver, fused_loss, fused_layers, sharding, checkpointing, least_micro_batch,
              sync_each_batch, tiled_mlp, offload_activations, offload_states, small_optimizer, adapters,
              four_bits)

// The job that the user's command gives with these words added. A framework's defaults depend on whether it
// trains adapters, and only the reader of the flags knows them. May throw InputError.
using ReadJob = std::function<model::Job(const std::vector<std::string>& flags)>;

struct ChangedRequest {
  std::vector<std::string> flags;  // empty: nothing has changed
  model::JobRequest request;
};

// Passes over what the job has already, and what its framework cannot do.
ChangedRequest saving_memory(const model::JobRequest& request, std::span<const MemorySaver> savers,
                             const ReadJob& read_job);

// Each differs in one setting from `pinned`, which is the best job of `request`. None has been evaluated.
std::vector<model::JobRequest> speed_changes(const model::JobRequest& pinned,
                                             const model::JobRequest& request);

// The words of a command line that make one request into the other.
std::vector<std::string> flags_between(const model::JobRequest& before, const model::JobRequest& after);

// How the second trains differently from the first. Without a fixed batch, its size is not compared.
std::vector<Statement> changes_to_training(const model::Job& before, const model::Job& after,
                                           bool fixed_batch);

}  // namespace busgauge::analysis
