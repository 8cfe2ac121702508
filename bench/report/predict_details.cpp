// What follows the first screen of predict's report.

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "report/predict_report.hpp"
#include "report/quote_table.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::report {
namespace {

constexpr double price_unit = 1000;
constexpr const char* not_known = "-";

class PredictDetails {
 public:
  PredictDetails(Document& document, const PredictAnswer& answer)
      : answer_(answer), ranking_(answer.purchase.ranking), document_(document) {}

  void add_all(std::span<const Finding> notes) {
    add_ranking();
    add_breakdown();
    if (!answer_.goal) {
      add_stages();
      add_price_ranking();
      add_what_ifs();
      add_scaling();
    }
    if (!notes.empty()) {
      document_.add(Heading{"Notes"});
      document_.add(FindingList{worded(notes)});
    }
    add_predict_inputs(document_, answer_);
    for (std::size_t rank = 0; answer_.trace && rank < ranking_.size(); ++rank) {
      document_.add(Heading{fmt::format("Collectives in issue order: {}", label(ranking_[rank].prediction))});
      document_.add(trace_table(ranking_[rank].prediction.schedule));
    }
  }

  void add_ranking() {
    Table table{{{"#"},
                 {"System", Align::left, true},
                 {"Layout", Align::left, true},
                 {"GPUs"},
                 {"Tokens/s"},
                 {"Step"},
                 {"Range"},
                 {"Model states"},
                 {"Peak memory"},
                 {"Fits", Align::left},
                 {"Run time"}}};
    for (const analysis::RankedJob& ranked : ranking_) {
      const model::Prediction& prediction = ranked.prediction;
      const model::StepTimes times = prediction.times.value_or(model::StepTimes{});
      const auto timed = [&](const std::string& text) { return prediction.times ? text : not_known; };
      const std::optional<Seconds> run = ranked.run_length(answer_.purchase.terms.tokens);
      table.rows.push_back(
          {std::to_string(table.rows.size() + 1), place(prediction),
           layout_text(prediction.job, answer_.request), std::to_string(prediction.job.gpus),
           timed(rounded_text(times.tokens_per_s)), timed(format_seconds(times.step)),
           timed(fmt::format("{} to {}", format_seconds(times.low), format_seconds(times.high))),
           gigabytes_text(prediction.memory.states), gigabytes_text(prediction.memory.peak),
           prediction.fits ? (*prediction.fits ? "yes" : "no") : not_known,
           run ? run_length_text(*run) : not_known});
    }
    drop_columns_of(table, not_known);
    document_.add(Heading{answer_.goal ? "The jobs at these limits" : "Every layout"});
    document_.add(std::move(table));
  }

 private:
  std::string place(const model::Prediction& prediction) const {
    return job_place(prediction, answer_.request);
  }
  std::string label(const model::Prediction& prediction) const {
    return job_label(prediction, answer_.request);
  }

  void add_stages() {
    const model::Prediction& best = ranking_.front().prediction;
    if (best.job.pipeline == 1) return;
    Table table{{{"Stage"}, {"Peak"}}};
    for (const double peak : best.stage_peaks)
      table.rows.push_back({std::to_string(table.rows.size()), gigabytes_text(peak)});
    document_.add(Heading{fmt::format("Memory by pipeline stage: {}", label(best))});
    document_.add(std::move(table));
  }

  void add_breakdown() {
    document_.add(Heading{"Where a step's time goes"});
    add_timeline();
    Table table{{{"#"},
                 {"Compute"},
                 {"Sync"},
                 {"Sync exposed"},
                 {"Gather"},
                 {"Gather exposed"},
                 {"Received"},
                 {"Scaling"},
                 {"Collectives", Align::left},
                 {"Busiest link", Align::left, true}}};
    const auto any_job = [&](auto test) {
      return std::ranges::any_of(
          ranking_, [&](const analysis::RankedJob& ranked) { return test(ranked.prediction.job); });
    };
    const bool pipelined = any_job([](const model::Job& job) { return job.pipeline > 1; });
    const bool offloaded = answer_.request.common.offload.any();
    if (pipelined) table.columns.push_back({"Bubble"});
    if (offloaded) table.columns.push_back({"Offload exposed"});
    for (const analysis::RankedJob& ranked : ranking_) {
      const model::Prediction& prediction = ranked.prediction;
      const model::StepTimes times = prediction.times.value_or(model::StepTimes{});
      const auto timed = [&](Seconds time) { return prediction.times ? format_seconds(time) : not_known; };
      const model::CommunicationTimes& all = prediction.communication;
      const bool sends = prediction.job.gpus > 1;
      table.rows.push_back({std::to_string(table.rows.size() + 1), timed(times.compute),
                            format_seconds(all.sync()), timed(times.exposed.sync()),
                            format_seconds(all.gather), timed(times.exposed.gather),
                            gigabytes_text(prediction.received_bytes),
                            prediction.times ? share_text(times.scaling_efficiency) : not_known,
                            sends ? std::string(name_of(prediction.basis)) : not_known,
                            sends ? prediction.limited_by : not_known});
      if (pipelined) table.rows.back().push_back(timed(times.bubble));
      if (offloaded) table.rows.back().push_back(timed(times.exposed.offload));
    }
    document_.add(std::move(table));
    document_.add(Paragraph{fmt::format(
        "Figures are for one GPU. Compute is {}. Exposed time is what compute does not hide.{}",
        answer_.request.common.compute ? "as given" : "modelled",
        any_job(std::mem_fn(&model::Job::is_model_parallel))
            ? " Under tp, cp, ep and pp, Sync includes the exchanges of activations beside the gradients."
            : "")});
  }

