#include "model/training/workload.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "cluster/catalog.hpp"
#include "core/lists.hpp"
#include "model/training/conventions.hpp"
#include "model/training/pipeline.hpp"

namespace busgauge::model {
namespace {

constexpr std::string_view reference_gpu = "h200-sxm";

// Projections that read the same input, and their own norms, pass no gradient to each other.
bool runs_beside_projections(const Module& module) {
  return module.kind == ModuleKind::linear || module.kind == ModuleKind::head_norm || module.is_adapter();
}

// Behind a frozen embedding, gradients flow only from the first trained tensors on.
void start_gradient_flow(std::vector<ModuleBlock>& blocks, const Job& job) {
  for (ModuleBlock& block : blocks) {
    const bool skipped = block.frozen || block.role == BlockRole::embedding;
    block.checkpointed = block.checkpointed && !skipped;
    bool trained_seen = false;
    for (Module& module : block.modules) {
      if (trained_seen && !skipped && (job.lora.rank == 0 || !runs_beside_projections(module))) return;
      module.input_has_gradient = module.kind == ModuleKind::adapter_out;
      trained_seen = trained_seen || module.trainable();
    }
    if (!skipped) return;
  }
}

void mark_recomputed(std::vector<Module>& modules, Recompute mode) {
  int gemms = 0;
  for (Module& module : modules) {
    const bool gemm = module.kind == ModuleKind::linear || module.kind == ModuleKind::experts;
    const bool kept = module.is_attention() || (gemm && gemms++ % 2 == 0);
    module.recomputed = mode != Recompute::ops || !kept;
  }
  if (mode == Recompute::reentrant) return;
  // PyTorch stops once the last tensor is saved, which a GEMM does before it runs.
  modules.back().recomputed = false;
  Module& last = modules[modules.size() - 2];
  if (last.kind == ModuleKind::linear || last.kind == ModuleKind::adapter_out) last.recomputed = false;
}

template <class Predicate>
Count count_tensors(const std::vector<ModuleBlock>& blocks, Predicate counts) {
  Count total = 0;
  for (const ModuleBlock& block : blocks) {
    for (const Module& module : block.modules) {
      for (const Tensor& tensor : module.tensors)
        total += counts(tensor) ? block.count * tensor.elements() : 0;
    }
  }
  return total;
}

// Returns each position's index among them.
std::vector<std::size_t> arrange_blocks(std::vector<ModuleBlock>& blocks, const Job& job) {
  std::vector<std::size_t> sequence{0};
  sequence.reserve(job.model.layers.size() + 2);
  blocks.push_back({.modules = embedding_modules(job.model), .role = BlockRole::embedding});
  const Count layers = std::ssize(job.model.layers);
  const Count first_trained = std::max<Count>(0, layers - job.trained.last_layers.value_or(layers));
  std::ptrdiff_t shareable = 1;  // the first block that a later layer may be like
  for (Count layer = 0; layer < layers; ++layer) {
    const LayerKind& kind = job.model.layers[layer];
    const bool checkpointed =
        job.recompute != Recompute::off && (job.recompute != Recompute::alternate || layer % 2 == 1);
    // Behind a frozen embedding the first trained layer may lack gradients that the others have, so none is
    // like it.
    if (layer == first_trained || (layer == first_trained + 1 && !job.trains_embedding()))
      shareable = std::ssize(blocks);
    const auto alike = std::find_if(blocks.begin() + shareable, blocks.end(), [&](const ModuleBlock& block) {
      return block.kind == kind && block.checkpointed == checkpointed;
    });
    sequence.push_back(static_cast<std::size_t>(alike - blocks.begin()));
    if (alike == blocks.end()) {
      blocks.push_back({layer_modules(job.model, kind, experts_run(job)), kind, BlockRole::layer,
                        checkpointed, layer < first_trained});
    } else {
      ++alike->count;
    }
  }
  sequence.push_back(blocks.size());
  blocks.push_back({.modules = head_modules(job.model), .role = BlockRole::head});

  choose_trained_tensors(blocks, job);
  // With checkpointing, transformers makes a frozen embedding's output ask for a gradient. LLaMA-Factory
  // replaces that code, and does so only for adapters.
  const bool asks =
      job.recompute != Recompute::off && (job.lora.rank > 0 || job.framework != Framework::llama_factory);
  if (!job.trains_embedding() && !asks) start_gradient_flow(blocks, job);
  return sequence;
}

void scale_passes(ModuleBlock& block, double forward, double backward) {
  for (Module& module : block.modules) {
    module.cost.forward *= forward;
    module.cost.backward *= backward;
    module.cost.recompute *= backward;
  }
  block.compute = {block.compute.forward * forward, block.compute.backward * backward};
}

// The host's time for a module's pass, with the Python that runs around its kernels.
Seconds host_time(Seconds launches, const std::vector<Exchange>& exchanges, const Job& job) {
  constexpr double fused_kernel_factor = 1.5;  // Triton's and Transformer Engine's launches take longer
  constexpr Seconds per_exchange = from_us(100);
  return launches * (fuses_layers(job) ? fused_kernel_factor : 1) + per_exchange * exchanges.size();
}

// ZeRO-3's hooks fetch, track and release each module's weights. They wait for the GPU, so it waits for them.
KernelTime zero3_hook_time(const Module& module, const Job& job) {
  constexpr Seconds per_pass = from_us(600);
  return job.strategy == Strategy::zero3 && !module.tensors.empty() ? KernelTime{per_pass} : KernelTime{};
}

// What exchanges cost the GPU beyond their transfers.
KernelTime exchange_work(const std::vector<Exchange>& exchanges, const Job& job, const KernelModel& kernels) {
  // A benchmark issues collectives back to back. In a step the ranks arrive at different moments, and the
  // work passes to NCCL's stream and back. Fitted to Megatron's steps on A100 and B200.
  constexpr Seconds wait_for_the_last_rank = from_us(120);
  // PyTorch gathers and scatters along the first dimension, so it rearranges the tokens of several sequences.
  const bool rearranges = is_sequence_parallel(job) && !is_megatron(job) && job.sequences() > 1;
  KernelTime work;
  for (const Exchange& exchange : exchanges) {
    if (exchange.issued == exchange.needed) work.gpu += wait_for_the_last_rank;
    if (rearranges && exchange.group == cluster::MeshGroup::tensor)
      work += kernels.vectorised(static_cast<double>(exchange.bytes), {2});
  }
  return work;
}

Seconds stall_time(const std::vector<Exchange>& exchanges, const ExchangeTime& exchange_time) {
  Seconds total{};
  for (const Exchange& exchange : exchanges) {
    if (exchange_time && exchange.issued == exchange.needed) total += exchange_time(exchange);
  }
  return total;
}

// Returns the host's time for each pass.
MeasuredCompute price_block(ModuleBlock& block, const Job& job, const KernelModel& kernels,
                            const ExchangeTime& exchange_time) {
  // A checkpoint that is not reentrant calls a Python hook for each tensor that is saved or fetched.
  constexpr double host_time_with_hooks = 1.6;
  const bool hooked = block.checkpointed && job.recompute != Recompute::reentrant;
  MeasuredCompute host;
  for (Module& module : block.modules) {
    ModuleWork work = work_of(module, block.kind, job, kernels);
    work.forward += zero3_hook_time(module, job) + exchange_work(module.forward_exchanges, job, kernels);
    work.backward += exchange_work(module.backward_exchanges, job, kernels);
    if (module.runs_backward()) work.backward += zero3_hook_time(module, job);
    const double again = module.recomputed ? 1 : 0;
    const auto add = [again](MeasuredCompute& sum, Seconds forward, Seconds backward) {
      sum.forward += forward;
      sum.backward += backward + forward * again;
    };
    module.cost = {work.forward.gpu, work.backward.gpu, work.forward.gpu * again, work.saved, work.scratch};
    add(block.compute, work.forward.gpu, work.backward.gpu);
    add(block.stalls, stall_time(module.forward_exchanges, exchange_time),
        stall_time(module.backward_exchanges, exchange_time));
    add(host,
        host_time(work.forward.host * (hooked ? host_time_with_hooks : 1), module.forward_exchanges, job),
        host_time(work.backward.host, module.backward_exchanges, job));
  }
  for (MeasuredCompute* const sum : {&block.compute, &block.stalls, &host})
    sum->forward *= 1 + job.reference_passes();
  block.memory = block_memory(block, job);
  return host;
}

// Small layers run only as fast as the host launches them. It launches on while the GPU waits for an
// exchange, and gets ahead during the head's backward.
void price_blocks(std::vector<ModuleBlock>& blocks, const Job& job, const KernelModel& kernels,
                  const ExchangeTime& exchange_time) {
  MeasuredCompute gpu;  // of all layers
  MeasuredCompute host;
  for (ModuleBlock& block : blocks) {
    const MeasuredCompute launches = price_block(block, job, kernels, exchange_time);
    if (block.role == BlockRole::head && job.pipeline == 1)
      host.backward -= block.compute.backward - launches.backward;
    if (!block.is_layer()) continue;
    gpu.forward += block.compute.forward * block.count;
    gpu.backward += block.compute.backward * block.count;
    host.forward += (launches.forward - block.stalls.forward) * block.count;
    host.backward += (launches.backward - block.stalls.backward) * block.count;
  }
  const double slowest = slowest_gpu_factor(job);
  for (ModuleBlock& block : blocks) {
    scale_passes(block, slowest, slowest);
    if (!block.is_layer()) continue;
    const Seconds busy = block.compute.total();
    scale_passes(block, std::max(1.0, host.forward / gpu.forward),
                 std::max(1.0, host.backward / gpu.backward));
    block.launch_wait = block.compute.total() - busy;
  }
}

void scale_to_measured(std::vector<ModuleBlock>& blocks, const Job& job, MeasuredCompute modelled) {
  for (ModuleBlock& block : blocks) {
    const double waiting = block.is_layer() ? block.launch_wait / block.compute.total() : 0;
    scale_passes(block, job.compute->forward / modelled.forward, job.compute->backward / modelled.backward);
    // A measured time has the real host's waits, but not those that dividing the kernels adds.
    block.launch_wait = job.is_model_parallel() ? block.compute.total() * waiting : Seconds{};
  }
}

}  // namespace

DataType trained_type(const Job& job) {
  const bool by_peft = job.lora.rank > 0 && job.framework != Framework::torchtune;
  return by_peft && keeps_loaded_type(job) ? DataType::fp32 : job.param_type;
}

double slowest_gpu_factor(const Job& job) {
  constexpr double loss_for_each_doubling = 0.006;  // from torchtitan's and llm-foundry's scaling series
  return job.compute ? 1 : 1 + loss_for_each_doubling * std::log2(job.gpus);
}

MeasuredCompute undivided_pass_times(Job job, const std::optional<GpuSpec>& gpu) {
  job.gpus = job.tensor = job.context = job.expert = job.pipeline = job.virtual_stages = 1;
  job.shard_size.reset();
  job.compute.reset();
  return Workload(job, gpu).pass_times();
}

Workload::Workload(const Job& job, const std::optional<GpuSpec>& gpu, const ExchangeTime& exchange_time)
    : kernels_(gpu ? *gpu : cluster::catalog_gpu(reference_gpu)), gpu_known_(gpu.has_value()) {
  const auto blocks = std::make_shared<std::vector<ModuleBlock>>();
  distinct_ = blocks;
  sequence_ = arrange_blocks(*blocks, job);
  chunk_ends_ = split_into_chunks(job);
  parameters_ = count_tensors(*blocks, [](const Tensor&) { return true; });
  trainable_parameters_ = count_tensors(*blocks, [](const Tensor& tensor) { return tensor.trainable; });
  Module& head = *std::ranges::find(blocks->back().modules, ModuleKind::output_head, &Module::kind);
  if (head.tensors.empty() && !shares_embedding(job))
    head.tensors = {{job.model.vocabulary, job.model.hidden, job.lora.rank == 0 && job.trains_embedding()}};
  for (ModuleBlock& block : *blocks) {
    apply_mesh(block, job);
    if (block.checkpointed) mark_recomputed(block.modules, job.recompute);
  }
  price_blocks(*blocks, job, kernels_, exchange_time);
  if (job.compute)
    scale_to_measured(*blocks, job, job.is_model_parallel() ? undivided_pass_times(job, gpu) : pass_times());
}

Workload Workload::on_stage(int rank, int ranks) const {
  Workload stage = *this;
  stage.sequence_.clear();
  stage.chunk_ends_.clear();
  for (std::size_t chunk = rank; chunk < chunk_ends_.size(); chunk += ranks) {
    const std::size_t first = chunk == 0 ? 0 : chunk_ends_[chunk - 1];
    append(stage.sequence_, std::span(sequence_).subspan(first, chunk_ends_[chunk] - first));
    stage.chunk_ends_.push_back(stage.size());
  }
  return stage;
}

MeasuredCompute Workload::pass_times() const {
  MeasuredCompute total;
  for (const std::size_t index : sequence_) {
    total.forward += distinct()[index].compute.forward;
    total.backward += distinct()[index].compute.backward;
  }
  return total;
}

Seconds Workload::launch_wait() const {
  Seconds total{};
  for (const std::size_t index : sequence_) total += distinct()[index].launch_wait;
  return total;
}

Seconds Workload::copy_time(Bytes bytes) const {
  return gpu_known_ ? kernels_.vectorised(static_cast<double>(bytes), {2}).gpu : Seconds{};
}

Seconds Workload::optimizer_time(double state_bytes) const {
  return gpu_known_ ? kernels_.optimizer(state_bytes) : Seconds{};
}

}  // namespace busgauge::model
