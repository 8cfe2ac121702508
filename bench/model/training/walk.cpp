#include "model/training/walk.hpp"

#include <algorithm>
#include <utility>

#include "model/training/conventions.hpp"
#include "model/training/pipeline.hpp"

namespace busgauge::model {
namespace {

class ModelWalk {
 public:
  ModelWalk(const Job& job, const Workload& workload, const HostRates& host, double updated_bytes)
      : job_(job), workload_(workload), builder_(job.mesh()), updated_bytes_(updated_bytes) {
    const WalkContext context{job, workload, builder_};
    if (job.offload.any()) hooks_.push_back(offload_hooks(context, host, updated_bytes));
    if (job.data_ranks() == 1) return;
    if (job.strategy == Strategy::zero3) hooks_.push_back(zero3_gather_hooks(context));
    hooks_.push_back(job.is_fsdp() ? fsdp_hooks(context) : gradient_bucket_hooks(context));
  }

  Schedule run() {
    if (job_.reference_passes() > 0) {
      forward({.first = false, .last = false, .trains = false});
      builder_.end_stage(job_.reference_passes() * job_.grad_accum);
    }
    micro_batch({true, job_.grad_accum == 1}, 1);
    if (job_.grad_accum > 2) micro_batch({false, false}, job_.grad_accum - 2);
    if (job_.grad_accum > 1) micro_batch({false, true}, 1);
    if (job_.optimizer != Optimizer::none) {
      builder_.compute(Purpose::optimizer, gpu_update_time(job_, workload_, updated_bytes_));
      call(&WalkHooks::after_update);
      builder_.end_stage(1);
    }
    return builder_.finish();
  }

 private:
  template <class Hook, class... Arguments>
  void call(Hook hook, const Arguments&... arguments) {
    for (const std::unique_ptr<WalkHooks>& hooks : hooks_) (*hooks.*hook)(arguments...);
  }

  void forward(MicroBatch batch) {
    const std::vector<std::size_t>& ends = workload_.chunk_ends();
    call(&WalkHooks::begin_forward, batch);
    for (std::size_t position = 0; position < workload_.size(); ++position) {
      call(&WalkHooks::enter_block, position, Pass::forward);
      run_in_order(position, Pass::forward);
      call(&WalkHooks::leave_block, position, Pass::forward);
      if (std::ranges::binary_search(ends, position + 1)) send_to_neighbour();
    }
  }

  void micro_batch(MicroBatch batch, int repeats) {
    const std::vector<std::size_t>& ends = workload_.chunk_ends();
    forward(batch);
    call(&WalkHooks::begin_backward);
    for (std::size_t position = workload_.size(); position-- > 0;) {
      call(&WalkHooks::enter_block, position, Pass::backward);
      run_backward(position);
      call(&WalkHooks::leave_block, position, Pass::backward);
      if (position == 0 || std::ranges::binary_search(ends, position)) send_to_neighbour();
    }
    call(&WalkHooks::end_backward);
    if (batch.last && job_.model.tied) sum_tied_gradients();
    builder_.end_stage(repeats);
  }

  void run_in_order(std::size_t position, Pass pass) {
    const std::vector<Module>& modules = workload_[position].modules;
    for (std::size_t index = 0; index < modules.size(); ++index) {
      const Module& module = modules[index];
      const Visit visit{module, position, index, pass};
      call(&WalkHooks::enter, visit);
      if (pass == Pass::forward) {
        run_module(Purpose::forward, module.cost.forward, module.forward_exchanges);
      } else if (module.recomputed) {
        run_module(Purpose::backward, module.cost.recompute, module.forward_exchanges);
      }
      call(&WalkHooks::leave, visit);
    }
  }

  void run_backward(std::size_t position) {
    const std::vector<Module>& modules = workload_[position].modules;
    bool needs_recompute = workload_[position].checkpointed;
    const bool on_demand = !hooks_.empty() && hooks_.back()->recomputes_on_demand();
    if (!on_demand && std::exchange(needs_recompute, false)) run_in_order(position, Pass::recompute);
    for (std::size_t index = modules.size(); index-- > 0;) {
      const Module& module = modules[index];
      const Visit visit{module, position, index, Pass::backward};
      call(&WalkHooks::enter, visit);
      if (module.kind != ModuleKind::residual && std::exchange(needs_recompute, false))
        run_in_order(position, Pass::recompute);
      run_module(Purpose::backward, module.cost.backward, module.backward_exchanges);
      call(&WalkHooks::leave, visit);
    }
  }

  void run_module(Purpose purpose, Seconds duration, const std::vector<Exchange>& exchanges) {
    double done = 0;
    for (const Exchange& exchange : exchanges) {
      builder_.compute(purpose, duration * (exchange.issued - done));
      const int task = builder_.issue(Purpose::activation_sync, exchange.group, exchange.collective,
                                      exchange.type, exchange.bytes, builder_.mark());
      builder_.compute(purpose, duration * (exchange.needed - exchange.issued));
      builder_.wait_for(task);
      done = exchange.needed;
    }
    builder_.compute(purpose, duration * (1 - done));
  }

