#include "analysis/ranking/job_changes.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <optional>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "model/training/conventions.hpp"

namespace busgauge::analysis {
namespace {

using model::Framework;
using model::JobRequest;
using model::Strategy;

constexpr model::Count usual_lora_rank = 16;
constexpr int more_accumulation = 4;

// These two pretrain, and have no adapters, 4-bit weights or 8-bit optimizer.
bool fine_tunes(const model::Job& job) {
  return !model::is_megatron(job) && job.framework != Framework::torchtitan;
}

// An optimizer that runs in backward applies each gradient as soon as it is made.
bool can_accumulate(const model::Job& job) { return !job.optimizer_in_backward; }

// accelerate and plain PyTorch let the user choose when FSDP reduces.
bool chooses_when_to_sync(const model::Job& job) {
  return model::uses_accelerate(job) || job.framework == Framework::torch;
}

model::Job job_under(Strategy strategy, const JobRequest& request) {
  model::Job job = request.common;
  job.strategy = strategy;
  job.gpus = request.gpus.at(0);
  return job;
}

template <class Test>
bool some_strategy(const JobRequest& request, Test test) {
  return std::ranges::any_of(
      request.strategies, [&](Strategy strategy) { return std::invoke(test, job_under(strategy, request)); });
}

// False if the framework does not offer it.
bool switch_strategy(JobRequest& request, Strategy strategy) {
  const model::Job job = job_under(strategy, request);
  if (job.gpus == 1 || !model::framework_offers(job)) return false;
  // DDP sends the parameters' type, so its request has not settled the type that the others reduce in.
  const auto reduces_apart = [](const model::Job& each) {
    return each.is_fsdp() || each.is_zero() || model::is_megatron(each);
  };
  if (!some_strategy(request, reduces_apart) && reduces_apart(job))
    request.common.reduce_type = job.framework == Framework::torchtitan ? DataType::fp32 : job.param_type;
  request.strategies = {strategy};
  return true;
}

void shard_states(JobRequest& request) {
  if (request.searched || some_strategy(request, &model::Job::shards_weights)) return;
  if (some_strategy(request, model::uses_deepspeed) && switch_strategy(request, Strategy::zero3)) return;
  if (model::is_megatron(request.common) && switch_strategy(request, Strategy::zero1)) return;
  switch_strategy(request, Strategy::fsdp2);
}

// Megatron's layers are fused already, and its loss holds all logits.
void fuse_kernels(model::Job& job, model::Kernels kernels) {
  if (model::is_megatron(job)) return;
  job.kernels =
      job.kernels == model::Kernels::eager || job.kernels == kernels ? kernels : model::Kernels::fused;
  if (job.logits) job.logits = model::Logits::chunked;
}

// In as many more micro-batches as keep the global batch.
void set_micro_batch(JobRequest& request, model::Count size) {
  model::Job& job = request.common;
  if (!request.global_batch)
    job.grad_accum = static_cast<int>(std::max<model::Count>(1, job.grad_accum * job.micro_batch / size));
  job.micro_batch = size;
  request.micro_batches.clear();
}

void offload_states(JobRequest& request) {
  model::Job& job = request.common;
  if (model::is_megatron(job) || job.framework == Framework::unsloth) return;
  if (some_strategy(request, &model::Job::shards_weights)) {
    job.offload.parameters = job.offload.optimizer = true;
  } else if (!some_strategy(request, std::not_fn(model::uses_deepspeed))) {
    job.offload.optimizer = true;
  }
}

std::string offload_list(const model::Offload& offload) {
  std::vector<std::string_view> parts;
  if (offload.optimizer) parts.emplace_back(offload.parameters ? "parameters" : "optimizer");
  if (offload.activations) parts.emplace_back("activations");
  return parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, ","));
}

class FlagList {
 public:
  void add(bool wanted, AdvisedFlag flag) {
    if (wanted) flags_.push_back({flag});
  }
  template <class Type>
  void compare(AdvisedFlag flag, const Type& before, const Type& after) {
    if (before != after) flags_.push_back({flag, text_of(after)});
  }
  AddedFlags take() { return std::move(flags_); }

 private:
  static std::string text_of(bool on) { return on ? "on" : "off"; }
  template <class Type>
  static std::string text_of(const std::optional<Type>& value) {
    return text_of(value.value());
  }
  static std::string text_of(DataType type) {
    return type == DataType::fp32 ? "fp32" : (type == DataType::fp16 ? "fp16" : "bf16");
  }
  template <class Type>
  static std::string text_of(const Type& value) {
    return fmt::format("{}", value);
  }

  AddedFlags flags_;
};

