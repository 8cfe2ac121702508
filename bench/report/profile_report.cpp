#include "report/profile_report.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/lists.hpp"
#include "core/text.hpp"
#include "report/quote_table.hpp"

namespace busgauge::report {
namespace {

// Of predict's keys, those that a profile can fill. The others describe a model, its layout and its memory.
constexpr auto keys_of_profiles =
    name_list("system", "gpus", "step_s", "step_s_low", "step_s_high", "compute_s", "grad_sync_s", "gather_s",
              "activation_sync_s", "exposed_grad_sync_s", "exposed_gather_s", "exposed_activation_sync_s",
              "launch_wait_s", "bottleneck", "limited_by", "communication_basis", "compute_basis", "caveat",
              "unvalidated", "price", "price_per_hour", "currency", "tokens_per_s_per_price", "run_s",
              "run_cost", "run_cost_if_bought", "run_kwh");

Json profiled_collectives_json(const model::ProfiledStep& step,
                               const std::vector<model::ProfiledCollective>& kinds) {
  return mapped(kinds, [&](const model::ProfiledCollective& kind) {
    const model::TracedGroup& group = step.trace().groups[kind.group];
    return Json{{"collective", kind.collective},    {"bytes", kind.bytes}, {"group", group.name},
                {"description", group.description}, {"calls", kind.calls}, {"time_s", kind.time}};
  });
}

Json recorded_step_json(const model::ProfiledStep& step) {
  const model::ProfiledTimes played = step.as_recorded();
  const auto& straggler = step.straggler();
  return {{"step_s", step.recorded_length()},
          {"replayed_step_s", played.times.step},
          {"gpus", step.trace().world_size},
          {"gpu", step.trace().gpu},
          {"rank", step.trace().rank},
          {"compute_s", played.times.compute},
          {"grad_sync_s", played.communication.sync()},
          {"gather_s", played.communication.gather},
          {"activation_sync_s", played.communication.activation_sync},
          {"exposed_grad_sync_s", played.times.exposed.sync()},
          {"exposed_gather_s", played.times.exposed.gather},
          {"exposed_activation_sync_s", played.times.exposed.activation_sync},
          {"launch_wait_s", played.times.launch_wait},
          {"unpriced_s", step.unpriced_time()},
          {"straggler", straggler ? Json{{"rank", straggler->rank}, {"wait_s", straggler->wait}} : Json()},
          {"collectives", profiled_collectives_json(step, played.collectives)}};
}

Json profile_json(const model::ProfiledStep& step, const PredictAnswer& answer) {
  Json json = predict_json(answer);
  for (std::size_t rank = 0; rank < answer.purchase.ranking.size(); ++rank) {
    const analysis::RankedJob& ranked = answer.purchase.ranking[rank];
    const analysis::ProfiledWork& work = ranked.profiled.value();
    Json& row = json["predictions"][rank];
    for (const auto& member : row.items()) {
      if (std::ranges::count(keys_of_profiles, member.key()) == 0) member.value() = nullptr;
    }
    row.update({{"tokens_per_step", work.tokens_per_step},
                {"tokens_per_s", work.tokens_per_step ? Json(ranked.speed()) : Json()},
                {"speedup", work.speedup},
                {"collectives", profiled_collectives_json(step, work.collectives)}});
  }
  for (Json& recommendation : json["recommendations"])
    recommendation["model"] = recommendation["seq_len"] = nullptr;
  json["profile"] = recorded_step_json(step);
  return json;
}

std::string recorded_step_text(const model::ProfiledStep& step, const model::ProfiledTimes& recorded) {
  std::string text = fmt::format(
      "The recorded step took {} on {}, with {} of compute.", format_seconds(step.recorded_length()),
      counted(step.trace().world_size, "GPU"), format_seconds(recorded.times.compute));
  const auto add = [&](const char* name, Seconds time, Seconds exposed) {
    if (time <= Seconds{}) return;
    text += fmt::format(" {} took {}, {}.", name, format_seconds(time),
                        exposed > Seconds{} ? "of which " + format_seconds(exposed) + " was exposed"
                                            : "all of it hidden behind compute");
  };
  const model::CommunicationTimes& exposed = recorded.times.exposed;
  add("Gradient sync", recorded.communication.gradient_sync, exposed.gradient_sync);
  add("Activation sync", recorded.communication.activation_sync, exposed.activation_sync);
  add("Gathers", recorded.communication.gather, exposed.gather);
  return text;
}

// The longest first, each beside what the first systems' links should give for as many ranks.
Table profile_collectives(const model::ProfiledStep& step, const model::ProfiledTimes& recorded,
                          const analysis::Purchase& purchase) {
  static constexpr std::size_t most_systems = 3;
  Table table{{{"Collective", Align::left},
               {"Group", Align::left},
               {"Ranks"},
               {"Size"},
               {"Calls"},
               {"Each"},
               {"Bus bandwidth"}}};
  std::vector<const analysis::ProfiledWork*> systems;
  for (const analysis::RankedJob& ranked : purchase.ranking) {
    if (ranked.prediction.job.gpus != step.trace().world_size || systems.size() == most_systems) continue;
    systems.push_back(&ranked.profiled.value());
    append(table.columns, std::vector<Column>{{"On " + ranked.prediction.system}, {"Reached"}});
  }
  std::vector<int> order = first_numbers(recorded.collectives.size());
  std::ranges::stable_sort(order, std::greater(), [&](int kind) {
    return recorded.collectives[kind].time * recorded.collectives[kind].calls;
  });
  for (const int index : order) {
    const model::ProfiledCollective& kind = recorded.collectives[index];
    const model::TracedGroup& group = step.trace().groups[kind.group];
    const Seconds time = std::max(kind.time, Seconds(1e-9));
    std::vector<std::string>& row = table.rows.emplace_back();
    row = {std::string(name_of(kind.collective)),
           fmt::format("{} ({})", group.description, group.name),
           std::to_string(group.ranks.size),
           format_bytes(kind.bytes),
           std::to_string(kind.calls),
           format_seconds(time),
           format_bandwidth(bus_bandwidth(kind.collective, kind.bytes, group.ranks.size, time))};
    for (const analysis::ProfiledWork* const system : systems) {
      const Seconds expected = system->collectives[index].time;
      const bool priced = kind.collective != Collective::sendrecv;
      append(row, std::vector<std::string>{priced ? format_seconds(expected) : "-",
                                           priced ? share_text(expected / time) : "-"});
    }
  }
  return table;
}

void add_profile_notes(Document& document, const model::ProfiledStep& step,
                       const model::ProfiledTimes& recorded, const analysis::Purchase& purchase) {
  if (const auto& straggler = step.straggler()) {
    document.add(Paragraph{fmt::format(
        "Rank {} is the straggler: the others spend {} longer in a step's collectives, waiting for it.",
        straggler->rank, format_seconds(straggler->wait))});
  } else if (step.ranks_traced() == 1) {
    document.add(
        Paragraph{"The recorded times include waiting for other ranks. With every rank's trace that is taken "
                  "out, and a straggler is named."});
  }
  if (step.unpriced_time() > Seconds{}) {
    document.add(Paragraph{fmt::format(
        "Sends, receives and NCCL kernels without annotations keep their recorded {} on every system.",
        format_seconds(step.unpriced_time()))});
  }
  bool scaled = false;
  bool launch_bound = bottleneck_of(recorded.times) == Bottleneck::launches;
  for (const analysis::RankedJob& ranked : purchase.ranking) {
    scaled = scaled || !ranked.prediction.job.compute;
    launch_bound = launch_bound || bottleneck_of(ranked.prediction.times.value()) == Bottleneck::launches;
  }
  if (launch_bound) {
    document.add(Paragraph{
        "The profiler slows the CPU, so a step that waits for kernel launches may be shorter without it."});
  }
  if (scaled) {
    document.add(Paragraph{fmt::format(
        "Modelled kernels are scaled from the {} by datasheet rates: GEMMs and attention by the bf16 rate, "
        "and the rest by memory bandwidth. Whether the job fits in memory is not checked.",
        step.trace().gpu)});
  }
}

Document profile_document(const model::ProfiledStep& step, const PredictAnswer& answer) {
  static constexpr std::size_t most_collectives = 16;
  const analysis::Purchase& purchase = answer.purchase;
  const model::ProfiledTimes recorded = step.as_recorded();
  const std::string summary = recorded_step_text(step, recorded);
  const bool ranks = !purchase.ranking.empty();
  Document document{"Training step, from a profile",
                    ranks ? predict_verdict(answer) : Verdict{Tone::neutral, summary}};
  if (ranks) {
    std::vector<QuoteRow> rows = quote_rows(answer);
    for (std::size_t rank = 0; rank < rows.size(); ++rank)
      rows[rank].layout = "as recorded, " + counted(purchase.ranking[rank].prediction.job.gpus, "GPU");
    add_quote_table(document, rows, purchase.terms);
  }
  add_finding_list(document, purchase.findings);
  document.add(Heading{"The recorded step"});
  if (ranks) document.add(Paragraph{summary});
  add_trimmed_table(document, profile_collectives(step, recorded, purchase), most_collectives);
  add_profile_notes(document, step, recorded, purchase);
  return document;
}

}  // namespace

Report profile_report(const model::ProfiledStep& step, const PredictAnswer& answer) {
  return {.document = [&] { return profile_document(step, answer); },
          .json = [&] { return profile_json(step, answer); },
          .rows = "predictions",
          .row_labels = {"system", "gpus"}};
}

}  // namespace busgauge::report
