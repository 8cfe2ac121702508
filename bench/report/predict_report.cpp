// The first screen of predict's report.

#include "report/predict_report.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "model/training/conventions.hpp"
#include "report/quote_table.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::report {
namespace {

std::string memory_lacking(const analysis::RankedJob& ranked) {
  const model::Prediction& prediction = ranked.prediction;
  if (prediction.fits != false) return "";
  if (prediction.filled <= 1) return "host memory: needs " + gigabytes_text(prediction.host_bytes);
  return "memory: needs " + gigabytes_text(model::needed_memory(prediction.memory));
}

// The others repeat the table, or explain layouts that are not in it.
bool belongs_on_first_screen(const Finding& finding, const PredictAnswer& answer) {
  if (finding.code == Code::job_left_out) {
    const Finding unranked{Code::system_not_ranked, Severity::warning, finding.subject};
    const bool of_one_strategy = std::ranges::count(finding.evidence, "strategy", &Field::name) > 0;
    return !answer.request.searched || !of_one_strategy || answer.goal ||
           std::ranges::count(answer.purchase.findings, unranked) > 0;
  }
  const std::set details{Code::launch_bound,    Code::too_close_to_call, Code::prediction_unvalidated,
                         Code::pipeline_uneven, Code::vocabulary_padded, Code::adapter_types_differ};
  return !details.contains(finding.code);
}

// For each quote, the best change of each kind. Beside the leading job, only what makes another fit.
void add_chief_advice(Document& document, const PredictAnswer& answer) {
  constexpr std::size_t most_rows = 5;
  constexpr double worth_a_purchase = 1.05;
  const analysis::Purchase& purchase = answer.purchase;
  const analysis::QuoteComparison& leading = leading_comparison(purchase);
  const std::size_t chosen = leading.offers[leading.choice.pick.value_or(0)].rank;
  std::vector<std::pair<int, AdviceRow>> rows;
  for (const analysis::SystemBest& best : purchase.bests) {
    const model::Prediction& prediction = purchase.ranking[best.rank].prediction;
    const auto offer = std::ranges::find(leading.offers, best.rank, &analysis::Offer::rank);
    if (prediction.fits != false && (offer == leading.offers.end() || offer->over_budget)) continue;
    std::set<analysis::ChangeKind> kinds;
    for (const analysis::WhatIf& what_if : best.what_ifs) {
      if (what_if.speedup_after_settings.value_or(worth_a_purchase) < worth_a_purchase) continue;
      if (!kinds.insert(what_if.kind).second) continue;
      const int urgency =
          best.rank == chosen ? 0 : 2 * static_cast<int>(kinds.size()) - (prediction.fits == false ? 1 : 0);
      rows.emplace_back(urgency, AdviceRow{&prediction, &what_if});
    }
  }
  std::ranges::stable_sort(rows, {}, &std::pair<int, AdviceRow>::first);
  std::vector<AdviceRow> shown;
  for (std::size_t i = 0; i < std::min(rows.size(), most_rows); ++i) shown.push_back(rows[i].second);
  std::ranges::stable_sort(shown, {}, [&](const AdviceRow& row) {
    return std::pair(row.prediction != &purchase.ranking[chosen].prediction, row.prediction);
  });
  if (!shown.empty()) document.add(advice_table(shown, answer.request));
}

// Figures of a quote that were doubted or cut back, as opposed to those that it left out.
void add_doubted_figures(Document& document, const PredictAnswer& answer) {
  Facts facts;
  for (const model::ClusterModel& cluster : answer.clusters) {
    for (const Statement& assumption : cluster.topology.assumptions) {
      if (assumption.code != Code::assumed_value)
        facts.rows.emplace_back(cluster.name(), "assumed " + message_of(assumption));
    }
  }
  if (!facts.rows.empty()) document.add(std::move(facts));
}

void add_framework_settings(Document& document, const PredictAnswer& answer) {
  const analysis::QuoteComparison& leading = leading_comparison(answer.purchase);
  const model::Prediction& best =
      answer.purchase.ranking[leading.offers[leading.choice.pick.value_or(0)].rank].prediction;
  if (best.fits == false || !model::framework_offers(best.job)) return;
  document.add(
      Heading{fmt::format("Settings for {}: {}", best.job.framework, job_label(best, answer.request))});
  document.add(Verbatim{framework_settings(best.job)});
}

Document predict_document(const PredictAnswer& answer) {
  const analysis::Purchase& purchase = answer.purchase;
  Document document{answer.goal ? "Limits, predicted" : "Training step, predicted",
                    answer.goal ? limits_verdict(answer) : predict_verdict(answer)};
  std::vector<Finding> first;
  std::vector<Finding> later;
  for (const Finding& finding : purchase.findings)
    (belongs_on_first_screen(finding, answer) ? first : later).push_back(finding);
  std::ranges::stable_sort(first, {}, &Finding::severity);
  if (answer.goal) {
    add_limits(document, answer);
    if (!first.empty()) document.add(FindingList{worded(first)});
  } else {
    add_quote_table(document, quote_rows(answer), purchase.terms, first);
    add_chief_advice(document, answer);
    if (answer.details || (answer.request.searched && purchase.comparisons.size() == 1))
      add_framework_settings(document, answer);
  }
  if (answer.details) {
    add_predict_details(document, answer, later);
    return document;
  }
  // Whoever lists strategies wants to see each.
  const model::JobRequest& request = answer.request;
  if (!answer.goal &&
      ((!request.searched && request.strategies.size() > 1) || request.micro_batches.size() > 1))
    add_all_layouts(document, answer);
  add_doubted_figures(document, answer);
  document.add(
      Paragraph{"Add --details for every layout, all advice, the job's settings and what was assumed about "
                "the hardware."});
  return document;
}

}  // namespace