// The width of each kind of number that training's result depends on.
auto precision_of(const model::Job& job) {
  const auto trained = static_cast<int>(element_bytes(model::trained_type(job)));
  const bool reduces_apart = job.is_fsdp() || job.is_zero() || model::is_megatron(job);
  return std::tuple(trained == 4 || model::keeps_master_weights(job),
                    reduces_apart ? static_cast<int>(element_bytes(job.reduce_type)) : trained);
}

void save_memory(JobRequest& request, MemorySaver saver) {
  model::Job& job = request.common;
  const model::Searched searched = request.searched.value_or(model::Searched{});
  // A measured time holds for one micro-batch with its own kernels.
  const bool modelled = !job.compute;
  switch (saver) {
    case MemorySaver::fused_loss:
      return fuse_kernels(job, model::Kernels::fused_loss);
    case MemorySaver::fused_layers:
      return fuse_kernels(job, model::Kernels::fused);
    case MemorySaver::sharding:
      return shard_states(request);
    case MemorySaver::checkpointing:
      if (modelled && !searched.recompute && job.recompute != model::Recompute::layers &&
          job.recompute != model::Recompute::reentrant)
        job.recompute = model::usual_checkpoint(job.framework);
      return;
    case MemorySaver::least_micro_batch:
      if (modelled && can_accumulate(job) && !searched.micro_batch && request.micro_batches.size() < 2)
        set_micro_batch(request, 1);
      return;
    case MemorySaver::sync_each_batch:
      if ((request.global_batch || job.grad_accum > 1) && chooses_when_to_sync(job) &&
          some_strategy(request, [](const model::Job& each) {
            return each.is_fsdp() && !model::syncs_each_batch(each);
          }))
        job.sync_each_batch = true;
      return;
    case MemorySaver::tiled_mlp:
      job.tiled_mlp = job.tiled_mlp || (modelled && job.framework == Framework::axolotl);
      return;
    case MemorySaver::offload_activations:
      for (const Framework able :
           {Framework::torch, Framework::axolotl, Framework::trl, Framework::torchtune})
        job.offload.activations = job.offload.activations || job.framework == able;
      return;
    case MemorySaver::offload_states:
      return offload_states(request);
    case MemorySaver::small_optimizer:
      // The optimizers that run on the CPU keep 32 bits.
      if (fine_tunes(job) && job.optimizer == model::Optimizer::adamw && job.lora.rank == 0 &&
          !job.offload.optimizer)
        job.optimizer = model::Optimizer::adamw_8bit;
      return;
    case MemorySaver::four_bits:
      if (fine_tunes(job)) job.lora.frozen_bits = 4;
      [[fallthrough]];
    case MemorySaver::adapters:
      if (fine_tunes(job) && job.lora.rank == 0) job.lora.rank = usual_lora_rank;
      return;
  }
}

}  // namespace

std::string AddedFlag::option() const {
  std::string text = fmt::format("--{}", flag);
  std::ranges::replace(text, '_', '-');
  return text;
}

std::vector<std::string> command_words(const AddedFlags& flags) {
  std::vector<std::string> words;
  for (const AddedFlag& added : flags) {
    words.push_back(added.option());
    if (!added.value.empty()) words.push_back(added.value);
  }
  return words;
}

ChangedRequest saving_memory(const JobRequest& request, std::span<const MemorySaver> savers,
                             const ReadJob& read_job) {
  ChangedRequest changed{.request = request};
  for (const MemorySaver saver : savers) save_memory(changed.request, saver);
  changed.flags = flags_between(request, changed.request);
  model::Job& job = changed.request.common;
  const model::Lora& lora = request.common.lora;
  if (!read_job || (job.lora.rank == lora.rank && job.lora.frozen_bits == lora.frozen_bits)) return changed;
  try {
    job = read_job(changed.flags);
    job.seq_len = request.common.seq_len;
    return changed;
  } catch (const InputError&) {
    return {.request = request};
  }
}

