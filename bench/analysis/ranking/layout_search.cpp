#include "analysis/ranking/layout_search.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <utility>

#include "analysis/ranking/ranked_jobs.hpp"
#include "core/error.hpp"
#include "model/training/conventions.hpp"

namespace busgauge::analysis {
namespace {

using model::Count;
using model::Job;

constexpr Count largest_micro_batch = 16;
constexpr Count most_step_tokens = 1 << 22;  // that a searched micro-batch may make, without a global batch
constexpr Count least_context_tokens = 2048;
constexpr int most_virtual_stages = 8;
constexpr int longest_pipeline = 32;
constexpr int most_tensor_ranks = 16;
// What a larger micro-batch, and a further axis, must gain to be worth their risk.
constexpr double least_batch_gain = 1.01;
constexpr double least_axis_gain = 1.02;

// The divisors of `whole` up to `most`, or only the size that was given.
std::vector<int> axis_sizes(bool searched, int given, Count whole, Count most) {
  if (!searched) return {given};
  std::vector<int> sizes{1};
  for (int size = 2; size <= std::min(whole, most); ++size) {
    if (whole % size == 0) sizes.push_back(size);
  }
  return sizes;
}

// The trainers' tensor parallelism cannot divide bitsandbytes' packed matrices.
bool is_packed(const Job& job) { return job.lora.frozen_bits == 4; }

class LayoutSearch {
 public:
  LayoutSearch(const model::JobRequest& request, const model::ClusterModel& cluster,
               model::StepPredictor& predictor)
      : request_(request),
        // Without a GPU nothing says what fits or how fast it is.
        searched_(cluster.gpu() ? request.searched.value() : model::Searched{}),
        cluster_(cluster),
        predictor_(predictor) {}

  std::vector<model::Prediction> run(const Job& given, double to_beat) {
    // Low enough that what is passed over could not have kept a further axis out.
    least_speed_ = to_beat / least_axis_gain;
    std::vector<model::Prediction> found;
    add_mesh(given);
    if (choose()) found.push_back(predictor_.predict(with_least_batch(*best_)));
    best_speed_ *= least_axis_gain;
    if (given.strategy != model::Strategy::tp) add_other_meshes(given);
    if (choose()) {
      if (!found.empty() && best_->needs.fits == false) found.clear();
      found.push_back(predictor_.predict(with_least_batch(*best_)));
    }
    if (found.empty() && !obstacle_.empty()) throw InputError("{}", obstacle_);
    return found;
  }

  bool fits(const Job& given, double most_filled) {
    enough_ = most_filled;
    add_mesh(given);
    if (!found_enough_ && given.strategy != model::Strategy::tp) add_other_meshes(given);
    return found_enough_;
  }

 private:
  // Makes each job of `jobs` into one for each size of an axis.
  template <class SizesOf>
  static void vary(std::vector<Job>& jobs, int Job::*axis, SizesOf sizes_of) {
    for (Job& job : std::exchange(jobs, {})) {
      for (const int size : sizes_of(job)) {
        job.*axis = size;
        jobs.push_back(job);
      }
    }
  }

