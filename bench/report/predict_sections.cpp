#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <vector>

#include "cluster/healthy_topology.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "report/predict_report.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::report {
namespace {

// The jobs of one model, best first.
using ModelRanking = std::vector<const analysis::RankedJob*>;

// Only those that the job does not use yet.
std::vector<std::string_view> memory_remedies(const model::Job& job) {
  std::vector<std::string_view> remedies;
  if (job.data_ranks() > 1 && !job.shards_weights()) remedies.emplace_back("--strategy fsdp2");
  if (model::keeps_whole_gradients(job) && job.pipeline == 1 && job.lora.rank == 0)
    remedies.emplace_back("--sync-each-batch on");
  if (job.recompute == model::Recompute::off) remedies.emplace_back("--checkpointing");
  if (job.micro_batch > 1) remedies.emplace_back("--micro-batch 1");
  if (job.lora.rank == 0 && job.optimizer == model::Optimizer::adamw)
    remedies.emplace_back("--optimizer adamw-8bit");
  if (job.lora.frozen_bits != 4) remedies.emplace_back(job.lora.rank == 0 ? "--lora-rank 16" : "--qlora");
  remedies.emplace_back("a shorter --seq-len");
  return remedies;
}

// Empty if the request has only one model and one sequence length.
std::string question_text(const model::Job& job, const model::JobRequest& request) {
  if (request.seq_lens.size() > 1) return fmt::format("{} at {} tokens", job.model.name, job.seq_len);
  return request.models.size() > 1 ? job.model.name : "";
}

Verdict verdict_without_a_fit(const ModelRanking& jobs, const model::JobRequest& request) {
  const analysis::RankedJob& closest = **std::ranges::min_element(
      jobs, {}, [](const analysis::RankedJob* job) { return job->prediction.filled; });
  const model::Prediction& prediction = closest.prediction;
  const std::string question = question_text(prediction.job, request);
  const std::string opening = fmt::format(
      "{} does not fit. At best ({}, {} on {})", question.empty() ? "The job" : question, prediction.system,
      layout_text(prediction.job, request), counted(prediction.job.gpus, "GPU"));
  if (prediction.filled <= 1) {
    return {Tone::bad,
            fmt::format("{} each node needs {} of host memory, and has {}. Offload less, or add memory.",
                        opening, gigabytes_text(prediction.host_bytes),
                        gigabytes_text(closest.cluster->host_memory.value_or(0)))};
  }
  const double needed = model::needed_memory(prediction.memory);
  return {Tone::bad,
          fmt::format("{} each GPU needs {}, with the runtime's share, and has {}. Try {} or more GPUs.",
                      opening, gigabytes_text(needed), gigabytes_text(needed / prediction.filled),
                      fmt::join(memory_remedies(prediction.job), ", "))};
}

Verdict verdict_on_model(const ModelRanking& jobs, const model::JobRequest& request) {
  const model::Prediction& best = jobs.front()->prediction;
  if (best.fits == false) return verdict_without_a_fit(jobs, request);
  const std::string label = job_label(best, request);
  if (!best.times) {
    return {Tone::neutral, fmt::format("{}{}: {} of collectives a step.",
                                       jobs.size() > 1 ? "Least communication for each token: " : "", label,
                                       format_seconds(best.communication.total()))};
  }
  const std::string fastest = fmt::format(
      "{}{}: {} tokens/s, {} a step.{}", jobs.size() > 1 ? "Fastest: " : "", label,
      format_figure(best.times->tokens_per_s), format_seconds(best.times->step),
      best.unvalidated.empty() ? "" : fmt::format(" Unvalidated: {}.", fmt::join(best.unvalidated, ", ")));
  const auto rival = std::ranges::find_if(
      jobs, [&](const analysis::RankedJob* job) { return job->system != jobs.front()->system; });
  if (rival == jobs.end()) return {Tone::good, fastest};
  const model::Prediction& next = (*rival)->prediction;
  if (next.fits == false) return {Tone::good, fastest + " The job fits no other system."};
  if (!next.times) return {Tone::good, fastest};
  if (analysis::too_close_to_call(*jobs.front(), **rival)) {
    return {Tone::doubtful, fmt::format("{} Too close to call against {}.", fastest, next.system)};
  }
  return {Tone::good,
          fmt::format("{} That is {} times {}.", fastest,
                      format_figure(best.times->tokens_per_s / next.times->tokens_per_s), next.system)};
}

}  // namespace

