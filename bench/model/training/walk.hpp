#pragma once

// The one walk over a GPU's modules that writes a step's schedule. The tensor, context and expert axes come
// with the modules, as their exchanges. The data-parallel axis and offload hook into the walk, as they do in
// PyTorch.

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "core/node_spec.hpp"
#include "model/training/schedule.hpp"
#include "model/training/workload.hpp"

namespace busgauge::model {

// Writes down a schedule, stage by stage.
class StageBuilder {
 public:
  explicit StageBuilder(const cluster::DeviceMesh& mesh);

  // Work on the compute stream. It joins the task before it, unless something depends on that one.
  void compute(Purpose purpose, Seconds duration);

  // Later compute starts only once `task` has ended.
  void wait_for(int task);

  // The task that ends when all compute so far has; no_task if there is none.
  int mark();

  int ranks_in(cluster::MeshGroup group) const { return mesh_.size(group); }

  // no_task in a group of one rank.
  int issue(Purpose purpose, cluster::MeshGroup group, Collective collective, DataType type, Bytes bytes,
            int after);

  // A copy over the host link, or work for the CPU.
  int offload(StreamKind kind, Seconds duration, int after);

  void end_stage(int repeats);
  Schedule finish() { return std::move(schedule_); }

 private:
  int add(int& stream, const Stream& described, Task task);

  cluster::DeviceMesh mesh_;
  Schedule schedule_;
  std::array<int, enum_names<cluster::MeshGroup>.size()> group_streams_{};  // compute_stream: none yet
  std::array<int, enum_names<StreamKind>.size()> host_streams_{};
  std::vector<Task> tasks_;
  std::vector<int> latest_awaited_;  // by stream
  int last_compute_ = no_task;
  bool last_is_open_ = false;
  int awaited_ = no_task;
};

// Where a micro-batch stands in its step.
struct MicroBatch {
  bool first = true;
  bool last = true;
  bool trains = true;  // otherwise only forward runs, without gradients
};

enum class Pass { forward, recompute, backward };

struct Visit {
  const Module& module;
  std::size_t position;  // of its block
  std::size_t index;     // within that
  Pass pass;
};

// A checkpointed block's modules are all visited for the recomputation, also those that it leaves out.
class WalkHooks {
 public:
  virtual ~WalkHooks() = default;

  virtual void begin_forward(MicroBatch /*batch*/) {}
  virtual void begin_backward() {}
  virtual void end_backward() {}
  virtual void enter_block(std::size_t /*position*/, Pass /*pass*/) {}
  virtual void leave_block(std::size_t /*position*/, Pass /*pass*/) {}
  virtual void enter(const Visit& /*visit*/) {}
  virtual void leave(const Visit& /*visit*/) {}
  virtual void after_update() {}

  // Whether the first module that needs a saved tensor is entered before the recomputation that it sets off.
  virtual bool recomputes_on_demand() const { return false; }
};

// What one rank gets of its host while all the node's ranks offload.
struct HostRates {
  Bandwidth link;      // each way
  Bandwidth pageable;  // into memory that is newly allocated and not pinned
  Bandwidth memory;    // for the CPU's own arithmetic
};

HostRates host_rates(const Job& job, const NodeSpec& spec, int ranks_per_node);

struct WalkContext {
  const Job& job;
  const Workload& workload;
  StageBuilder& builder;
};

std::unique_ptr<WalkHooks> gradient_bucket_hooks(const WalkContext& context);  // DDP, ZeRO and Megatron
std::unique_ptr<WalkHooks> fsdp_hooks(const WalkContext& context);
std::unique_ptr<WalkHooks> zero3_gather_hooks(const WalkContext& context);
std::unique_ptr<WalkHooks> offload_hooks(const WalkContext& context, const HostRates& host,
                                         double updated_bytes);

// The time of the optimizer's step on the GPU, which is none if the CPU makes it.
Seconds gpu_update_time(const Job& job, const Workload& workload, double updated_bytes);

// The micro-batches, and the optimizer, which touches `updated_bytes`.
Schedule write_schedule(const Job& job, const Workload& workload, const HostRates& host,
                        double updated_bytes);

}  // namespace busgauge::model
