#include "analysis/ranking/purchase.hpp"
#include "cluster/healthy_topology.hpp"
#include "model/training/conventions.hpp"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

namespace busgauge::analysis {
namespace {

constexpr double launch_share_worth_saying = 0.1;

void note_layout(std::vector<Finding>& findings, const RankedJob& best) {
  const model::Prediction& prediction = best.prediction;
  const model::Job& job = prediction.job;
  const Subject model = Subject::of_part(job.model.name);
  const Subject system = Subject::of_system(prediction.system);
  const auto layers = static_cast<int>(job.model.layers.size());
  if (const int chunks = job.pipeline * job.virtual_stages; layers % chunks != 0)
    note_once(findings,
              {Code::pipeline_uneven, Severity::note, model, {{"layers", layers}, {"stages", chunks}}});
  if (const int tensor = job.tensor_ranks();
      model::divides_vocabulary(job) && job.model.vocabulary % tensor != 0)
    note_once(findings, {Code::vocabulary_padded, Severity::note, model, {{"tp", tensor}}});
  if (job.expert > 1) note_once(findings, {Code::routing_assumed_even, Severity::note, model});
  if (model::keeps_whole_gradients(job) && job.pipeline == 1 && job.lora.rank == 0 && !job.sync_each_batch)
    note_once(findings, {Code::gradients_kept_whole, Severity::note, model});
  if (prediction.host_bytes == 0) return;
  const Field needed{"needed_gb", prediction.host_bytes / 1e9};
  if (const std::optional<double>& memory = best.cluster->host_memory; !memory) {
    note_once(findings, {Code::host_memory_unknown, Severity::note, system, {needed}});
  } else if (prediction.host_bytes > *memory) {
    note_once(findings,
              {Code::host_memory_exceeded, Severity::warning, system, {needed, {"host_gb", *memory / 1e9}}});
  }
}

// Once for each system, over all its jobs.
void note_unvalidated(Purchase& purchase, const std::vector<model::ClusterModel>& clusters) {
  std::vector<std::set<model::Unvalidated>> parts(clusters.size());
  for (const RankedJob& ranked : purchase.ranking)
    parts[ranked.system].insert(ranked.prediction.unvalidated.begin(), ranked.prediction.unvalidated.end());
  for (std::size_t system = 0; system < clusters.size(); ++system) {
    if (parts[system].empty()) continue;
    purchase.findings.push_back({Code::prediction_unvalidated,
                                 Severity::note,
                                 Subject::of_system(clusters[system].name()),
                                 {{"parts", parts[system]}}});
  }
}

void note_best_job(std::vector<Finding>& findings, const RankedJob& best) {
  note_layout(findings, best);
  const model::Prediction& prediction = best.prediction;
  const std::string& model = prediction.job.model.name;
  const Subject system = Subject::of_system(prediction.system);
  if (const double filled = prediction.filled; filled > tight_fit_share && filled <= 1) {
    note_once(findings,
              {Code::tight_fit, Severity::warning, system, {{"model", model}, {"filled", Share{filled}}}});
  }
  if (!prediction.times || prediction.fits == false) return;
  if (const double share = prediction.times->launch_wait / prediction.times->step;
      share >= launch_share_worth_saying) {
    note_once(findings,
              {Code::launch_bound,
               Severity::note,
               system,
               {{"model", model}, {"waiting", Share{share}}, {"compute_modelled", !prediction.job.compute}}});
  }
}

// Each system against the next one down with the same model.
void note_close_calls(Purchase& purchase) {
  for (auto best = purchase.bests.begin(); best != purchase.bests.end(); ++best) {
    const RankedJob& one = purchase.ranking[best->rank];
    const auto next = std::find_if(best + 1, purchase.bests.end(), [&](const SystemBest& other) {
      return model::same_question(purchase.ranking[other.rank].prediction.job, one.prediction.job);
    });
    if (next == purchase.bests.end() || !too_close_to_call(one, purchase.ranking[next->rank])) continue;
    purchase.findings.push_back({Code::too_close_to_call,
                                 Severity::note,
                                 Subject::of_system(one.cluster->name()),
                                 {{"other", ForeignText{purchase.ranking[next->rank].cluster->name()}},
                                  {"model", one.prediction.job.model.name}}});
  }
}

void note_model(std::vector<Finding>& findings, const model::Job& job) {
  const model::ModelShape& model = job.model;
  const Subject subject = Subject::of_part(model.name);
  for (const auto& [code, evidence] : model.assumptions)
    note_once(findings, {code, Severity::note, subject, evidence});
  if (model.family == model::Family::gpt2 && job.seq_len > model.positions) {
    note_once(findings,
              {Code::sequence_too_long, Severity::warning, subject, {{"positions", model.positions}}});
  }
  if (job.lora.frozen_bits == 4 && model.experts.count > 0 && job.lora.quantized_experts &&
      !model::uses_accelerate(job)) {
    note_once(findings, {Code::experts_in_4_bits, Severity::warning, subject});
  }
}

}  // namespace

void note_cluster(std::vector<Finding>& findings, const RankedJob& ranked,
                  const model::ClusterModel& as_given) {
  const model::ClusterModel& cluster = *ranked.cluster;
  const Subject system = Subject::of_system(cluster.name());
  if (cluster.nodes() > as_given.nodes()) {
    note_once(findings,
              {Code::job_needs_more_nodes,
               Severity::warning,
               system,
               {{"gpus", as_given.gpus()},
                {"hardware", cluster.modelled ? cluster::hardware_of(cluster.topology) : Value()}}});
  }
  if (cluster.gpu()) return;
  note_once(findings, {Code::gpu_unknown, Severity::note, system, {{"untimed", !ranked.prediction.times}}});
}

void add_purchase_notes(Purchase& purchase, const model::JobRequest& request,
                        const std::vector<model::ClusterModel>& clusters) {
  std::vector<Finding>& findings = purchase.findings;
  for (const SystemBest& best : purchase.bests) note_best_job(findings, purchase.ranking[best.rank]);
  if (purchase.limits.empty()) note_close_calls(purchase);
  note_unvalidated(purchase, clusters);
  for (const model::Job& job : request.questions()) note_model(findings, job);
  if (request.common.param_type == DataType::fp32 && !request.common.compute) {
    findings.push_back({Code::fp32_priced_as_bf16, Severity::note, Subject::of_setting("param-dtype")});
  }
  const auto adapter_type = [](const RankedJob& ranked) {
    return model::trained_type(ranked.prediction.job);
  };
  if (std::ranges::adjacent_find(purchase.ranking, std::not_equal_to(), adapter_type) !=
      purchase.ranking.end()) {
    findings.push_back({Code::adapter_types_differ, Severity::note, Subject::of_setting("lora-rank")});
  }
  // Of each system, the job on most nodes.
  std::vector<const RankedJob*> largest(clusters.size());
  for (const RankedJob& ranked : purchase.ranking) {
    const RankedJob*& known = largest[ranked.system];
    if (known == nullptr || ranked.cluster->nodes() > known->cluster->nodes()) known = &ranked;
  }
  for (const RankedJob* ranked : largest) {
    if (ranked != nullptr) note_cluster(findings, *ranked, clusters[ranked->system]);
  }
}

}  // namespace busgauge::analysis
