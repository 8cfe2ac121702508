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

// The flags that advice may add to the user's command.
BUSGAUGE_ENUM(AdvisedFlag, strategy, gpus, kernels, logits, tiled_mlp, attention, checkpointing, recompute,
              micro_batch, grad_accum, global_batch, sync_each_batch, no_reshard, backward_prefetch,
              grad_overlap, zero_overlap, reduce_dtype, offload, optimizer, lora_rank, qlora, frozen_dtype)

struct AddedFlag {
  AdvisedFlag flag = AdvisedFlag::strategy;
  std::string value;  // empty if it takes none

  std::string option() const;  // "--lora-rank"
  auto operator<=>(const AddedFlag&) const = default;
};

using AddedFlags = std::vector<AddedFlag>;

std::vector<std::string> command_words(const AddedFlags& flags);

// The job that the user's command gives with these flags added. A framework's defaults depend on whether it
// trains adapters, and only the reader of the flags knows them. May throw InputError.
using ReadJob = std::function<model::Job(const AddedFlags& flags)>;

struct ChangedRequest {
  AddedFlags flags;  // empty: nothing has changed
  model::JobRequest request;
};

// Passes over what the job has already, and what its framework cannot do.
ChangedRequest saving_memory(const model::JobRequest& request, std::span<const MemorySaver> savers,
                             const ReadJob& read_job);

// Each differs in one setting from `pinned`, which is the best job of `request`. None has been evaluated.
std::vector<model::JobRequest> speed_changes(const model::JobRequest& pinned,
                                             const model::JobRequest& request);

// Those that make one request into the other.
AddedFlags flags_between(const model::JobRequest& before, const model::JobRequest& after);

// How the second trains differently from the first. Without a fixed batch, its size is not compared.
std::vector<Statement> changes_to_training(const model::Job& before, const model::Job& after,
                                           bool fixed_batch);

}  // namespace busgauge::analysis