  void add_other_meshes(const Job& given) {
    const NodeSpec& spec = cluster_.spec();
    const auto layers = static_cast<Count>(given.model.layers.size());
    std::vector<Job> jobs{given};
    vary(jobs, &Job::tensor, [&](const Job& job) {
      return axis_sizes(searched_.tensor && !is_packed(job), job.tensor,
                        std::gcd<Count>(job.model.kv_heads, job.gpus),
                        std::min(most_tensor_ranks, std::max(spec.gpus_per_node, spec.nvlink.domain)));
    });
    vary(jobs, &Job::pipeline, [&](const Job& job) {
      const Count micro_batches = request_.global_batch.value_or(job.grad_accum);
      return axis_sizes(searched_.pipeline, job.pipeline, job.gpus / job.tensor,
                        std::min<Count>({longest_pipeline, layers, micro_batches}));
    });
    vary(jobs, &Job::context, [&](const Job& job) {
      return axis_sizes(searched_.context, job.context, job.data_ranks(), job.seq_len / least_context_tokens);
    });
    vary(jobs, &Job::expert, [&](const Job& job) {
      const Count experts = job.model.experts.count;
      return axis_sizes(searched_.expert, job.expert, std::gcd<Count>(experts, job.gpus / job.pipeline),
                        experts);
    });
    vary(jobs, &Job::virtual_stages, [&](const Job& job) {
      if (!searched_.virtual_stages || job.pipeline == 1) return std::vector{job.virtual_stages};
      // The frameworks want chunks of equal size, with the embedding and the head counted or not.
      const Count counted = layers % job.pipeline == 0 ? layers : layers + 2;
      return axis_sizes(true, 1, counted % job.pipeline == 0 ? counted / job.pipeline : 1,
                        most_virtual_stages);
    });
    for (std::size_t i = 1; i < jobs.size() && !found_enough_; ++i) add_mesh(std::move(jobs[i]));
  }

  void add_mesh(Job job) {
    if (job.gpus % (std::int64_t{job.tensor} * job.context * job.pipeline) == 0 && is_redundant(job)) return;
    if (job.tensor > 1 && !model::uses_accelerate(job) && !job.sequence_parallel)
      job.sequence_parallel = true;
    if (!model::framework_offers(job)) return;
    if (job.strategy != model::Strategy::hsdp || job.shard_size) {
      add_batches(job);
      return;
    }
    for (const int size : predictor_.hsdp_shard_sizes(job)) {
      job.shard_size = size;
      if (model::framework_offers(job)) add_batches(job);
    }
  }

  // Without a data-parallel axis all strategies are the same. A pipeline gathers once a step, so HSDP gains
  // little.
  bool is_redundant(const Job& job) const {
    const model::Strategy plainest = job.offload.parameters ? model::Strategy::fsdp2 : model::Strategy::ddp;
    if (job.strategy == model::Strategy::tp)
      return job.tensor > 1 || job.tensor_ranks() == 1 || is_packed(job);
    if (job.strategy == model::Strategy::hsdp && job.pipeline > 1 && searched_.pipeline) return true;
    return job.data_ranks() == 1 && job.strategy != plainest;
  }

  // The largest first.
  std::vector<Count> micro_batches(const Job& job) const {
    if (!searched_.micro_batch) return {job.micro_batch};
    std::vector<Count> sizes;
    for (Count size = largest_micro_batch; size > 1; size /= 2) {
      const Count at_once = size * std::max(1, job.replicas());
      const std::optional<Count>& batch = request_.global_batch;
      if (batch ? *batch % at_once == 0 && *batch / at_once >= job.pipeline
                : at_once * job.grad_accum * job.seq_len <= most_step_tokens)
        sizes.push_back(size);
    }
    sizes.push_back(1);
    return sizes;
  }

  // The one that needs least memory first.
  std::vector<model::Recompute> recomputations(const Job& job) const {
    if (!searched_.recompute) return {job.recompute};
    std::vector modes{model::usual_checkpoint(job.framework), model::Recompute::off};
    if (job.framework == model::Framework::torch || job.framework == model::Framework::torchtitan)
      modes.insert(modes.begin() + 1, model::Recompute::ops);
    return modes;
  }

  // A larger micro-batch is faster, except that it lengthens a pipeline's bubble.
  void add_batches(Job job) {
    std::vector<Count> sizes = micro_batches(job);
    const std::vector<model::Recompute> modes = recomputations(job);
    if (enough_) {
      job.recompute = modes.front();
      job.micro_batch = sizes.back();
      found_enough_ = found_enough_ || add_candidate(job, *enough_);
      return;
    }
    for (const model::Recompute mode : modes) {
      job.recompute = mode;
      for (auto size = sizes.begin(); size != sizes.end();) {
        job.micro_batch = *size;
        const bool leanest = mode == modes.front() && *size == sizes.back();
        const bool too_large = !add_candidate(job, leanest ? 1 : tight_fit_share);
        size = too_large ? sizes.erase(size) : size + 1;
        if (!too_large && job.pipeline == 1) break;
      }
    }
  }