std::vector<QuoteRow> quote_rows(const PredictAnswer& answer) {
  const analysis::Purchase& purchase = answer.purchase;
  const bool has_room = purchase.comparisons.size() == 1 && purchase.comparisons.front().offers.size() <= 2;
  std::vector<QuoteRow> rows;
  for (const analysis::QuoteComparison& comparison : purchase.comparisons) {
    for (const analysis::Offer& offer : comparison.offers) {
      const analysis::RankedJob& ranked = purchase.ranking[offer.rank];
      const model::Prediction& prediction = ranked.prediction;
      const model::Job& job = prediction.job;
      const bool on_all = answer.request.gpus.size() < 2 && job.gpus == answer.clusters[ranked.system].gpus();
      rows.push_back(
          {.job = question_text(job, answer.request),
           .name = prediction.system,
           .layout = (on_all ? "" : counted(job.gpus, "GPU") + ", ") +
                     (has_room || ranked.profiled ? layout_text(job, answer.request) : mesh_text(job)),
           .cluster = ranked.cluster.get(),
           .times = prediction.times,
           .communication = prediction.communication,
           .link = prediction.limited_by,
           .basis = prediction.basis,
           .compute_basis = job.compute ? Basis::measured : Basis::modelled,
           .unvalidated = prediction.unvalidated,
           .lacks = memory_lacking(ranked),
           .run = ranked.run_length(purchase.terms.tokens),
           .break_even_hours = offer.break_even_hours,
           .late = offer.late,
           .over_budget = offer.over_budget});
    }
  }
  return rows;
}

Report predict_report(const PredictAnswer& answer) {
  if (answer.trace) require_listable(answer.purchase);
  Report report{.document = [&answer] { return predict_document(answer); },
                .json = [&answer] { return predict_json(answer); },
                .rows = "predictions",
                .row_labels = {"system", "model", "strategy", "gpus", "tp", "cp", "ep", "pp", "seq_len",
                               "micro_batch"}};
  if (answer.goal) {
    report.rows = "limits";
    report.row_labels = {"system", "solved_for", "model", "seq_len", "gpus", "flags"};
  }
  return report;
}

}  // namespace busgauge::report
