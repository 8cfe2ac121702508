// One micro-batch under FSDP2, FSDP1 or HSDP, following the hooks of torch.distributed.fsdp. Gathers and
// reduce-scatters share a process group, so they form one queue.

#include <utility>

#include "model/training/conventions.hpp"
#include "model/training/fsdp_units.hpp"
#include "model/training/stage_builder.hpp"

namespace busgauge {
namespace {

class FsdpPass {
 public:
  FsdpPass(const Job& job, const Workload& workload, MicroBatch batch)
      : job_(job),
        workload_(workload),
        wrapping_(wrap_for_fsdp(job, workload)),
        states_(wrapping_.units.size()),
        flat_(job.strategy == Strategy::fsdp1),
        syncs_(batch.last || syncs_each_batch(job)) {
    // Under no_sync, FSDP1 keeps what it does not reshard from one micro-batch to the next.
    const bool still_gathered = flat_ && !job.reshard && !batch.first && !syncs_each_batch(job);
    for (UnitState& state : states_) state.usable = still_gathered;
  }

  Stage run() {
    use(FsdpWrapping::root);
    for (std::size_t i = 0; i < workload_.size(); ++i) forward(workload_[i], wrapping_.block_unit[i]);
    end_forward(FsdpWrapping::root);

    start_backward(FsdpWrapping::root);
    for (std::size_t i = workload_.size(); i-- > 0;) backward(workload_[i], wrapping_.block_unit[i]);
    // A unit whose input needs no gradient gets no hook, and is reduced when backward ends.
    for (std::size_t unit = 0; unit < states_.size(); ++unit) reduce(unit);
    return builder_.finish();
  }

 private:
  struct UnitState {
    int gather = no_task;  // under way
    bool usable = false;
    bool reduced = false;
    std::optional<std::size_t> finished_before;  // the unit whose forward ended just before this one's
  };

  bool has_own_unit(const Module& module) const { return wrapping_.adapters_apart && module.is_adapter(); }

  void gather(std::size_t unit, int after) {
    UnitState& state = states_[unit];
    const Bytes bytes = wrapping_.units[unit].gather_bytes;
    if (state.usable || state.gather != no_task || bytes == 0 || job_.shards() == 1) return;
    state.gather = builder_.issue(Purpose::gather, Collective::all_gather, job_.param_type, bytes, after);
  }

  // The host runs ahead, so a gather is held back only by the unpacking of the one before the last.
  void use(std::size_t unit) {
    gather(unit, unpacked_before_last_);
    UnitState& state = states_[unit];
    state.usable = true;
    if (state.gather == no_task) return;
    builder_.wait_for(std::exchange(state.gather, no_task));
    if (!flat_) builder_.compute(Purpose::gather, workload_.copy_time(wrapping_.units[unit].gather_bytes));
    unpacked_before_last_ = std::exchange(unpacked_last_, builder_.mark());
  }

  void end_forward(std::size_t unit) {
    if (wrapping_.units[unit].gather_bytes == 0) return;
    states_[unit].usable = !wrapping_.units[unit].resharded;
    states_[unit].finished_before = std::exchange(finished_last_, unit);
  }

  void start_backward(std::size_t unit) {
    use(unit);
    const std::optional<std::size_t> next = states_[unit].finished_before;
    if (next && prefetches_backward(job_)) gather(*next, builder_.mark());
  }

  void reduce(std::size_t unit) {
    const Bytes bytes = wrapping_.units[unit].reduce_bytes;
    if (std::exchange(states_[unit].reduced, true) || !syncs_ || bytes == 0) return;
    // FSDP2 keeps one packed input at a time. FSDP1 packs the gradients, then casts or divides them.
    if (!flat_) builder_.wait_for(last_reduction_);
    builder_.compute(Purpose::gradient_sync, workload_.copy_time(flat_ ? 2 * bytes : bytes));
    int ready = builder_.mark();
    const bool sharded = job_.shards() > 1;
    if (sharded) {
      ready = last_reduction_ =
          builder_.issue(Purpose::gradient_sync, Collective::reduce_scatter, job_.reduce_type, bytes, ready);
    }
    if (job_.shards() == job_.gpus) return;
    builder_.issue(Purpose::gradient_sync, Collective::all_reduce, job_.reduce_type,
                   bytes / static_cast<Bytes>(job_.shards()), ready, sharded ? replica_stream : shard_stream);
  }

  void forward(const ModuleBlock& block, std::size_t unit) {
    use(unit);
    std::size_t adapter = unit;
    for (const Module& module : block.modules) {
      if (has_own_unit(module)) use(++adapter);
      builder_.compute(Purpose::forward, module.cost.forward);
      if (has_own_unit(module)) end_forward(adapter);
    }
    if (unit != FsdpWrapping::root) end_forward(unit);
  }

  void recompute(const ModuleBlock& block, std::size_t unit) {
    for (const Module& module : block.modules) {
      if (has_own_unit(module)) use(++unit);
      builder_.compute(Purpose::backward, module.cost.recompute);
    }
  }

  void backward(const ModuleBlock& block, std::size_t unit) {
    if (unit != FsdpWrapping::root) start_backward(unit);
    std::size_t adapter = unit;
    for (const Module& module : block.modules) adapter += has_own_unit(module) ? 1 : 0;
    bool needs_recompute = block.checkpointed;
    for (auto module = block.modules.rbegin(); module != block.modules.rend(); ++module) {
      if (has_own_unit(*module)) start_backward(adapter);
      // The first module that needs a saved tensor sets it off.
      if (module->kind != ModuleKind::residual && std::exchange(needs_recompute, false))
        recompute(block, unit);
      builder_.compute(Purpose::backward, module->cost.backward);
      if (!has_own_unit(*module)) continue;
      if (module->input_has_gradient) reduce(adapter);
      --adapter;
    }
    if (unit != FsdpWrapping::root && block.modules.front().input_has_gradient) reduce(unit);
  }

  const Job& job_;
  const Workload& workload_;
  FsdpWrapping wrapping_;
  std::vector<UnitState> states_;
  bool flat_;
  bool syncs_;
  StageBuilder builder_;
  int unpacked_last_ = no_task;
  int unpacked_before_last_ = no_task;
  int last_reduction_ = no_task;
  std::optional<std::size_t> finished_last_;
};

}  // namespace

Stage fsdp_stage(const Job& job, const Workload& workload, MicroBatch batch) {
  return FsdpPass(job, workload, batch).run();
}

}  // namespace busgauge
