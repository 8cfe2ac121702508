#include "analysis/ranking/purchase.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>
#include <utility>

#include "analysis/ranking/layout_search.hpp"
#include "core/error.hpp"

namespace busgauge::analysis {
namespace {

constexpr double most_ranked_jobs = 4096;

// More nodes of the same kind, at the same price each.
model::ClusterModel grown_to(int gpus, model::ClusterModel cluster) {
  const int nodes = divide_up(gpus, cluster.spec().gpus_per_node);
  if (cluster.modelled && !cluster.spec().network)
    throw InputError("it has {} GPUs, and no network over which to add nodes", cluster.gpus());
  if (cluster.price) cluster.price->amount *= 1.0 * nodes / cluster.nodes();
  cluster.topology.nodes.front().count = nodes;
  return cluster;
}

class Ranker {
 public:
  Ranker(const model::JobRequest& request, Purchase& purchase) : request_(request), purchase_(purchase) {}

  void add_system(const model::ClusterModel& cluster, std::size_t system) {
    const auto as_given = std::make_shared<const model::ClusterModel>(cluster);
    for (const int gpus : request_.gpus.empty() ? std::vector{cluster.gpus()} : request_.gpus) {
      attempt(cluster.name(), {{"gpus", gpus}}, [&] {
        add_jobs(gpus <= cluster.gpus()
                     ? as_given
                     : std::make_shared<const model::ClusterModel>(grown_to(gpus, cluster)),
                 system, gpus);
      });
    }
    const Subject subject = Subject::of_system(cluster.name());
    if (purchase_.ranking.empty() || purchase_.ranking.back().system != system) {
      note_once(purchase_.findings, {Code::system_not_ranked, Severity::warning, subject});
    }
    if (cluster.kind != RunKind::gpu_interconnect) {
      const Code code =
          cluster.kind == RunKind::host_memory ? Code::host_memory_figures : Code::shared_gpu_figures;
      note_once(purchase_.findings, {code, Severity::warning, subject});
    }
  }

  const std::string& first_obstacle() const { return first_obstacle_; }

 private:
  template <class Action>
  void attempt(const std::string& system, std::vector<Field> job, Action action) {
    try {
      action();
    } catch (const InputError& error) {
      if (first_obstacle_.empty())
        first_obstacle_ = fmt::format("no job can be priced on {}: {}", system, error.what());
      job.push_back({"reason", ForeignText{error.what()}});
      note_once(purchase_.findings,
                {Code::job_left_out, Severity::note, Subject::of_system(system), std::move(job)});
    }
  }

  // On one GPU all strategies are the same, and HSDP needs several groups.
  bool is_redundant(model::Strategy strategy, int gpus) const {
    if (request_.strategies.size() == 1 || request_.searched) return false;
    if (gpus == 1) return strategy != request_.strategies.front();
    return strategy == model::Strategy::hsdp && gpus < 4 && !request_.common.shard_size;
  }

  void add_jobs(const std::shared_ptr<const model::ClusterModel>& cluster, std::size_t system, int gpus) {
    model::StepPredictor predictor(*cluster, gpus);
    const auto add = [&](const model::Job& job) {
      if (!request_.searched) {
        purchase_.ranking.push_back(
            {model::predict_step(request_.completed(job), *cluster), system, cluster});
        return;
      }
      for (model::Prediction& prediction : search_layouts(job, request_, *cluster, predictor))
        purchase_.ranking.push_back({std::move(prediction), system, cluster});
    };
    const std::vector<model::Count>& listed = request_.micro_batches;
    for (model::Job& job : request_.questions()) {
      job.gpus = gpus;
      for (const model::Strategy strategy : request_.strategies) {
        if (is_redundant(strategy, gpus)) continue;
        job.strategy = strategy;
        for (const model::Count micro_batch : listed.empty() ? std::vector{job.micro_batch} : listed) {
          job.micro_batch = micro_batch;
          attempt(cluster->name(), {{"strategy", strategy}, {"model", job.model.name}, {"gpus", gpus}},
                  [&] { add(job); });
        }
      }
    }
  }

