#include "report/reports.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <span>

#include "analysis/regression/comparison.hpp"
#include "core/lists.hpp"
#include "core/text.hpp"
#include "report/document.hpp"
#include "report/regression/parts.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::report {
namespace {

constexpr std::size_t most_effect_bars = 12;
constexpr std::size_t most_tracks_charted = 2;

// The group's name, or "pairs (6 groups)".
std::string groups_label(const analysis::BandResult& result) {
  const analysis::Track& track = *result.track;
  return result.groups == 1 ? track.group->name
                            : fmt::format("{} ({} groups)", track.tier().name(), result.groups);
}

std::string operations_label(const analysis::BandResult& result) {
  return result.overall ? "all together" : operation_label(result.track->operation);
}

BarChart effect_bars(std::span<const analysis::BandResult* const> results) {
  static constexpr std::array tones{Tone::neutral, Tone::good, Tone::doubtful, Tone::bad};  // by Judgement
  BarChart chart{.title = "The clearest changes, with their intervals",
                 .unit = "% more time than the reference"};
  for (const analysis::BandResult* result : results.first(std::min(results.size(), most_effect_bars))) {
    const analysis::Effect& effect = result->effect;
    chart.bars.push_back(
        {fmt::format("{}: {}, {}", groups_label(*result), operations_label(*result),
                     sizes_label(result->sizes)),
         analysis::percent_change(effect.change), analysis::percent_change(effect.interval.low),
         analysis::percent_change(effect.interval.high), tones[static_cast<std::size_t>(effect.judgement)]});
  }
  return chart;
}

// `height` turns a size and a time into the figure that is drawn.
template <class Height>
std::vector<Series> run_over_reference(const analysis::BandResult& result, const Height& height) {
  const analysis::Track& track = *result.track;
  const std::vector<analysis::Sweep> reference = result.reference_sweeps();
  Series before{.name = "reference runs: median and range", .dashed = true};
  for (const Bytes bytes : analysis::usual_sizes(reference)) {
    std::vector<double> heights;
    for (const analysis::Sweep& sweep : reference) {
      if (const Point* point = sweep.at(bytes)) heights.push_back(height(*point));
    }
    before.x.push_back(static_cast<double>(bytes));
    before.y.push_back(median(heights));
    before.low.push_back(std::ranges::min(heights));
    before.high.push_back(std::ranges::max(heights));
  }
  Series now{.name = "this run"};
  for (const Point& point : track.sweeps.back().points) {
    now.x.push_back(static_cast<double>(point.bytes));
    now.y.push_back(height(point));
  }
  return {before, now};
}

void add_track_curves(Document& document, const analysis::BandResult& result) {
  const analysis::Track& track = *result.track;
  const std::string name = fmt::format("{} on {}", operation_label(track.operation), track.group->name);
  const Axis sizes{"message size", Scale::bytes};
  const auto bandwidth = [&](const Point& point) {
    return bus_bandwidth(track.operation.collective, point.bytes, track.group->size(), point.time.median)
        .gbs();
  };
  const auto latency = [](const Point& point) { return to_us(point.time.median); };
  document.add(LineChart{"Bus bandwidth: " + name, sizes, {"GB/s"}, run_over_reference(result, bandwidth)});
  document.add(LineChart{
      "Median time: " + name, sizes, {"us", Scale::logarithmic}, run_over_reference(result, latency)});
}

// The run's curves over the range of the reference runs, then the sizes of the changes.
void add_comparison_charts(Document& document, std::span<const analysis::BandResult* const> shown) {
  std::vector<const analysis::BandResult*> clearest(shown.begin(), shown.end());
  std::ranges::stable_sort(clearest, std::greater{}, [](const analysis::BandResult* result) {
    return std::pair(result->effect.judgement, result->effect.significance());
  });
  std::vector<const analysis::Track*> charted;
  for (const analysis::BandResult* result : clearest) {
    const bool is_curve = result->track->sweeps.back().points.size() > 1;
    if (!is_curve || charted.size() == most_tracks_charted || std::ranges::count(charted, result->track) > 0)
      continue;
    charted.push_back(result->track);
    add_track_curves(document, *result);
  }
  document.add(effect_bars(clearest));
}

// A first run, or an accepted one, stands in as its own baseline. Its changes of 0% would say nothing.
bool has_earlier_runs(const analysis::Comparison& comparison) {
  return comparison.baselines.front() != comparison.run;
}

Verdict comparison_verdict(const analysis::Comparison& comparison) {
  const std::string against =
      has_earlier_runs(comparison) ? counted(comparison.baselines.size(), "baseline") : "no earlier run";
  if (has_fault(comparison.findings)) {
    return {Tone::bad, fmt::format("Verdict: {}, against {}. It fails. {}", comparison.verdict, against,
                                   wording_of(comparison.findings.front()).message)};
  }
  if (comparison.verdict == analysis::Judgement::unclear) {
    return {Tone::doubtful,
            fmt::format("Verdict: unclear, against {}. A slowdown is neither shown nor ruled out.", against)};
  }
  return {Tone::good, fmt::format("Verdict: {}, against {}. No range of sizes is slower by more than both "
                                  "its noise and the threshold.",
                                  comparison.verdict, against)};
}

// Each tier once, then the groups of a larger tier that stand out.
std::vector<const analysis::BandResult*> bands_to_show(const analysis::Comparison& comparison) {
  constexpr std::size_t most_single_groups = 60;
  std::vector<const analysis::BandResult*> shown;
  std::set<analysis::Track::PeerKey> merged;
  for (const analysis::BandResult& result : comparison.tiers) {
    merged.insert(result.track->peers());
    shown.push_back(&result);
  }
  std::vector<const analysis::BandResult*> standing_out;
  for (const analysis::BandResult& result : comparison.groups) {
    if (!merged.contains(result.track->peers())) {
      shown.push_back(&result);
    } else if (result.effect.judgement != analysis::Judgement::same) {
      standing_out.push_back(&result);
    }
  }
  std::ranges::stable_sort(
      shown, {}, [](const analysis::BandResult* result) { return std::pair(result->track, result->band); });
  std::ranges::stable_sort(standing_out, std::greater{},
                           [](const analysis::BandResult* result) { return result->effect.change; });
  standing_out.resize(std::min(standing_out.size(), most_single_groups));
  append(shown, standing_out);
  for (const analysis::BandResult& result : comparison.overall) shown.push_back(&result);
  return shown;
}

// Noise can make an interval so wide that its ends are no more than strings of digits.
std::string interval_label(Interval<double> interval) {
  constexpr double widest_ratio_shown = 100;
  if (interval.high - interval.low > std::log(widest_ratio_shown)) return "too noisy to tell";
  return fmt::format("{} to {}", change_label(interval.low), change_label(interval.high));
}

Table band_results_table(std::span<const analysis::BandResult* const> shown, double threshold) {
  Table table{.columns = {{"Group", Align::left},
                          {"Operation", Align::left},
                          {"Sizes", Align::left},
                          {"Reference"},
                          {"This run"},
                          {"Change"},
                          {"Interval"},
                          {"Verdict", Align::left}}};
  for (const analysis::BandResult* result : shown) {
    const analysis::Effect& effect = result->effect;
    const bool in_noise =
        effect.judgement == analysis::Judgement::same && std::abs(effect.change) > std::log1p(threshold);
    table.rows.push_back({groups_label(*result), operations_label(*result), sizes_label(result->sizes),
                          format_seconds(result->reference_time()), format_seconds(result->time),
                          change_label(effect.change), interval_label(effect.interval),
                          std::string(in_noise ? "within noise" : name_of(effect.judgement))});
  }
  return table;
}

Facts step_cost_facts(const analysis::StepCost& cost) {
  const auto from_to = [](Seconds before, Seconds after) {
    return fmt::format("{} -> {} ({})", format_seconds(before), format_seconds(after),
                       before > Seconds(0) ? change_label(std::log(after / before)) : "none");
  };
  Facts facts{{{"Job", fmt::format("{}, {}, {} GPUs", cost.job.model.name, cost.job.strategy, cost.job.gpus)},
               {"Collectives",
                fmt::format("{}, from {} times", from_to(cost.baseline.communication, cost.run.communication),
                            cost.basis)}}};
  const bool timed = cost.baseline.step && cost.run.step;
  if (timed) facts.rows.emplace_back("Step", from_to(*cost.baseline.step, *cost.run.step) + ", modelled");
  facts.rows.emplace_back("Added per step",
                          format_seconds(cost.added()) +
                              (timed ? "" : " if nothing overlaps; give --compute for the whole step"));
  return facts;
}

std::string runs_label(std::span<const Run* const> runs) {
  return runs.size() == 1
             ? runs.front()->label
             : fmt::format("{}, from {} to {}", runs.size(), runs.front()->label, runs.back()->label);
}

// Each band has a reference of its own, and this is that of the band which changed most clearly.
std::vector<const Run*> clearest_reference(const analysis::Comparison& comparison) {
  const analysis::BandResult* clearest = comparison.clearest();
  if (clearest == nullptr) return {};
  return mapped(clearest->reference_runs(), [&](std::size_t run) { return comparison.baselines[run]; });
}

Facts comparison_facts(const analysis::Comparison& comparison) {
  const bool by_best =
      std::ranges::count(comparison.groups, analysis::Statistic::best, &analysis::BandResult::statistic) > 0;
  return {
      {{"Run", comparison.run->label},
       {"Baselines", runs_label(comparison.baselines)},
       {"Reference", runs_label(clearest_reference(comparison))},
       {"Threshold",
        fmt::format("{:g}%, and {:g}% below {}", 100 * comparison.threshold,
                    100 * comparison.small_threshold(), format_bytes(analysis::least_large_message))},
       {"Times", by_best ? "each size's best sample, averaged over the range" : "averaged over the range"},
       {"Intervals", fmt::format("from the noise between runs, with {:g}% confidence for all ranges together",
                                 100 * (1 - 2 * analysis::regression_policy.band_false_alarms))}}};
}

Document compare_document(const analysis::Comparison& comparison,
                          const std::optional<analysis::StepCost>& cost) {
  Document document{.title = "busgauge compare", .verdict = comparison_verdict(comparison)};
  if (const auto caveat = caveat_of(comparison.run->kind()); !caveat.empty())
    document.add(Paragraph{std::string(caveat)});
  add_finding_list(document, comparison.findings);
  document.add(differences_table(comparison.differences, comparison.baselines.size()));
  if (comparison.differences.empty() && comparison.verdict != analysis::Judgement::same &&
      comparison.run->complete && has_earlier_runs(comparison)) {
    document.add(Paragraph{"The files record no change of version, setting, route, link or host."});
  }
  if (cost) {
    document.add(Heading{"Cost per training step"});
    document.add(step_cost_facts(*cost));
  }
  if (comparison.groups.empty() || !has_earlier_runs(comparison)) return document;

  const std::vector<const analysis::BandResult*> shown = bands_to_show(comparison);
  document.add(Heading{"Time per collective, by range of sizes"});
  add_comparison_charts(document, shown);
  document.add(band_results_table(shown, comparison.threshold));
  document.add(comparison_facts(comparison));
  return document;
}

Json band_result_json(const analysis::BandResult& result, const Run& run) {
  Json json = band_identity(*result.track->group, result.track->operation, result.band, result.sizes);
  if (result.groups > 1) json["group"] = "all";
  if (result.overall) json["collective"] = json["operation"] = json["band"] = "all";
  const analysis::Effect& effect = result.effect;
  json["statistic"] = result.statistic;
  json["baseline_launches"] = effect.reference.size();
  json["baseline_time_us"] = to_us(result.reference_time());
  json["time_us"] = to_us(result.time);
  json["change_percent"] = analysis::percent_change(effect.change);
  json["change_percent_low"] = analysis::percent_change(effect.interval.low);
  json["change_percent_high"] = analysis::percent_change(effect.interval.high);
  json["verdict"] = effect.judgement;
  add_row_caveat(json, run);
  return json;
}

Json step_cost_json(const analysis::StepCost& cost) {
  return {{"model", cost.job.model.name},
          {"strategy", cost.job.strategy},
          {"gpus", cost.job.gpus},
          {"basis", cost.basis},
          {"baseline_communication_s", cost.baseline.communication},
          {"communication_s", cost.run.communication},
          {"baseline_step_s", cost.baseline.step},
          {"step_s", cost.run.step},
          {"added_s", cost.added()}};
}

Json comparison_json(const analysis::Comparison& comparison, const std::optional<analysis::StepCost>& cost) {
  Json baselines = Json::array();
  for (const Run* baseline : comparison.baselines) baselines.push_back(baseline->label);
  Json bands = Json::array();
  for (const auto* results : {&comparison.tiers, &comparison.groups}) {
    for (const analysis::BandResult& result : *results)
      bands.push_back(band_result_json(result, *comparison.run));
  }
  Json json{{"verdict", comparison.verdict},
            {"regressed", comparison.verdict == analysis::Judgement::regressed},
            {"complete", comparison.run->complete},
            {"caveat", text_or_null(caveat_of(comparison.run->kind()))},
            {"run", comparison.run->label},
            {"threshold_percent", 100 * comparison.threshold},
            {"findings", worded(comparison.findings)}};
  json["baselines"] = std::move(baselines);
  json["reference"] = mapped(clearest_reference(comparison), &Run::label);
  json["overall"] = mapped(comparison.overall, [&](const analysis::BandResult& result) {
    return band_result_json(result, *comparison.run);
  });
  json["differences"] = differences_json(comparison.differences);
  json["step_cost"] = cost ? step_cost_json(*cost) : Json();
  json["bands"] = std::move(bands);
  return json;
}

}  // namespace

Report compare_report(const analysis::Comparison& comparison, const std::optional<analysis::StepCost>& cost) {
  return {.document = [&] { return compare_document(comparison, cost); },
          .json = [&] { return comparison_json(comparison, cost); },
          .rows = "bands",
          .row_labels = band_labels()};
}

}  // namespace busgauge::report
