#include "analysis/ranking/purchase.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "core/lists.hpp"

namespace busgauge::analysis {
namespace {

constexpr double most_ranked_jobs = 4096;

// Returns the first reason for which a job was left out.
std::string add_jobs_of_systems(Purchase& purchase, const model::JobRequest& request,
                                const std::vector<model::ClusterModel>& clusters) {
  std::string obstacle;
  for (std::size_t system = 0; system < clusters.size(); ++system) {
    SystemJobs found = jobs_on(clusters[system], request);
    if (obstacle.empty()) obstacle = found.first_obstacle;
    for (Finding& finding : found.left_out) note_once(purchase.findings, std::move(finding));
    if (found.jobs.empty()) {
      note_once(purchase.findings,
                {Code::system_not_ranked, Severity::warning, Subject::of_system(clusters[system].name())});
    }
    note_kind_of_system(purchase.findings, clusters[system]);
    for (RankedJob& ranked : found.jobs) {
      ranked.system = system;
      purchase.ranking.push_back(std::move(ranked));
    }
  }
  return obstacle;
}

void find_bests(Purchase& purchase, const model::JobRequest& request, const ReadJob& read_job) {
  const std::vector<RankedJob>& ranking = purchase.ranking;
  std::vector<int> order = first_numbers(ranking.size());
  std::ranges::stable_sort(order,
                           [&](int one, int other) { return ranking[one].preferred_to(ranking[other]); });
  const std::vector<model::Job> questions = request.questions();
  purchase.comparisons.resize(questions.size());
  std::set<std::pair<std::size_t, std::size_t>> systems_seen;
  std::set<std::tuple<std::size_t, std::size_t, int>> offers_seen;
  for (const std::size_t rank : order) {
    const RankedJob& ranked = ranking[rank];
    const model::Job& job = ranked.prediction.job;
    const auto is_asked = [&](const model::Job& asked) { return model::same_question(asked, job); };
    const auto question =
        static_cast<std::size_t>(std::ranges::find_if(questions, is_asked) - questions.begin());
    if (offers_seen.emplace(question, ranked.system, job.gpus).second)
      purchase.comparisons[question].offers.push_back({rank});
    if (systems_seen.emplace(question, ranked.system).second)
      purchase.bests.push_back(
          {rank, what_would_help(ranked, request, read_job), scaling_curve(ranked, request)});
  }
  std::erase_if(purchase.comparisons,
                [](const QuoteComparison& comparison) { return comparison.offers.empty(); });
}

}  // namespace

double unshared_uncertainty(const RankedJob& ahead, const RankedJob& behind) {
  // An error in the compute model moves two systems with the same GPU alike.
  const bool same_gpu =
      ahead.cluster->gpu() && ahead.cluster->spec().gpu.name == behind.cluster->spec().gpu.name;
  constexpr double least_uncertainty = 0.02;
  const auto uncertainty = [&](const model::StepTimes& times, Seconds towards_the_other) {
    return std::max(least_uncertainty,
                    (towards_the_other - (same_gpu ? times.compute_margin : Seconds{})) / times.step);
  };
  const model::StepTimes& first = ahead.prediction.times.value();
  const model::StepTimes& second = behind.prediction.times.value();
  return std::exp(std::hypot(std::log1p(uncertainty(first, first.high - first.trainer_margin - first.step)),
                             std::log1p(-uncertainty(second, second.step - second.low))));
}

bool too_close_to_call(const RankedJob& one, const RankedJob& other) {
  if (one.speed() == 0 || other.speed() == 0) return false;
  const bool leads = one.speed() >= other.speed();
  const RankedJob& faster = leads ? one : other;
  const RankedJob& slower = leads ? other : one;
  return faster.speed() / slower.speed() < unshared_uncertainty(faster, slower);
}

void require_few_jobs(const model::JobRequest& request, std::size_t systems, double trials) {
  double jobs = trials;
  for (const std::size_t count : {systems, request.models.size(), request.strategies.size(),
                                  request.gpus.size(), request.seq_lens.size(), request.micro_batches.size()})
    jobs *= static_cast<double>(std::max<std::size_t>(count, 1));
  if (jobs > most_ranked_jobs)
    throw InputError("that is {} jobs; one call ranks up to {}", jobs, most_ranked_jobs);
}

void note_kind_of_system(std::vector<Finding>& findings, const model::ClusterModel& cluster) {
  if (cluster.kind == RunKind::gpu_interconnect) return;
  const Code code =
      cluster.kind == RunKind::host_memory ? Code::host_memory_figures : Code::shared_gpu_figures;
  note_once(findings, {code, Severity::warning, Subject::of_system(cluster.name())});
}

Purchase rank_for_purchase(const model::JobRequest& request, std::vector<model::ClusterModel> clusters,
                           const Terms& terms, const ReadJob& read_job) {
  require_few_jobs(request, clusters.size());
  Purchase purchase{.findings = request.findings, .terms = terms};
  settle_prices(clusters, purchase.terms, purchase.findings);
  const std::string obstacle = add_jobs_of_systems(purchase, request, clusters);
  if (purchase.ranking.empty() && obstacle.empty()) {
    throw InputError(
        "{} offers no strategy with these axes; name one with --strategy to price it all the same",
        request.common.framework);
  }
  if (purchase.ranking.empty()) throw InputError("{}", obstacle);
  std::ranges::stable_sort(purchase.ranking, &model::Prediction::better_than, &RankedJob::prediction);
  find_bests(purchase, request, read_job);
  const auto reprice = [&](const model::ClusterModel& changed, const model::Job& job, bool same_layout) {
    return best_job_on(changed, same_layout ? pinned_to(job, request) : narrowed_to(job, request));
  };
  for (QuoteComparison& comparison : purchase.comparisons) recommend(comparison, purchase, reprice);
  add_purchase_notes(purchase, request, clusters);
  return purchase;
}

}  // namespace busgauge::analysis