std::vector<JobRequest> speed_changes(const JobRequest& pinned, const JobRequest& request) {
  const model::Job& job = pinned.common;
  const model::Searched searched = request.searched.value_or(model::Searched{});
  std::vector<JobRequest> changes;
  const auto change = [&]() -> JobRequest& { return changes.emplace_back(pinned); };
  if (!job.compute) {
    fuse_kernels(change().common, model::Kernels::fused);
    if (job.attention == model::AttentionKernel::unfused)
      change().common.attention = model::AttentionKernel::sdpa;
    if (!searched.recompute) change().common.recompute = model::Recompute::off;
    if (!searched.micro_batch) set_micro_batch(change(), 2 * job.micro_batch);
  }
  for (const Strategy strategy : all_values<Strategy>()) {
    if (strategy == Strategy::tp || std::ranges::count(request.strategies, strategy) > 0) continue;
    JobRequest& other = change();
    other.common.param_type = request.common.param_type;  // which may follow from the strategy
    if (!switch_strategy(other, strategy)) continue;
    other.common.shard_size = request.common.shard_size;
    other.common.zero.secondary_shard = request.common.zero.secondary_shard;
  }
  if (job.offload.any()) change().common.offload = {};
  if (job.data_ranks() > 1) {
    if (job.is_fsdp() && !model::is_megatron(job)) change().common.reshard = false;
    if (!job.is_zero() && model::syncs_each_batch(job) && chooses_when_to_sync(job))
      change().common.sync_each_batch = false;
    if (!model::prefetches_backward(job)) change().common.backward_prefetch = true;
    if (model::has_megatron_buffers(job)) change().common.gradient_overlap = true;
    if (model::uses_deepspeed(job) && !model::zero_limits(job).overlap) change().common.zero.overlap = true;
    if (job.reduce_type == DataType::fp32 && job.param_type == DataType::bf16 &&
        job.framework != Framework::torchtitan)
      change().common.reduce_type = DataType::bf16;
  }
  if (can_accumulate(job) && pinned.global_batch) *change().global_batch *= more_accumulation;
  if (can_accumulate(job) && !pinned.global_batch) change().common.grad_accum *= more_accumulation;
  std::erase_if(changes, [&](const JobRequest& changed) { return flags_between(pinned, changed).empty(); });
  return changes;
}

AddedFlags flags_between(const JobRequest& before, const JobRequest& after) {
  using enum AdvisedFlag;
  const model::Job& was = before.common;
  const model::Job& now = after.common;
  FlagList flags;
  if (before.strategies != after.strategies)
    flags.compare<std::optional<Strategy>>(strategy, {}, after.strategies.at(0));
  flags.compare(gpus, before.gpus.at(0), after.gpus.at(0));
  flags.compare(kernels, was.kernels, now.kernels);
  flags.compare(logits, was.logits, now.logits);
  flags.add(now.tiled_mlp && !was.tiled_mlp, tiled_mlp);
  flags.compare(attention, was.attention, now.attention);
  const bool checkpoints = was.recompute == model::Recompute::off && now.recompute != was.recompute &&
                           std::ranges::count(before.settings, "recompute", &model::Setting::name) == 0;
  flags.add(checkpoints, checkpointing);
  if (!checkpoints) flags.compare(recompute, was.recompute, now.recompute);
  flags.compare(micro_batch, was.micro_batch, now.micro_batch);
  flags.compare(grad_accum, was.grad_accum, now.grad_accum);
  flags.compare(global_batch, before.global_batch, after.global_batch);
  flags.compare(sync_each_batch, was.sync_each_batch, now.sync_each_batch);
  flags.add(was.reshard && !now.reshard, no_reshard);
  flags.compare(backward_prefetch, was.backward_prefetch, now.backward_prefetch);
  flags.compare(grad_overlap, was.gradient_overlap, now.gradient_overlap);
  flags.compare(zero_overlap, was.zero.overlap, now.zero.overlap);
  flags.compare(reduce_dtype, was.reduce_type, now.reduce_type);
  flags.compare(offload, offload_list(was.offload), offload_list(now.offload));
  flags.compare(optimizer, was.optimizer, now.optimizer);
  flags.compare(lora_rank, was.lora.rank, now.lora.rank);
  flags.add(was.lora.frozen_bits == 0 && now.lora.frozen_bits == 4, qlora);
  if (was.lora.frozen_bits > now.lora.frozen_bits) flags.compare<std::string>(frozen_dtype, "", "nf4");
  return flags.take();
}

std::vector<Statement> changes_to_training(const model::Job& before, const model::Job& after,
                                           bool fixed_batch) {
  std::vector<Statement> changes;
  const auto batch = [](const model::Job& job) { return job.micro_batch * job.grad_accum * job.replicas(); };
  if (fixed_batch && batch(before) != batch(after))
    changes.push_back({Code::batch_changes, {{"before", batch(before)}, {"after", batch(after)}}});
  if (before.lora.rank != after.lora.rank) changes.push_back({Code::adapters_only});
  const auto [master_before, reduced_before] = precision_of(before);
  const auto [master_after, reduced_after] = precision_of(after);
  const bool same_tensors = before.lora.rank == after.lora.rank;
  const auto add = [&](bool changed, const char* what, int bits) {
    if (changed) changes.push_back({Code::precision_changes, {{what, true}, {"bits", bits}}});
  };
  add(before.lora.frozen_bits != after.lora.frozen_bits, "frozen", after.lora.frozen_bits);
  add(before.optimizer != after.optimizer, "optimizer", 8);
  add(same_tensors && master_before != master_after, "updates", master_after ? 32 : 16);
  add(same_tensors && after.data_ranks() > 1 && reduced_before != reduced_after, "gradients",
      8 * reduced_after);
  return changes;
}

}  // namespace busgauge::analysis