  // False if it cannot run, or fills more than that share of a GPU.
  bool add_candidate(const Job& job, double most_filled) {
    try {
      model::Outline outline = predictor_.outline(request_.completed(job));
      if (outline.needs.fits == false) {
        const auto size = [](const model::Outline& each) {
          return std::pair(each.needs.memory.peak, each.job.micro_batch);
        };
        if (!smallest_ || size(outline) < size(*smallest_)) smallest_ = std::move(outline);
        return false;
      }
      if (outline.needs.filled > most_filled) return false;
      if (most_speed(outline) > std::max(best_speed_, least_speed_))
        candidates_.push_back(std::move(outline));
      return true;
    } catch (const InputError& error) {
      note(error);
      return false;
    }
  }

  double speed_of(const model::Outline& outline) {
    return outline.job.tokens_per_step() / predictor_.step_time(outline).count();
  }

  model::Outline with_least_batch(model::Outline outline) {
    while (searched_.micro_batch && outline.job.micro_batch > 1 && best_speed_ > 0) {
      Job smaller = outline.job;
      smaller.micro_batch /= 2;
      model::Outline tried = predictor_.outline(request_.completed(std::move(smaller)));
      if (tried.needs.fits == false || speed_of(tried) * least_batch_gain < best_speed_) break;
      outline = std::move(tried);
    }
    return outline;
  }

  static double most_speed(const model::Outline& outline) {
    return outline.job.tokens_per_step() / outline.least_step.count();
  }

  void note(const InputError& error) {
    if (obstacle_.empty()) obstacle_ = error.what();
  }

  // Simulates the candidates that could beat the best so far. True if there is a new best.
  bool choose() {
    bool improved = false;
    std::vector<model::Outline> candidates = std::exchange(candidates_, {});
    std::vector<model::Outline*> order;
    for (model::Outline& candidate : candidates) order.push_back(&candidate);
    std::ranges::stable_sort(order, std::greater(),
                             [](const model::Outline* each) { return most_speed(*each); });
    for (model::Outline* const candidate : order) {
      if (most_speed(*candidate) <= best_speed_) break;
      try {
        const double speed = speed_of(*candidate);
        if (speed <= best_speed_) continue;
        best_speed_ = speed;
        best_ = std::move(*candidate);
        improved = true;
      } catch (const InputError& error) {  // measurements may cover some groups and not others
        note(error);
      }
    }
    if (best_speed_ > 0 || !smallest_ || (best_ && best_->needs.memory.peak <= smallest_->needs.memory.peak))
      return improved;
    best_ = smallest_;
    return true;
  }

  const model::JobRequest& request_;
  model::Searched searched_;
  const model::ClusterModel& cluster_;
  model::StepPredictor& predictor_;
  std::vector<model::Outline> candidates_;
  std::optional<model::Outline> smallest_;
  std::optional<model::Outline> best_;
  double best_speed_ = 0;  // in tokens per second
  double least_speed_ = 0;
  std::string obstacle_;
  std::optional<double> enough_;  // any layout that fills no more of a GPU will do
  bool found_enough_ = false;
};

}  // namespace

std::vector<model::Prediction> search_layouts(const model::Job& job, const model::JobRequest& request,
                                              const model::ClusterModel& cluster,
                                              model::StepPredictor& predictor, double to_beat) {
  return LayoutSearch(request, cluster, predictor).run(job, to_beat);
}

bool some_layout_fits(const model::Job& job, const model::JobRequest& request,
                      const model::ClusterModel& cluster, model::StepPredictor& predictor,
                      double most_filled) {
  return cluster.gpu() && LayoutSearch(request, cluster, predictor).fits(job, most_filled);
}

}  // namespace busgauge::analysis
