// Gradients that are reduced in buckets: by DistributedDataParallel after its first step, by Megatron, and by
// DeepSpeed, whose stages 1 and 2 all-reduce whole buckets, whatever "reduce_scatter" says.

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "core/lists.hpp"
#include "model/training/conventions.hpp"
#include "model/training/walk.hpp"

namespace busgauge::model {
namespace {

struct GradientBucket {
  Count elements = 0;
  std::size_t ready_after = 0;  // so many gradients have to be made
  bool of_experts = false;
};

struct Gradient {
  Count elements = 0;
  std::size_t ready = 0;  // its place in the order that backward makes them, from 1
  std::tuple<std::size_t, int, std::size_t, std::ptrdiff_t> defined;  // sorts into definition order
};

std::vector<Gradient> gradients_as_ready(const Workload& workload, bool of_experts) {
  std::vector<Gradient> gradients;
  std::size_t ready = 0;
  for (std::size_t i = workload.size(); i-- > 0;) {
    const std::vector<Module>& modules = workload[i].modules;
    for (std::size_t m = modules.size(); m-- > 0;) {
      const Module& module = modules[m];
      for (std::size_t k = 0; module.trainable() && k < module.tensors.size(); ++k) {
        const Tensor& tensor = module.ready_tensor(k);
        ++ready;
        if (module.of_experts != of_experts || !tensor.trainable) continue;
        gradients.push_back(
            {tensor.elements(), ready, {i, module.defined, m, &tensor - module.tensors.data()}});
      }
    }
  }
  return gradients;
}

Bytes bucket_limit(const Job& job, bool first) {
  if (!has_megatron_buffers(job)) return job.bucket.value_or(first ? mib : 25 * mib);
  if (!job.gradient_overlap) return std::numeric_limits<Bytes>::max();
  return job.bucket.value_or(bytes_of(Count{1'000'000} * std::max(40, job.data_ranks()), job.reduce_type));
}

// A tensor is never split: a bucket closes once it has reached its limit. Buckets leave strictly in order.
std::vector<GradientBucket> fill_to_limit(const Job& job, std::vector<Gradient> gradients, DataType type) {
  const bool by_definition = finds_unused(job);
  if (by_definition) std::ranges::sort(gradients, {}, &Gradient::defined);
  std::vector<GradientBucket> buckets;
  for (const Gradient& gradient : gradients) {
    if (buckets.empty() || bytes_of(buckets.back().elements, type) >= bucket_limit(job, buckets.size() == 1))
      buckets.emplace_back();
    buckets.back().elements += gradient.elements;
    buckets.back().ready_after = std::max(buckets.back().ready_after, gradient.ready);
  }
  if (by_definition) std::ranges::reverse(buckets);
  for (std::size_t i = 1; i < buckets.size(); ++i)
    buckets[i].ready_after = std::max(buckets[i].ready_after, buckets[i - 1].ready_after);
  return buckets;
}

// DeepSpeed's bucket leaves when a tensor arrives that would overflow it, or when backward ends.
std::vector<GradientBucket> fill_below_limit(const Job& job, const std::vector<Gradient>& gradients) {
  const Count limit = zero_limits(job).reduce_bucket;
  const Count multiple = job.strategy == Strategy::zero3 ? job.shards() : 1;
  std::vector<GradientBucket> buckets;
  for (const Gradient& gradient : gradients) {
    if (buckets.empty() || buckets.back().elements + gradient.elements > limit) {
      if (!buckets.empty()) buckets.back().ready_after = gradient.ready;
      buckets.push_back({0, std::numeric_limits<std::size_t>::max()});
    }
    buckets.back().elements += round_up_to(gradient.elements, multiple);
  }
  return buckets;
}

class BucketWalker final : public WalkHooks {
 public:
  explicit BucketWalker(const WalkContext& context)
      : job_(context.job),
        workload_(context.workload),
        builder_(context.builder),
        deepspeed_(uses_deepspeed(job_)),
        megatron_(has_megatron_buffers(job_)),
        overlaps_(zero_limits(job_).overlap),
        type_(deepspeed_ || megatron_ ? job_.reduce_type : trained_type(job_)) {
    add_buckets(false);
    if (job_.expert > 1) add_buckets(true);
    std::ranges::stable_sort(buckets_, {}, &GradientBucket::ready_after);
  }

