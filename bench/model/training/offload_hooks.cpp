// Copies between a GPU and its host, and the optimizer on the CPU.

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/training/conventions.hpp"
#include "model/training/walk.hpp"

namespace busgauge::model {
namespace {

class OffloadWalker final : public WalkHooks {
 public:
  OffloadWalker(const WalkContext& context, const HostRates& host, double updated_bytes)
      : job_(context.job),
        workload_(context.workload),
        builder_(context.builder),
        host_(host),
        mesh_(job_.mesh()),
        updated_bytes_(updated_bytes),
        updated_size_(keeps_master_weights(job_) ? 4 : size_of(trained_type(job_))),
        // transformers copies activations on the compute stream. Unsloth and the others use a second one.
        activations_block_(uses_trainer_defaults(job_) && job_.framework != Framework::unsloth),
        // With nothing to gather, FSDP2 has no second stream.
        weights_block_(job_.is_fsdp() && job_.strategy != Strategy::fsdp1 && job_.shards() == 1) {}

  void begin_forward(MicroBatch batch) override {
    batch_ = batch;
    stored_ = no_task;
    coming_ = fetch(0, Pass::forward);
  }

  void begin_backward() override { coming_ = fetch(workload_.size() - 1, Pass::backward); }

  // What a block needs is fetched while the one before it runs.
  void enter_block(std::size_t position, Pass pass) override {
    builder_.wait_for(coming_);
    if (weights_block_) builder_.wait_for(copy(StreamKind::to_device, weight_bytes(position, pass)));
    if (pass == Pass::backward && activations_block_)
      builder_.wait_for(copy(StreamKind::to_device, activation_bytes(position)));
    const bool last = pass == Pass::forward ? position + 1 == workload_.size() : position == 0;
    coming_ = last ? no_task : fetch(pass == Pass::forward ? position + 1 : position - 1, pass);
  }

  void leave_block(std::size_t position, Pass pass) override {
    if (pass == Pass::backward) {
      store_gradients(position);
      return;
    }
    const int task = copy(StreamKind::to_host, activation_bytes(position));
    builder_.wait_for(activations_block_ ? task : std::exchange(stored_, task));
  }

  void after_update() override {
    if (!job_.offload.optimizer) return;
    constexpr double traffic_share = 1.75;  // all is read, and all but the gradient written
    double parameters = 0;
    for (std::size_t i = 0; i < workload_.size(); ++i) parameters += workload_[i].memory.trained.shard(mesh_);
    const std::optional<double>& rate = job_.offload.optimizer_rate;
    const Seconds update =
        rate ? Seconds(parameters / *rate) : host_.memory.time_for(traffic_share * updated_bytes_);
    builder_.wait_for(builder_.offload(StreamKind::host, update, builder_.mark()));
    if (!job_.offload.parameters)
      builder_.wait_for(copy(StreamKind::to_device, parameters * size_of(trained_type(job_))));
  }

 private:
  int copy(StreamKind direction, double bytes) {
    return bytes > 0 ? builder_.offload(direction, host_.link.time_for(bytes), builder_.mark()) : no_task;
  }

  double activation_bytes(std::size_t position) const {
    return job_.offload.activations && batch_.trains && workload_[position].is_layer()
               ? workload_[position].memory.kept
               : 0;
  }

  double weight_bytes(std::size_t position, Pass pass) const {
    const ModuleBlock& block = workload_[position];
    const bool still_there = pass == Pass::forward
                                 ? job_.pipeline > 1 && !batch_.first
                                 : block.role == BlockRole::head || (job_.is_fsdp() && !reshards(job_));
    if (!job_.offload.parameters || still_there) return 0;
    // FSDP copies its shards as they are stored, and casts them on the GPU.
    const double wider = job_.is_fsdp() ? updated_size_ - size_of(trained_type(job_)) : 0;
    return block.memory.weights.shard(mesh_) + wider * block.memory.trained.shard(mesh_);
  }

  int fetch(std::size_t position, Pass pass) {
    const bool activations = pass == Pass::backward && !activations_block_;
    return copy(StreamKind::to_device, (weights_block_ ? 0 : weight_bytes(position, pass)) +
                                           (activations ? activation_bytes(position) : 0));
  }

  // Only the first of a step leaves in the background. DeepSpeed adds later ones on the GPU, for which it
  // fetches the sum so far. FSDP copies them into new, pageable memory, waits for that, and adds them on the
  // CPU.
  void store_gradients(std::size_t position) {
    const bool each_batch = syncs_each_batch(job_);
    if (!job_.offload.optimizer || (!each_batch && !batch_.last)) return;
    const double elements = workload_[position].memory.trained.shard(mesh_);
    const double narrow =
        elements * size_of(trained_type(job_));  // as DeepSpeed keeps the sum until the last
    const double bytes = job_.is_fsdp() || batch_.last ? elements * updated_size_ : narrow;
    const bool adds = each_batch && !batch_.first;
    if (!adds) {
      copy(StreamKind::to_host, bytes);
    } else if (job_.is_fsdp()) {
      const Seconds adding = host_.pageable.time_for(bytes) + host_.memory.time_for(3 * bytes);
      builder_.wait_for(builder_.offload(StreamKind::host, adding, builder_.mark()));
    } else {
      builder_.wait_for(copy(StreamKind::to_device, narrow));
      builder_.wait_for(copy(StreamKind::to_host, bytes));
    }
  }

  const Job& job_;
  const Workload& workload_;
  StageBuilder& builder_;
  HostRates host_;
  cluster::DeviceMesh mesh_;
  double updated_bytes_;
  double updated_size_;  // of a weight or gradient as the optimizer sees it
  bool activations_block_;
  bool weights_block_;
  MicroBatch batch_;
  int coming_ = no_task;
  int stored_ = no_task;
};

}  // namespace

// The host is assumed, since a quote seldom describes it: two sockets of server memory.
HostRates host_rates(const Job& job, const NodeSpec& spec, int ranks_per_node) {
  constexpr double gen5_lane_gbs = 3.2;  // of pinned copies; each generation doubles
  constexpr Bandwidth copies_of_a_node = Bandwidth::from_gbs(200);
  constexpr Bandwidth arithmetic_of_a_node = Bandwidth::from_gbs(120);
  constexpr Bandwidth arithmetic_of_a_rank = Bandwidth::from_gbs(40);
  // One thread faults the pages in, so no link makes this faster.
  const Bandwidth pageable = job.offload.pageable.value_or(Bandwidth::from_gbs(2));
  // A Grace superchip has its own CPU and memory, which limits its NVLink C2C.
  if (spec.gpu.grace)
    return {job.offload.link.value_or(Bandwidth::from_gbs(300)), pageable, arithmetic_of_a_node};
  const bool known = spec.pcie.generation > 0 && spec.pcie.lanes > 0;
  const Bandwidth slot = Bandwidth::from_gbs(
      std::ldexp(gen5_lane_gbs, known ? spec.pcie.generation - 5 : -1) * (known ? spec.pcie.lanes : 16));
  const int on_one_uplink = std::clamp(spec.pcie.gpus_per_switch, 1, ranks_per_node);
  return {job.offload.link.value_or(std::min(slot / on_one_uplink, copies_of_a_node / ranks_per_node)),
          pageable, std::min(arithmetic_of_a_rank, arithmetic_of_a_node / ranks_per_node)};
}

std::unique_ptr<WalkHooks> offload_hooks(const WalkContext& context, const HostRates& host,
                                         double updated_bytes) {
  return std::make_unique<OffloadWalker>(context, host, updated_bytes);
}

}  // namespace busgauge::model
