#include "model/training/workload.hpp"

#include <algorithm>

#include "model/training/conventions.hpp"
#include "model/training/fsdp_units.hpp"

namespace busgauge::model {
namespace {

constexpr double scale_bytes_a_weight = 1.0 / 64 + 4.0 / (64 * 256);  // QLoRA's double quantization
constexpr double allocator_slack = 1.03;
constexpr double outside_the_allocator = 1.5e9;

// For each trained parameter.
struct StateBytes {
  double master = 0;  // beyond the weight as the modules use it
  double gradient = 0;
  double moments = 0;
};

StateBytes state_bytes(const Job& job) {
  const double weight = size_of(trained_type(job));
  const bool has_master = weight < 4 && keeps_master_weights(job);
  StateBytes bytes{.gradient = has_megatron_buffers(job) ? size_of(job.reduce_type) : weight};
  if (has_master) bytes.master = 4;
  if (has_master && job.is_fsdp()) bytes = {4 - weight, 4};  // the shards themselves are fp32
  // The moments have the type of the weights that the optimizer sees.
  const double moment = has_master ? 4 : weight;
  if (job.optimizer == Optimizer::adamw) bytes.moments = 2 * moment;
  if (job.optimizer == Optimizer::momentum) bytes.moments = moment;
  if (job.optimizer == Optimizer::adamw_bf16) bytes.moments = job.lora.rank > 0 ? 8 : 4;
  if (job.optimizer == Optimizer::adamw_8bit) bytes.moments = 2;
  if (job.optimizer == Optimizer::adamw_4bit) bytes.moments = 1;
  return bytes;
}

// The blocks of one GPU, by role.
struct StageMemory {
  BlockMemory total;
  BlockMemory embedding;  // empty on a stage that has none
  BlockMemory head;
  BlockMemory layer;  // the largest
};

StageMemory stage_memory(const Workload& workload) {
  StageMemory stage;
  for (std::size_t i = 0; i < workload.size(); ++i) {
    const BlockMemory& block = workload[i].memory;
    stage.total.weights += block.weights;
    stage.total.trained += block.trained;
    stage.total.scales += block.scales;
    stage.total.kept += block.kept;
    if (!workload[i].is_layer()) {
      (workload[i].role == BlockRole::head ? stage.head : stage.embedding) = block;
    } else if (block.weights.whole() > stage.layer.weights.whole()) {
      stage.layer = block;
    }
  }
  return stage;
}

// What a strategy holds for communication.
struct StrategyBuffers {
  double always = 0;
  double in_layers = 0;  // more during the layers' backward
  double at_end = 0;     // more as backward ends
};

StrategyBuffers fsdp_buffers(const Job& job, const StageMemory& stage) {
  const double reduced =
      size_of(job.param_type) + size_of(job.reduce_type);  // a gradient and its packed copy
  const double layer = stage.layer.weights.whole();
  const double root = stage.embedding.weights.whole() + stage.head.weights.whole();
  const double head_trained = (shares_embedding(job) ? stage.embedding : stage.head).trained.whole();
  const double gathered_ahead = job.shards() > 1 ? 2 * layer : 0;
  return {reshards(job) ? root + gathered_ahead : 0,
          layer + stage.layer.trained.whole() * reduced + head_trained * size_of(job.param_type),
          std::max(0.0, (stage.embedding.trained.whole() + stage.head.trained.whole()) * reduced - root)};
}

// Wrapped by size, the root may hold a part of every layer, whose gradients stay whole until backward ends.
StrategyBuffers size_wrapped_buffers(const Job& job, const Workload& workload) {
  const std::vector<FsdpUnit> units = wrap_for_fsdp(job, workload).units;
  const auto largest = [&](Bytes FsdpUnit::*bytes) {
    Bytes most = 0;
    for (std::size_t i = 1; i < units.size(); ++i) most = std::max(most, units[i].*bytes);
    return static_cast<double>(most);
  };
  const auto root = static_cast<double>(units[FsdpWrapping::root].gather_bytes);
  const double reducing = largest(&FsdpUnit::gather_bytes) + largest(&FsdpUnit::reduce_bytes);
  return {reshards(job) ? root + 2 * largest(&FsdpUnit::gather_bytes) : 0, root + reducing,
          std::max(root + static_cast<double>(units[FsdpWrapping::root].reduce_bytes), reducing)};
}

StrategyBuffers strategy_buffers(const Job& job, const Workload& workload, const StageMemory& stage) {
  if ((job.data_ranks() == 1 && !job.offload.optimizer) || has_megatron_buffers(job)) return {};
  if (wrapping_size(job)) return size_wrapped_buffers(job, workload);
  if (job.is_fsdp()) return fsdp_buffers(job, stage);
  const double trained = stage.total.trained.whole();
  if (!job.is_zero()) return {job.data_ranks() > 1 ? trained * size_of(trained_type(job)) : 0};
  const ZeroLimits limits = zero_limits(job);
  const double bucket = std::min(static_cast<double>(limits.reduce_bucket), trained);
  StrategyBuffers buffers{(limits.overlap ? 2 : 1) * bucket * size_of(job.reduce_type)};
  if (job.strategy != Strategy::zero3) return buffers;
  const double live = static_cast<double>(std::max(limits.max_live, limits.max_reuse_distance / 2));
  buffers.always +=
      std::min(stage.total.weights.whole(), stage.embedding.weights.whole() + live * size_of(job.param_type));
  buffers.at_end = stage.embedding.trained.whole() * size_of(job.param_type);
  return buffers;
}

// A second copy of the weights, which stays from forward to backward.
double gathered_weights(const Job& job, const BlockMemory& total) {
  if (job.zero.secondary_shard > 1) return total.weights.whole() / job.zero.secondary_shard;
  return job.is_fsdp() && !reshards(job) && (job.shards() > 1 || job.offload.parameters)
             ? total.weights.whole()
             : 0;
}

// The bytes that a block's gradients take on the GPU.
double gradient_bytes(const Job& job, const cluster::DeviceMesh& mesh, const TensorAmount& trained) {
  if (job.optimizer_in_backward) return 0;
  if (keeps_whole_gradients(job)) return trained.whole() * size_of(job.reduce_type);
  const bool sharded = job.shards_weights() || job.strategy == Strategy::zero2;
  if (sharded && job.offload.optimizer) return 0;
  return (sharded ? trained.shard(mesh) : trained.whole()) * state_bytes(job).gradient;
}

MemoryUse model_states(const Job& job, const cluster::DeviceMesh& mesh, const BlockMemory& total) {
  const StateBytes each = state_bytes(job);
  const double updated = total.trained.shard(mesh);
  // With adapters, the frozen weights serve as the reference.
  const double copies = job.reference_passes() > 0 && job.lora.rank == 0 ? 2 : 1;
  double weights = copies * (job.shards_weights() ? total.weights.shard(mesh) : total.weights.whole());
  // FSDP's shards keep the type that they were loaded in, frozen ones too.
  if (job.is_fsdp() && job.load_type == DataType::fp32 && job.lora.rank > 0 && job.lora.frozen_bits == 0)
    weights *= 4 / size_of(job.param_type);
  const double optimizer = updated * (each.master + each.moments);
  // torchao shards its scales with the weights; bitsandbytes does not.
  const double scales = total.scales / (job.framework == Framework::torchtune ? job.shards() : 1);
  MemoryUse use{.states = scales + gathered_weights(job, total) + gradient_bytes(job, mesh, total.trained),
                .updated = optimizer + updated * (size_of(trained_type(job)) + each.gradient)};
  (job.offload.parameters ? use.host : use.states) += weights;
  (job.offload.optimizer ? use.host : use.states) += optimizer;
  if (job.offload.optimizer) use.host += updated * std::max(each.gradient, each.master);
  return use;
}

}  // namespace

bool keeps_whole_gradients(const Job& job) {
  return job.is_fsdp() && job.shards() > 1 && job.grad_accum > 1 && !syncs_each_batch(job);
}

BlockMemory block_memory(const ModuleBlock& block, const Job& job) {
  BlockMemory memory;
  const auto tokens = static_cast<double>(job.local_tokens());
  double saved = 0;
  double of_one_tile = 0;  // saved only during backward
  for (const Module& module : block.modules) {
    for (const Tensor& tensor : module.tensors) {
      const auto elements = static_cast<double>(tensor.elements());
      const double each = size_of(tensor.trainable ? trained_type(job) : job.param_type);
      memory.weights.of(module) += elements * (tensor.bits > 0 ? tensor.bits / 8.0 : each);
      memory.scales += tensor.bits == 4 ? elements * scale_bytes_a_weight : 0;
      memory.trained.of(module) += tensor.trainable ? elements : 0;
    }
    saved += module.cost.saved;
    if (job.tiled_mlp && module.in_mlp) of_one_tile += module.cost.saved;
    const double gradient =
        job.optimizer_in_backward && module.trainable()
            ? static_cast<double>(bytes_of(module.tensors.front().elements(), trained_type(job)))
            : 0;
    memory.working = std::max(memory.working, saved + module.cost.scratch + gradient);
    const bool keeps_output = module.kind == ModuleKind::linear || module.is_attention();
    if (block.checkpointed && job.recompute == Recompute::ops && keeps_output && !module.recomputed)
      memory.kept += 2 * tokens * static_cast<double>(module.outputs) / job.tensor_ranks();
  }
  // Autocast leaves the sum that passes from layer to layer in the type of the embedding.
  const double input = size_of(job.param_type) * tokens *
                       static_cast<double>(job.model.hidden * job.model.streams) /
                       (is_sequence_parallel(job) ? job.tensor_ranks() : 1);
  memory.kept = block.checkpointed ? memory.kept + input : saved - of_one_tile;
  memory.working += 2 * input;  // a checkpoint's input, and the gradient that passes through
  return memory;
}

MemoryUse memory_use(const Job& job, const Workload& workload, double in_flight) {
  const cluster::DeviceMesh mesh = job.mesh();
  const StageMemory stage = stage_memory(workload);
  MemoryUse use = model_states(job, mesh, stage.total);
  // The head's backward follows its forward at once, so only one micro-batch is ever in it.
  const double in_layers = (stage.total.kept - stage.head.kept) * in_flight;
  const bool offloaded = job.offload.activations;
  if (offloaded) use.host += in_layers;
  use.activations = stage.head.kept + (offloaded ? std::min(in_layers, 2 * stage.layer.kept) : in_layers);

  // Backward frees activations as it makes gradients, unless those have a buffer or are there already.
  const bool makes_gradients = job.grad_accum == 1 && !job.is_zero() && !has_megatron_buffers(job);
  const auto made = [&](const BlockMemory& block) {
    return makes_gradients ? gradient_bytes(job, mesh, block.trained) : 0;
  };
  const StrategyBuffers buffers = strategy_buffers(job, workload, stage);
  double held = use.states + buffers.always - made(stage.total);
  double kept = use.activations;
  for (std::size_t i = workload.size(); i-- > 0;) {
    const ModuleBlock& block = workload[i];
    if (!offloaded || !block.is_layer()) kept = std::max(0.0, kept - block.memory.kept);
    use.peak =
        std::max(use.peak, held + kept + block.memory.working + (block.is_layer() ? buffers.in_layers : 0));
    held += made(block.memory);
  }
  // A tied embedding's gradient is made twice, and the two are added.
  const double second_gradient =
      shares_embedding(job) ? stage.embedding.trained.whole() * size_of(job.param_type) : 0;
  use.peak = std::max(use.peak, held + buffers.at_end + second_gradient);
  return use;
}

double needed_memory(const MemoryUse& use) { return use.peak * allocator_slack + outside_the_allocator; }

}  // namespace busgauge::model