  void add_timeline() {
    const analysis::RankedJob& best = ranking_.front();
    if (!best.prediction.times) return;
    Timeline timeline{fmt::format("The last micro-batch: {}", label(best.prediction))};
    for (const model::Stream& stream : best.prediction.schedule.streams) {
      timeline.lanes.push_back({stream.kind == model::StreamKind::collectives
                                    ? fmt::format("{} group of {}", stream.group, stream.ranks.size)
                                    : std::string(name_of(stream.kind))});
    }
    for (const model::TaskSpan& span : model::last_micro_batch(best.prediction, *best.cluster)) {
      if (span.end == span.start) continue;
      timeline.lanes[span.stream].spans.push_back(
          {span.start.count(), span.end.count(), std::string(name_of(span.purpose))});
    }
    document_.add(std::move(timeline));
  }

  // Each system's best job, and that of each larger copy of it.
  void add_price_ranking() {
    std::vector<std::pair<double, std::size_t>> by_value;
    std::set<std::pair<std::string, const model::ClusterModel*>> seen;
    for (std::size_t rank = 0; rank < ranking_.size(); ++rank) {
      const analysis::RankedJob& ranked = ranking_[rank];
      const std::optional<double> value = ranked.tokens_per_s_per_price();
      if (!value || !ranked.prediction.fits.value_or(true)) continue;
      if (seen.emplace(place(ranked.prediction), ranked.cluster.get()).second)
        by_value.emplace_back(-*value, rank);
    }
    if (by_value.empty()) return;
    std::ranges::sort(by_value);
    Table table{{{"#"}, {"Best job", Align::left}, {"Price"}, {"Tokens/s per 1,000 spent"}}};
    for (const auto& [negated, rank] : by_value) {
      const model::Price& price = ranking_[rank].cluster->price.value();
      table.rows.push_back({std::to_string(rank + 1), label(ranking_[rank].prediction),
                            grouped_text(price.amount) + " " + price.currency,
                            format_figure(-negated * price_unit)});
    }
    document_.add(Heading{"By throughput for the price"});
    document_.add(std::move(table));
  }

  void add_what_ifs() {
    std::vector<AdviceRow> rows;
    for (const analysis::SystemBest& best : answer_.purchase.bests) {
      for (const analysis::WhatIf& what_if : best.what_ifs)
        rows.push_back({&ranking_[best.rank].prediction, &what_if});
    }
    if (rows.empty()) return;
    document_.add(Heading{"All that would help"});
    document_.add(advice_table(rows, answer_.request));
  }

  void add_scaling() {
    LineChart chart{"Predicted scaling", {"GPUs", Scale::logarithmic}, {"tokens/s", Scale::logarithmic}};
    Table table{{{"#"}, {"GPUs"}, {"Tokens/s"}, {"Scaling"}, {"Fits", Align::left}}};
    for (const analysis::SystemBest& best : answer_.purchase.bests) {
      if (best.scaling.size() < 2) continue;
      const model::Prediction& prediction = ranking_[best.rank].prediction;
      Series series{.name = fmt::format("{}, {}", place(prediction), prediction.job.strategy),
                    .dashed = true};
      for (const analysis::ScalingPoint& point : best.scaling) {
        const model::StepTimes& times = point.times;
        series.x.push_back(point.gpus);
        series.y.push_back(times.tokens_per_s);
        series.low.push_back(times.tokens_per_s_at(times.high));
        series.high.push_back(times.tokens_per_s_at(times.low));
        table.rows.push_back({std::to_string(best.rank + 1), std::to_string(point.gpus),
                              rounded_text(times.tokens_per_s), share_text(times.scaling_efficiency),
                              prediction.fits ? (point.fits ? "yes" : "no") : not_known});
      }
      chart.series.push_back(std::move(series));
    }
    if (chart.series.empty()) return;
    document_.add(Heading{"The same job on fewer GPUs"});
    document_.add(std::move(chart));
    document_.add(std::move(table));
  }

  const PredictAnswer& answer_;
  const std::vector<analysis::RankedJob>& ranking_;
  Document& document_;
};

}  // namespace

void add_all_layouts(Document& document, const PredictAnswer& answer) {
  PredictDetails(document, answer).add_ranking();
}

void add_predict_details(Document& document, const PredictAnswer& answer, std::span<const Finding> notes) {
  PredictDetails(document, answer).add_all(notes);
}

}  // namespace busgauge::report
