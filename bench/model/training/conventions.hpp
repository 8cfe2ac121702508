#pragma once

// What each framework does where the job does not say.

#include "model/training/job.hpp"

namespace busgauge::model {

inline bool is_megatron(const Job& job) { return job.framework == Framework::megatron; }

// These leave wrapping and synchronisation to transformers' Trainer and accelerate. axolotl replaces both.
inline bool uses_trainer_defaults(const Job& job) {
  return job.framework == Framework::transformers || job.framework == Framework::trl ||
         job.framework == Framework::llama_factory || job.framework == Framework::unsloth;
}

inline bool uses_accelerate(const Job& job) {
  return uses_trainer_defaults(job) || job.framework == Framework::axolotl;
}

// What "checkpointing" means where the job does not say which kind.
inline Recompute usual_checkpoint(Framework framework) {
  const bool reentrant = framework == Framework::axolotl || framework == Framework::llama_factory ||
                         framework == Framework::unsloth || framework == Framework::megatron;
  return reentrant ? Recompute::reentrant : Recompute::layers;
}

// DDP then packs buckets in definition order. The Trainer asks for it unless a plain model is checkpointed.
// LLaMA-Factory turns it off for adapters, and Unsloth always.
inline bool finds_unused(const Job& job) {
  const bool plain_and_checkpointed = job.lora.rank == 0 && job.recompute != Recompute::off;
  const bool turned_off =
      job.framework == Framework::unsloth || (job.framework == Framework::llama_factory && job.lora.rank > 0);
  return job.find_unused.value_or(uses_trainer_defaults(job) && !plain_and_checkpointed && !turned_off);
}

// Whether gradients are reduced after each micro-batch, not only after the last.
inline bool syncs_each_batch(const Job& job) {
  if (job.is_zero()) return job.strategy != Strategy::zero1;
  return job.pipeline == 1 && job.sync_each_batch.value_or(job.is_fsdp() && !uses_accelerate(job));
}

// In a pipeline, FSDP gathers once a step and not for every micro-batch.
inline bool reshards(const Job& job) { return job.reshard && job.pipeline == 1; }

// accelerate turns FSDP1's prefetch off.
inline bool prefetches_backward(const Job& job) {
  return job.strategy != Strategy::fsdp1 || job.backward_prefetch.value_or(!uses_accelerate(job));
}

// Megatron has its own gradient buffers. Its distributed optimizer is what `zero1` stands for there.
inline bool has_megatron_buffers(const Job& job) {
  return is_megatron(job) && !job.shards_weights() && job.strategy != Strategy::zero2;
}

inline bool uses_deepspeed(const Job& job) { return job.is_zero() && !has_megatron_buffers(job); }

// Without FSDP or DeepSpeed, autocast computes with the weights as they were loaded, and DDP sends that type.
inline bool keeps_loaded_type(const Job& job) {
  return !job.is_fsdp() && !job.is_zero() && !is_megatron(job);
}

// torchtune trains purely in 16 bits. axolotl and Unsloth load the model in 16, and only DeepSpeed and FSDP1
// then add a copy. For the other trainers accelerate adds one under FSDP2 too. peft's adapters are fp32.
inline bool keeps_master_weights(const Job& job) {
  if (job.optimizer == Optimizer::none) return false;
  if (job.framework == Framework::torchtune) return job.master_weights.value_or(job.is_zero());
  const bool own_sharding = job.framework == Framework::axolotl || job.framework == Framework::unsloth;
  const bool pure = (own_sharding && !job.is_zero() && job.strategy != Strategy::fsdp1) ||
                    (job.load_type && keeps_loaded_type(job));
  return job.master_weights.value_or(job.lora.rank > 0 || (job.optimizer != Optimizer::adamw_bf16 && !pure));
}

// axolotl turns its LoRA kernels on by itself, except for preference training and 8-bit weights.
inline bool fuses_adapters_by_default(const Job& job) {
  return job.framework == Framework::axolotl && job.lora.rank > 0 && job.lora.frozen_bits != 8 &&
         job.objective == Objective::sft;
}

// Transformer Engine's layers and loss are fused whatever else the job says.
inline bool fuses_layers(const Job& job) {
  return job.kernels == Kernels::fused || job.kernels == Kernels::fused_layers || is_megatron(job);
}
inline bool fuses_loss(const Job& job) {
  return job.kernels == Kernels::fused || job.kernels == Kernels::fused_loss || is_megatron(job);
}

// For each token. Megatron, torchtitan and torchtune have their own model code.
inline Count experts_run(const Job& job) {
  const bool own_code =
      is_megatron(job) || job.framework == Framework::torchtitan || job.framework == Framework::torchtune;
  const Experts& experts = job.model.experts;
  return job.model.has(Trait::every_expert_runs) && !own_code ? experts.count : experts.active;
}

inline Logits logits_of(const Job& job) {
  return job.logits.value_or(fuses_loss(job) && !is_megatron(job) ? Logits::chunked : Logits::whole);
}

// In a pipeline, the first and the last stage each hold the tied matrix.
inline bool shares_embedding(const Job& job) { return job.model.tied && job.pipeline == 1; }

// Expert parallelism needs each rank of the tensor axis to route different tokens.
inline bool is_sequence_parallel(const Job& job) {
  return job.tensor_ranks() > 1 && (job.expert > 1 || job.tensor_overlap ||
                                    job.sequence_parallel.value_or(job.framework == Framework::torchtitan));
}

// Plain PyTorch's `tp` strategy divides only the layers.
inline bool divides_vocabulary(const Job& job) {
  return job.tensor > 1 || job.framework != Framework::torch || is_sequence_parallel(job);
}

// DeepSpeed has only Ulysses. axolotl brings its own ring.
inline ContextKind context_kind_of(const Job& job) {
  const bool ulysses = uses_deepspeed(job) && job.framework != Framework::axolotl;
  return job.context_kind.value_or(ulysses ? ContextKind::ulysses : ContextKind::ring);
}

// Whether the framework has the job's strategy together with its axes. Other layouts are priced all the same.
bool framework_offers(const Job& job);

// The fewest parameters of a unit, if FSDP wraps by size. With adapters, peft's policy replaces that one.
inline std::optional<Count> wrapping_size(const Job& job) {
  return job.strategy == Strategy::fsdp1 && job.lora.rank == 0 ? job.wrap_min_params : std::nullopt;
}

// In elements.
struct ZeroLimits {
  Count reduce_bucket = 0;
  Count prefetch_bucket = 0;
  Count persistence_threshold = 0;
  Count max_live = 0;
  Count max_reuse_distance = 0;
  bool overlap = false;
};

inline constexpr ZeroLimits deepspeed_defaults{500'000'000, 50'000'000, 100'000, 1'000'000'000,
                                               1'000'000'000};

// axolotl and LLaMA-Factory: the files that they ship. transformers: "auto". Others: DeepSpeed's defaults.
inline ZeroLimits zero_limits(const Job& job) {
  const Count hidden = job.model.hidden;
  const bool stage3 = job.strategy == Strategy::zero3;
  const bool axolotl = job.framework == Framework::axolotl;
  const bool factory = job.framework == Framework::llama_factory;
  const bool automatic = axolotl || factory ? stage3 : uses_accelerate(job);
  const auto size = [&](const std::optional<Count>& given, Count by_default, Count by_hidden_size) {
    const Count value = given.value_or(automatic ? ZeroSettings::automatic : by_default);
    return value == ZeroSettings::automatic ? by_hidden_size : value;
  };
  return {size(job.zero.reduce_bucket, deepspeed_defaults.reduce_bucket, hidden * hidden),
          size(job.zero.prefetch_bucket, deepspeed_defaults.prefetch_bucket, hidden * hidden * 9 / 10),
          size(job.zero.persistence_threshold, deepspeed_defaults.persistence_threshold, 10 * hidden),
          job.zero.max_live.value_or(axolotl ? 0 : deepspeed_defaults.max_live),
          job.zero.max_reuse_distance.value_or(axolotl ? 0 : deepspeed_defaults.max_reuse_distance),
          job.zero.overlap.value_or(!factory && (stage3 || uses_accelerate(job)))};
}

}  // namespace busgauge::model
