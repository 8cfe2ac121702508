#include "analysis/ranking/profile_ranking.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "core/error.hpp"

namespace busgauge::analysis {
namespace {

RankedJob profiled_job_on(const model::ProfiledStep& step, const model::ClusterModel& given, int gpus,
                          std::optional<double> step_tokens) {
  const auto cluster =
      std::make_shared<const model::ClusterModel>(gpus <= given.gpus() ? given : grown_to(gpus, given));
  model::ProfilePrediction replayed = step.predict(*cluster, gpus);
  const double growth = 1.0 * gpus / step.trace().world_size;
  ProfiledWork work{.speedup = step.recorded_length() / replayed.times.step * growth,
                    .collectives = std::move(replayed.collectives)};
  if (step_tokens) {
    work.tokens_per_step = *step_tokens * growth;
    replayed.times.tokens_per_s = *step_tokens * growth / replayed.times.step.count();
  }
  model::Prediction prediction;
  prediction.job.gpus = gpus;
  if (replayed.compute_basis == Basis::measured) prediction.job.compute.emplace();
  prediction.system = cluster->name();
  prediction.communication = replayed.communication;
  prediction.basis = replayed.basis;
  prediction.limited_by = replayed.limited_by;
  prediction.times = replayed.times;
  return {.prediction = std::move(prediction), .cluster = cluster, .profiled = std::move(work)};
}

void compare_profiled_jobs(Purchase& purchase, const model::ProfiledStep& step,
                           const ProfileRequest& request) {
  std::ranges::stable_sort(purchase.ranking, std::greater(), &RankedJob::speed);
  QuoteComparison& comparison = purchase.comparisons.emplace_back();
  for (std::size_t rank = 0; rank < purchase.ranking.size(); ++rank) comparison.offers.push_back({rank});
  recommend(comparison, purchase,
            [&](const model::ClusterModel& changed, const model::Job& job, bool) -> std::optional<RankedJob> {
              try {
                return profiled_job_on(step, changed, job.gpus, request.step_tokens);
              } catch (const InputError&) {
                return std::nullopt;
              }
            });
}

}  // namespace

Purchase rank_profile(const model::ProfiledStep& step, std::vector<model::ClusterModel> clusters,
                      const ProfileRequest& request) {
  Purchase purchase{.terms = request.terms};
  if (clusters.empty()) return purchase;
  settle_prices(clusters, purchase.terms, purchase.findings);
  std::string obstacle;
  for (std::size_t system = 0; system < clusters.size(); ++system) {
    const model::ClusterModel& cluster = clusters[system];
    note_kind_of_system(purchase.findings, cluster);
    for (const int gpus : request.gpus.empty() ? std::vector{step.trace().world_size} : request.gpus) {
      try {
        RankedJob& ranked =
            purchase.ranking.emplace_back(profiled_job_on(step, cluster, gpus, request.step_tokens));
        ranked.system = system;
        if (cluster.gpu()) note_cluster(purchase.findings, ranked, cluster);
      } catch (const InputError& error) {
        obstacle = fmt::format("the job cannot be priced on {}: {}", cluster.name(), error.what());
        purchase.findings.push_back({Code::job_left_out,
                                     Severity::note,
                                     Subject::of_system(cluster.name()),
                                     {{"gpus", gpus}, {"reason", ForeignText{error.what()}}}});
      }
    }
  }
  if (purchase.ranking.empty()) throw InputError("{}", obstacle);
  compare_profiled_jobs(purchase, step, request);
  return purchase;
}

}  // namespace busgauge::analysis