  const model::JobRequest& request_;
  Purchase& purchase_;
  std::string first_obstacle_;
};

void find_bests(Purchase& purchase, const model::JobRequest& request) {
  std::set<std::tuple<std::string_view, model::Count, std::size_t>> seen;
  for (std::size_t rank = 0; rank < purchase.ranking.size(); ++rank) {
    const RankedJob& ranked = purchase.ranking[rank];
    const model::Job& job = ranked.prediction.job;
    if (!seen.emplace(job.model.name, job.seq_len, ranked.system).second) continue;
    purchase.bests.push_back({rank, what_would_help(ranked, request), scaling_curve(ranked, request)});
  }
}

// Prices in different currencies cannot be ranked, so they are dropped.
void keep_comparable_prices(std::vector<model::ClusterModel>& clusters, std::vector<Finding>& findings) {
  std::set<std::string> currencies;
  for (const model::ClusterModel& cluster : clusters) {
    if (cluster.price && !cluster.price->currency.empty()) currencies.insert(cluster.price->currency);
  }
  if (currencies.size() < 2) return;
  for (model::ClusterModel& cluster : clusters) cluster.price.reset();
  findings.push_back({Code::currencies_differ,
                      Severity::warning,
                      Subject::of_setting("price"),
                      {{"currencies", currencies}}});
}

}  // namespace

std::optional<double> RankedJob::tokens_per_s_per_price() const {
  if (!prediction.times || !cluster->price) return std::nullopt;
  return prediction.times->tokens_per_s / cluster->price->amount;
}

bool too_close_to_call(const RankedJob& one, const RankedJob& other) {
  const model::Prediction& first = one.prediction;
  const model::Prediction& second = other.prediction;
  if (!first.times || !second.times || !first.fits.value_or(true) || !second.fits.value_or(true))
    return false;
  // An error in the compute model moves two systems with the same GPU alike.
  const bool same_gpu = one.cluster->gpu() && one.cluster->spec().gpu.name == other.cluster->spec().gpu.name;
  constexpr double least_uncertainty = 0.02;
  const auto uncertainty = [&](const model::StepTimes& times, Seconds towards_the_other) {
    return std::max(least_uncertainty,
                    (towards_the_other - (same_gpu ? times.compute_margin : Seconds{})) / times.step);
  };
  const bool ahead = first.times->tokens_per_s >= second.times->tokens_per_s;
  const model::StepTimes& faster = ahead ? *first.times : *second.times;
  const model::StepTimes& slower = ahead ? *second.times : *first.times;
  return std::log(faster.tokens_per_s / slower.tokens_per_s) <
         std::hypot(std::log1p(uncertainty(faster, faster.high - faster.trainer_margin - faster.step)),
                    std::log1p(-uncertainty(slower, slower.step - slower.low)));
}

Purchase rank_for_purchase(const model::JobRequest& request, std::vector<model::ClusterModel> clusters) {
  double jobs = 1;
  for (const std::size_t count : {clusters.size(), request.models.size(), request.strategies.size(),
                                  request.gpus.size(), request.seq_lens.size(), request.micro_batches.size()})
    jobs *= static_cast<double>(std::max<std::size_t>(count, 1));
  if (jobs > most_ranked_jobs)
    throw InputError("that is {} jobs; one call ranks up to {}", jobs, most_ranked_jobs);
  Purchase purchase{.findings = request.findings};
  keep_comparable_prices(clusters, purchase.findings);
  Ranker ranker(request, purchase);
  for (std::size_t i = 0; i < clusters.size(); ++i) ranker.add_system(clusters[i], i);
  if (purchase.ranking.empty() && ranker.first_obstacle().empty()) {
    throw InputError(
        "{} offers no strategy with these axes; name one with --strategy to price it all the same",
        request.common.framework);
  }
  if (purchase.ranking.empty()) throw InputError("{}", ranker.first_obstacle());
  std::ranges::stable_sort(purchase.ranking, &model::Prediction::better_than, &RankedJob::prediction);
  find_bests(purchase, request);
  add_purchase_notes(purchase, request, clusters);
  return purchase;
}

}  // namespace busgauge::analysis