// A smaller model is always faster, so each has its own sentences.
Verdict predict_verdict(const PredictAnswer& answer) {
  Verdict all;
  for (const model::Job& question : answer.request.questions()) {
    ModelRanking jobs;
    for (const analysis::RankedJob& ranked : answer.purchase.ranking) {
      if (model::same_question(ranked.prediction.job, question)) jobs.push_back(&ranked);
    }
    if (jobs.empty()) continue;
    const Verdict one = verdict_on_model(jobs, answer.request);
    all.tone = std::max(all.tone, one.tone);
    all.text += (all.text.empty() ? "" : " ") + one.text;
  }
  return all;
}

std::string layout_text(const model::Job& job, const model::JobRequest& request) {
  std::vector<std::string> parts;
  if (job.shard_size) {
    parts.push_back(fmt::format("hsdp {}x{}", job.data_ranks() / job.shards(), job.shards()));
  } else if (job.data_ranks() > 1 || job.tensor * job.pipeline == 1 || job.strategy != model::Strategy::ddp) {
    parts.emplace_back(name_of(job.strategy));
  }
  for (const auto& [name, size] :
       {std::pair{"tp", job.tensor}, {"cp", job.context}, {"ep", job.expert}, {"pp", job.pipeline}}) {
    if (size > 1) parts.push_back(fmt::format("{} {}", name, size));
  }
  if (job.virtual_stages > 1) parts.back() += fmt::format("x{}", job.virtual_stages);
  const model::Searched searched = request.searched.value_or(model::Searched{});
  if ((searched.micro_batch && job.micro_batch > 1) || request.micro_batches.size() > 1)
    parts.push_back(fmt::format("micro-batch {}", job.micro_batch));
  if (searched.recompute && job.recompute != model::Recompute::off)
    parts.push_back(fmt::format("recompute {}", job.recompute));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string job_place(const model::Prediction& prediction, const model::JobRequest& request) {
  const std::string question = question_text(prediction.job, request);
  return question.empty() ? prediction.system : fmt::format("{}, {}", prediction.system, question);
}

std::string job_label(const model::Prediction& prediction, const model::JobRequest& request) {
  return fmt::format("{}, {} on {}", job_place(prediction, request), layout_text(prediction.job, request),
                     counted(prediction.job.gpus, "GPU"));
}

std::string gigabytes_text(double bytes) { return format_figure(bytes / 1e9) + " GB"; }

Table job_settings_table(const std::vector<model::Setting>& settings) {
  Table table{{{"Setting", Align::left}, {"Value", Align::left}, {"From", Align::left}}};
  for (const model::Setting& setting : settings)
    table.rows.push_back(
        {setting.name, setting.value, setting.origin + (setting.applies ? "" : " (no effect on this job)")});
  return table;
}

void add_predict_inputs(Document& document, const PredictAnswer& answer) {
  document.add(Heading{"The job"});
  document.add(job_settings_table(answer.request.settings));
  Facts facts;
  std::set<std::string_view> models;
  for (const analysis::RankedJob& ranked : answer.purchase.ranking) {
    const model::Prediction& prediction = ranked.prediction;
    if (!models.insert(prediction.job.model.name).second) continue;
    facts.rows.emplace_back(
        prediction.job.model.name,
        fmt::format("{} parameters, {} trained", prediction.parameters, prediction.trainable_parameters));
  }
  for (const model::ClusterModel& cluster : answer.clusters) {
    facts.rows.emplace_back(cluster.name(), cluster.modelled
                                                ? message_of(cluster::hardware_of(cluster.topology))
                                                : fmt::format("measurements of {} ranks", cluster.gpus()));
    for (const std::string& assumption : messages_of(cluster.topology.assumptions))
      facts.rows.emplace_back("  assumed", assumption);
  }
  document.add(std::move(facts));
}

void require_listable(const analysis::Purchase& purchase) {
  constexpr double most_traced_collectives = 2e6;
  double collectives = 0;
  for (const analysis::RankedJob& ranked : purchase.ranking) {
    for (const model::Stage& stage : ranked.prediction.schedule.stages) {
      const auto sent = std::ranges::count_if(stage.tasks, &model::Task::is_collective);
      collectives += static_cast<double>(sent) * stage.repeats;
    }
  }
  if (collectives <= most_traced_collectives) return;
  throw InputError(
      "--trace would list {} collectives, and its limit is {}; choose one strategy or less accumulation",
      collectives, most_traced_collectives);
}

Table trace_table(const model::Schedule& schedule) {
  Table table{
      {{"Collective", Align::left}, {"Bytes"}, {"Ranks"}, {"Group", Align::left}, {"For", Align::left}}};
  for_each_collective(schedule, [&](const model::Task& task, const model::Stream& stream) {
    table.rows.push_back({std::string(name_of(task.collective)), std::to_string(task.bytes),
                          std::to_string(stream.ranks.size), std::string(name_of(stream.group)),
                          std::string(name_of(task.purpose))});
  });
  return table;
}

}  // namespace busgauge::report
