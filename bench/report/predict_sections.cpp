#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <vector>

#include "cluster/healthy_topology.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "report/predict_report.hpp"
#include "report/quote_table.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::report {

std::string question_text(const model::Job& job, const model::JobRequest& request) {
  if (request.seq_lens.size() > 1) return fmt::format("{} at {} tokens", job.model.name, job.seq_len);
  return request.models.size() > 1 ? job.model.name : "";
}

std::string job_text(const model::Job& job) {
  std::string text = job.lora.rank == 0 ? "full training" : (job.lora.frozen_bits == 4 ? "QLoRA" : "LoRA");
  if (!job.model.name.empty()) text += (job.lora.rank == 0 ? " of " : " on ") + job.model.name;
  if (job.seq_len > 0)
    text += fmt::format(" at {} tokens of context", grouped_text(static_cast<double>(job.seq_len)));
  return text;
}

std::string advice_text(const analysis::WhatIf& what_if) {
  const std::string change = message_of(what_if.change);
  return what_if.side_effects.empty()
             ? change
             : fmt::format("{} ({})", change, fmt::join(messages_of(what_if.side_effects), "; "));
}

Table advice_table(std::span<const AdviceRow> rows, const model::JobRequest& request) {
  Table table{{{"Quote", Align::left},
               {"What would help (modelled)", Align::left, true},
               {"Cost", Align::left},
               {"Effect", Align::left, true}}};
  for (const auto& [prediction, what_if] : rows) {
    std::string effect = fmt::format("fits; {} tokens/s", rounded_text(what_if->tokens_per_s));
    if (what_if->filled > analysis::tight_fit_share) effect.insert(0, "just ");
    if (const auto& gain =
            what_if->speedup_after_settings ? what_if->speedup_after_settings : what_if->speedup)
      effect = *gain < 2 ? share_text(*gain - 1) + " faster" : fmt::format("{:.1f} times as fast", *gain);
    if (what_if->speedup_after_settings) effect += ", after the free fix";
    if (what_if->unvalidated) effect += " (unvalidated)";
    table.rows.push_back({job_place(*prediction, request), advice_text(*what_if),
                          what_if->kind == analysis::ChangeKind::hardware ? "hardware" : "free", effect});
  }
  return table;
}

std::string mesh_text(const model::Job& job) {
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
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string layout_text(const model::Job& job, const model::JobRequest& request) {
  std::vector<std::string> parts{mesh_text(job)};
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