  void begin_forward(MicroBatch batch) override {
    syncs_ = batch.last || syncs_each_batch(job_);
    ready_ = 0;
    reductions_.clear();
    gathers_.clear();
    for (std::size_t i = 0; batch.first && gathers_in_forward() && i < workload_.size(); ++i)
      gathers_.push_back(gather(workload_[i].memory.trained, no_task));
  }

  void enter_block(std::size_t position, Pass pass) override {
    if (pass != Pass::forward || gathers_.empty()) return;
    builder_.wait_for(gathers_[position].first);
    builder_.wait_for(gathers_[position].second);
  }

  void leave(const Visit& visit) override {
    if (!syncs_ || visit.pass != Pass::backward || !visit.module.trainable()) return;
    ready_ += visit.module.tensors.size();
    while (reductions_.size() < buckets_.size() && buckets_[reductions_.size()].ready_after <= ready_)
      send_next();
  }

  void end_backward() override {
    if (!syncs_) return;
    while (reductions_.size() < buckets_.size()) send_next();
    if (deepspeed_ || megatron_) return;
    for (std::size_t i = 0; i < buckets_.size(); ++i) {  // DDP copies each back
      builder_.wait_for(reductions_[i]);
      builder_.compute(Purpose::gradient_sync, workload_.copy_time(bytes_of(buckets_[i].elements, type_)));
    }
  }

  // Each rank has updated its share of the weights, which the others need.
  void after_update() override {
    if (!job_.is_zero() || job_.strategy == Strategy::zero3 || gathers_in_forward()) return;
    TensorAmount trained;
    for (std::size_t i = 0; i < workload_.size(); ++i) trained += workload_[i].memory.trained;
    gather(trained, builder_.mark());
  }

 private:
  cluster::MeshGroup group_of(bool of_experts) const {
    return job_.is_zero() ? cluster::shard_group(of_experts) : cluster::replicate_group(of_experts);
  }

  bool gathers_in_forward() const { return megatron_ && job_.is_zero() && job_.gradient_overlap; }

  void add_buckets(bool of_experts) {
    if (builder_.ranks_in(group_of(of_experts)) == 1) return;
    std::vector<Gradient> gradients = gradients_as_ready(workload_, of_experts);
    std::vector<GradientBucket> buckets =
        deepspeed_ ? fill_below_limit(job_, gradients) : fill_to_limit(job_, std::move(gradients), type_);
    for (GradientBucket& bucket : buckets) bucket.of_experts = of_experts;
    append(buckets_, buckets);
  }

  void send_next() {
    const GradientBucket& bucket = buckets_[reductions_.size()];
    const Bytes bytes = bytes_of(bucket.elements, type_);
    const bool scatters = job_.strategy == Strategy::zero3 || (megatron_ && job_.is_zero());
    // Megatron's gradients are made in their buckets.
    if (!megatron_) builder_.compute(Purpose::gradient_sync, workload_.copy_time(bytes));
    const int previous = reductions_.empty() ? no_task : reductions_.back();
    reductions_.push_back(builder_.issue(Purpose::gradient_sync, group_of(bucket.of_experts),
                                         scatters ? Collective::reduce_scatter : Collective::all_reduce,
                                         type_, bytes, builder_.mark()));
    // DeepSpeed's overlap takes turns between two buffers.
    if (deepspeed_) builder_.wait_for(overlaps_ ? previous : reductions_.back());
  }

  std::pair<int, int> gather(const TensorAmount& trained, int after) {
    const auto issue = [&](double elements, bool of_experts) {
      if (elements == 0) return no_task;
      const cluster::MeshGroup group = group_of(of_experts);
      const Count padded = round_up_to(std::llround(elements), Count{2} * builder_.ranks_in(group));
      return builder_.issue(Purpose::gather, group, Collective::all_gather, job_.param_type,
                            bytes_of(padded, job_.param_type), after);
    };
    return {issue(trained.dense, false), issue(trained.experts, true)};
  }

  const Job& job_;
  const Workload& workload_;
  StageBuilder& builder_;
  bool deepspeed_;
  bool megatron_;
  bool overlaps_;
  DataType type_;
  std::vector<GradientBucket> buckets_;
  bool syncs_ = true;
  std::size_t ready_ = 0;
  std::vector<int> reductions_;
  std::vector<std::pair<int, int>> gathers_;  // by position
};

}  // namespace

std::unique_ptr<WalkHooks> gradient_bucket_hooks(const WalkContext& context) {
  return std::make_unique<BucketWalker>(context);
}

}  // namespace busgauge::model
