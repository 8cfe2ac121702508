#pragma once

// A job's modules on one GPU: with adapters added, tensors divided, checkpoints set and work priced.

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/node_spec.hpp"
#include "model/training/job.hpp"
#include "model/training/kernel_model.hpp"
#include "model/training/modules.hpp"

namespace busgauge::model {

// An amount of a block's tensors. Those that expert parallelism divides are sharded among fewer GPUs.
struct TensorAmount {
  double dense = 0;
  double experts = 0;

  double whole() const { return dense + experts; }
  double shard(const cluster::DeviceMesh& mesh) const {
    return dense / mesh.shard + (experts > 0 ? experts / mesh.size(cluster::MeshGroup::expert_shard) : 0);
  }
  double& of(const Module& module) { return module.of_experts ? experts : dense; }
  void operator+=(const TensorAmount& other) {
    dense += other.dense;
    experts += other.experts;
  }
};

// Before any sharding along the data-parallel axis.
struct BlockMemory {
  TensorAmount weights;  // bytes
  TensorAmount trained;  // parameters
  double scales = 0;     // bytes, of quantized weights
  double kept = 0;       // bytes of activations between forward and backward
  double working = 0;    // the most of them during its backward
};

enum class BlockRole { embedding, layer, head };

struct ModuleBlock {
  std::vector<Module> modules;  // in the order that they run
  LayerKind kind;
  BlockRole role = BlockRole::layer;
  bool checkpointed = false;
  bool frozen = false;  // a layer before those that are trained
  int count = 1;        // how often it occurs in the whole model

  // Sums over its modules, for one micro-batch. Forward includes the passes without gradients, and backward
  // what is computed again.
  MeasuredCompute compute;
  MeasuredCompute stalls;  // in exchanges that nothing overlaps
  Seconds launch_wait{};   // the part of compute in which, as modelled, the GPU waits for the host
  BlockMemory memory;

  bool is_layer() const { return role == BlockRole::layer; }
};

using ExchangeTime = std::function<Seconds(const Exchange&)>;

class Workload {
 public:
  // The whole model. Without a GPU, a reference GPU shares out the time among modules, and copies and the
  // optimizer take none. Throws InputError for a LoRA target that the model lacks.
  Workload(const Job& job, const std::optional<GpuSpec>& gpu, const ExchangeTime& exchange_time = {});

  // The blocks of one rank of the pipeline.
  Workload on_stage(int rank, int ranks) const;

  // In the order that they run.
  std::size_t size() const { return sequence_.size(); }
  const ModuleBlock& operator[](std::size_t position) const { return (*distinct_)[sequence_[position]]; }

  // A chunk's blocks run without a send between them. These are the positions after each chunk's last.
  const std::vector<std::size_t>& chunk_ends() const { return chunk_ends_; }

  // Of the whole model. Layers that are alike stand once; the embedding is first and the head last.
  const std::vector<ModuleBlock>& distinct() const { return *distinct_; }
  std::size_t distinct_index(std::size_t position) const { return sequence_[position]; }

  // Of the whole model, undivided.
  Count parameters() const { return parameters_; }
  Count trainable_parameters() const { return trainable_parameters_; }

  // Sums over the blocks.
  MeasuredCompute pass_times() const;
  Seconds launch_wait() const;

  // To copy a buffer on the GPU.
  Seconds copy_time(Bytes bytes) const;
  // To update this many bytes of weights, gradients and optimizer state.
  Seconds optimizer_time(double state_bytes) const;

 private:
  KernelModel kernels_;
  bool gpu_known_;
  Count parameters_ = 0;
  Count trainable_parameters_ = 0;
  std::shared_ptr<const std::vector<ModuleBlock>> distinct_;
  std::vector<std::size_t> sequence_;
  std::vector<std::size_t> chunk_ends_;
};

// The type in which a trainable parameter is stored and its gradient is made. peft keeps adapters in fp32;
// FSDP's policy, DeepSpeed and Megatron cast them like the rest.
DataType trained_type(const Job& job);

// Every GPU waits for the slowest, which is the slower the more there are. A measured time includes that.
double slowest_gpu_factor(const Job& job);

// The modelled time of a micro-batch that one GPU runs alone.
MeasuredCompute undivided_pass_times(Job job, const std::optional<GpuSpec>& gpu);

// One module's share of a micro-batch on one GPU.
struct ModuleWork {
  KernelTime forward;
  KernelTime backward;
  double saved = 0;  // as in ModuleCost
  double scratch = 0;
};

ModuleWork work_of(const Module& module, const LayerKind& layer, const Job& job, const KernelModel& kernels);

// With adapters, freezes every tensor and puts an A and a B after each targeted linear layer, as peft does.
// Throws InputError for a target that the model lacks.
void choose_trained_tensors(std::vector<ModuleBlock>& blocks, const Job& job);

// Leaves each tensor at its size on one GPU, and gives the modules their exchanges.
void apply_mesh(ModuleBlock& block, const Job& job);

BlockMemory block_memory(const ModuleBlock& block, const Job& job);

// Bytes for one GPU.
struct MemoryUse {
  double states = 0;       // weights, gradients and optimizer state
  double updated = 0;      // what its optimizer step touches, on the GPU or on the host
  double activations = 0;  // the most that are kept between forward and backward
  double peak = 0;         // of all tensors
  double host = 0;         // offloaded
};

// `in_flight` is the most micro-batches between forward and backward; with virtual stages, a fraction.
MemoryUse memory_use(const Job& job, const Workload& workload, double in_flight);

// With room for the CUDA context, NCCL's buffers and what the allocator cannot reuse.
double needed_memory(const MemoryUse& use);

// Under accumulation without a sync, FSDP holds every gradient unsharded.
bool keeps_whole_gradients(const Job& job);

}  // namespace busgauge::model