  // Each pass of a chunk is followed by one send and one receive, or by only one of them at the pipeline's
  // ends.
  void send_to_neighbour() {
    if (job_.pipeline == 1) return;
    const int task =
        builder_.issue(Purpose::activation_sync, cluster::MeshGroup::pipeline, Collective::sendrecv,
                       job_.param_type, pipeline_send_bytes(job_), builder_.mark());
    if (!overlaps_sends(job_)) builder_.wait_for(task);
  }

  // The pipeline's two ends all-reduce their copies, for which each sends the whole gradient once.
  void sum_tied_gradients() {
    if (job_.pipeline == 1 || job_.lora.rank > 0 || !job_.trains_embedding()) return;
    const Count rows = divide_up(job_.model.vocabulary, job_.tensor_ranks());
    builder_.issue(Purpose::gradient_sync, cluster::MeshGroup::pipeline, Collective::sendrecv,
                   job_.reduce_type, bytes_of(rows * job_.model.hidden, job_.reduce_type), builder_.mark());
  }

  const Job& job_;
  const Workload& workload_;
  StageBuilder builder_;
  double updated_bytes_;
  std::vector<std::unique_ptr<WalkHooks>> hooks_;
};

}  // namespace

StageBuilder::StageBuilder(const cluster::DeviceMesh& mesh)
    : mesh_(mesh), schedule_{.streams = {Stream{}}}, latest_awaited_{no_task} {}

void StageBuilder::compute(Purpose purpose, Seconds duration) {
  if (duration == Seconds{}) return;
  if (last_is_open_ && awaited_ == no_task && tasks_[last_compute_].purpose == purpose) {
    tasks_[last_compute_].duration += duration;
    return;
  }
  last_compute_ = static_cast<int>(tasks_.size());
  last_is_open_ = true;
  tasks_.push_back({.after = std::exchange(awaited_, no_task), .purpose = purpose, .duration = duration});
}

// A stream runs in order, so its latest task stands for the earlier ones.
void StageBuilder::wait_for(int task) {
  if (task == no_task) return;
  const int stream = tasks_[task].stream;
  if (task <= latest_awaited_[stream]) return;
  if (awaited_ != no_task && tasks_[awaited_].stream != stream) mark();
  awaited_ = latest_awaited_[stream] = task;
}

int StageBuilder::mark() {
  if (awaited_ != no_task) {
    const Purpose purpose = tasks_[awaited_].purpose;
    last_compute_ = static_cast<int>(tasks_.size());
    tasks_.push_back({.after = std::exchange(awaited_, no_task), .purpose = purpose});
  }
  last_is_open_ = false;
  return last_compute_;
}

int StageBuilder::add(int& stream, const Stream& described, Task task) {
  if (stream == compute_stream) {
    stream = static_cast<int>(schedule_.streams.size());
    schedule_.streams.push_back(described);
    latest_awaited_.push_back(no_task);
  }
  task.stream = stream;
  tasks_.push_back(task);
  return static_cast<int>(tasks_.size()) - 1;
}

int StageBuilder::issue(Purpose purpose, cluster::MeshGroup group, Collective collective, DataType type,
                        Bytes bytes, int after) {
  const cluster::MeshAxis ranks = mesh_.axis(group);
  if (ranks.size == 1 || bytes == 0) return no_task;
  return add(group_streams_[static_cast<std::size_t>(group)], {StreamKind::collectives, group, ranks},
             {.after = after, .purpose = purpose, .collective = collective, .type = type, .bytes = bytes});
}

int StageBuilder::offload(StreamKind kind, Seconds duration, int after) {
  if (duration == Seconds{}) return no_task;
  return add(host_streams_[static_cast<std::size_t>(kind)], {kind},
             {.after = after, .purpose = Purpose::offload, .duration = duration});
}

void StageBuilder::end_stage(int repeats) {
  schedule_.stages.push_back({tasks_, repeats});
  tasks_.clear();
  std::ranges::fill(latest_awaited_, no_task);
  last_compute_ = awaited_ = no_task;
  last_is_open_ = false;
}

Seconds gpu_update_time(const Job& job, const Workload& workload, double updated_bytes) {
  // Megatron also zeroes, checks and clips its gradient buffer, and copies the new weights, each in a pass of
  // its own.
  constexpr double megatron_traffic = 1.8;
  if (job.optimizer == Optimizer::none || job.offload.optimizer) return {};
  return workload.optimizer_time(updated_bytes * (is_megatron(job) ? megatron_traffic : 1));
}

Schedule write_schedule(const Job& job, const Workload& workload, const HostRates& host,
                        double updated_bytes) {
  return ModelWalk(job, workload, host, updated_bytes).run();
}

}  // namespace busgauge::model
