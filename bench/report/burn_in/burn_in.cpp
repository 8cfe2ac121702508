#include "report/burn_in/burn_in.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <map>

#include "analysis/burn_in/burn_in.hpp"
#include "core/lists.hpp"
#include "report/burn_in/shown_trends.hpp"

namespace busgauge::report {
namespace {

constexpr int widest_sparkline = 56;
constexpr std::size_t most_trends_shown = 40;
constexpr std::size_t most_stalls_listed = 12;
constexpr std::size_t most_stalls_drawn = 2000;
constexpr std::size_t most_stall_lanes = 16;

struct MetricWords {
  std::string_view title;  // the quantity's name follows it
  std::string_view unit;
  std::string_view chart;
};

MetricWords words_of_metric(Metric metric) {
  if (is_of_groups(metric)) return {"", "GB/s", "Bus bandwidth"};
  if (metric == Metric::sm_clock_mhz) return {"SM clock", "MHz", "SM clock"};
  if (metric == Metric::temperature_c) return {"Temperature", "C", "Temperature"};
  if (metric == Metric::power_w) return {"Power", "W", "Power"};
  if (metric == Metric::throttled_s) return {"Throttled: ", "s", "Time throttled, all GPUs"};
  if (metric == Metric::xid) return {"Xid ", "", "Xid errors"};
  return {"", "", "Error counters, all hosts"};
}

std::string trend_title(const ShownTrend& trend) {
  return fmt::format("{}{}{}{}", trend.tier, trend.tier.empty() ? "" : ": ",
                     words_of_metric(trend.quantity.metric).title, trend.quantity.name());
}

std::string reading_text(double value, Metric metric) {
  if (is_of_groups(metric)) return format_bandwidth(Bandwidth::from_gbs(value));
  if (metric == Metric::throttled_s) return format_seconds(Seconds(value));
  return std::string(trim(fmt::format("{:.0f} {}", value, words_of_metric(metric).unit)));
}

int period_count(const BurnIn& burn_in) { return static_cast<int>(burn_in.elapsed / burn_in.period) + 1; }

// Each character is the worst of its stretch of time, on a scale from zero. Between the visits to a tier its
// last level stands.
std::string sparkline(const ShownTrend& trend, const BurnIn& burn_in) {
  static constexpr auto bars = name_list("▁", "▂", "▃", "▄", "▅", "▆", "▇", "█");
  const int step = divide_up(period_count(burn_in), widest_sparkline);
  std::map<int, PeriodSummary> columns;
  for (const auto& [period, summary] : trend.periods) {
    if (period < 0) continue;
    if (const auto [column, added] = columns.try_emplace(period / step, summary); !added)
      column->second.join(summary);
  }
  double top = 0;
  for (const auto& [column, summary] : columns) top = std::max(top, trend.worst_of(summary));
  std::string line;
  std::string_view bar = "·";
  for (int column = 0; column < divide_up(period_count(burn_in), step); ++column) {
    if (is_count(trend.quantity.metric)) bar = "·";
    if (const auto found = columns.find(column); found != columns.end() && top > 0)
      bar = bars[std::lround(trend.worst_of(found->second) / top * (bars.size() - 1))];
    line += bar;
  }
  return line;
}

PeriodSummary summary_of_all(const ShownTrend& trend) {
  PeriodSummary whole = trend.periods.begin()->second;
  for (auto next = std::next(trend.periods.begin()); next != trend.periods.end(); ++next)
    whole.join(next->second);
  return whole;
}

// The time lost, as a count. Stalls from before the burn-in's start are in a period that is not drawn.
ShownTrend stalled_time(const Run& run, const BurnIn& burn_in) {
  ShownTrend trend{.quantity = {Metric::throttled_s, ""}};
  for (const Stall& stall : run.stalls) {
    const double period = std::clamp<double>(std::floor((stall.start - burn_in.start) / burn_in.period), -1,
                                             period_count(burn_in) - 1);
    trend.periods[static_cast<int>(period)].sum += stall.duration.count();
  }
  return trend;
}

void add_trend_table(Document& document, const Run& run, const BurnIn& burn_in,
                     std::span<const ShownTrend> trends) {
  Table table{.columns = {{"Reading", Align::left},
                          {fmt::format("Over {}", format_duration(burn_in.elapsed)), Align::left},
                          {"Mean"},
                          {"Total"},
                          {"Worst"},
                          {"Worst on", Align::left}}};
  if (!run.stalls.empty()) {
    const ShownTrend stalled = stalled_time(run, burn_in);
    table.rows.push_back({"Stalled", sparkline(stalled, burn_in), "",
                          format_seconds(Seconds(summary_of_all(stalled).sum)),
                          format_seconds(std::ranges::max(run.stalls, {}, &Stall::duration).duration), ""});
  }
  for (const ShownTrend& trend : trends) {
    const Metric metric = trend.quantity.metric;
    const PeriodSummary whole = summary_of_all(trend);
    table.rows.push_back({trend_title(trend), sparkline(trend, burn_in),
                          is_count(metric) ? "" : reading_text(whole.mean(), metric),
                          is_count(metric) ? reading_text(whole.sum, metric) : "",
                          reading_text(trend.worst, metric), trend.worst_subject});
  }
  add_trimmed_table(document, std::move(table), most_trends_shown);
}

// The mean, within the range of all subjects; or a count's running total.
Series trend_series(const ShownTrend& trend, const BurnIn& burn_in, Seconds unit) {
  Series series{.name = trend_title(trend)};
  const auto add = [&](Seconds time, double value) {
    series.x.push_back(time / unit);
    series.y.push_back(value);
  };
  double total = 0;
  const bool count = is_count(trend.quantity.metric);
  if (count) add(burn_in.start, 0);
  for (const auto& [period, summary] : trend.periods) {
    if (count) {
      add(burn_in.time_of(period), total);
      add(burn_in.time_of(period), total += summary.sum);
      continue;
    }
    add(burn_in.time_of(period), summary.mean());
    series.low.push_back(summary.low);
    series.high.push_back(summary.high);
  }
  if (count) add(burn_in.start + burn_in.elapsed, total);
  return series;
}

// A chart for each tier, and for each other metric.
void add_trend_charts(Document& document, const BurnIn& burn_in, std::span<const ShownTrend> trends) {
  const auto [unit, unit_name] = burn_in.elapsed > std::chrono::hours(3) ? std::pair(Seconds(3600), "Hours")
                                 : burn_in.elapsed > std::chrono::minutes(3)
                                     ? std::pair(Seconds(60), "Minutes")
                                     : std::pair(Seconds(1), "Seconds");
  std::vector<LineChart> charts;
  for (const ShownTrend& trend : trends) {
    const Metric metric = trend.quantity.metric;
    const std::string title =
        fmt::format("{}{}{}", words_of_metric(metric).chart, trend.tier.empty() ? "" : ": ", trend.tier);
    if (charts.empty() || charts.back().title != title) {
      const std::string_view y_unit = words_of_metric(metric).unit;
      charts.push_back({.title = title,
                        .x = {fmt::format("{} into the run", unit_name)},
                        .y = {is_count(metric) ? std::string(trim(fmt::format(
                                                     "{} so far", y_unit.empty() ? "Count" : y_unit)))
                                               : std::string(y_unit)}});
    }
    charts.back().series.push_back(trend_series(trend, burn_in, unit));
  }
  for (LineChart& chart : charts) document.add(std::move(chart));
}

// For each stall, the hosts to blame where the evidence tells, and otherwise all that waited.
class StallHosts {
 public:
  explicit StallHosts(const Run& run)
      : run_(run), names_(analysis::host_names(run)), blamed_(analysis::blame_stalls(run)) {}

  std::vector<std::string> of(std::size_t stall) const {
    const analysis::HostNumbers& hosts = blamed_[stall].empty() ? run_.stalls[stall].hosts : blamed_[stall];
    return hosts.empty() ? names_ : mapped(hosts, [&](int host) { return names_[host]; });
  }
  std::string text_of(std::size_t stall) const {
    const std::vector<std::string> hosts = of(stall);
    return hosts.size() > 2 && hosts.size() == names_.size() ? "all" : list_some(hosts, 3);
  }

 private:
  const Run& run_;
  std::vector<std::string> names_;
  std::vector<analysis::HostNumbers> blamed_;
};

// The longest ones, in order of time.
std::vector<int> longest_stalls(const Run& run, std::size_t most) {
  std::vector<int> indices = first_numbers(run.stalls.size());
  std::ranges::stable_sort(indices, std::greater(), [&](int index) { return run.stalls[index].duration; });
  indices.resize(std::min(indices.size(), most));
  return sorted_distinct(std::move(indices));
}

void add_stall_list(Document& document, const Run& run) {
  const StallHosts hosts(run);
  Table table{
      .columns = {
          {"Stall at"}, {"Lasted"}, {"Cause", Align::left}, {"Hosts", Align::left}, {"During", Align::left}}};
  for (const int index : longest_stalls(run, most_stalls_listed)) {
    const Stall& stall = run.stalls[index];
    table.rows.push_back(
        {stall.start < std::chrono::minutes(1) ? fmt::format("{:.1f} s", stall.start.count())
                                               : format_duration(stall.start),
         format_seconds(stall.duration), std::string(name_of(stall.cause)), hosts.text_of(index),
         fmt::format("{}{}", stall.collective, stall.group ? " in " + run.groups[*stall.group].name : "")});
  }
  document.add(std::move(table));
  if (run.stalls.size() > most_stalls_listed) {
    document.add(Paragraph{
        fmt::format("These are the longest of {}; --format json has them all.", run.stalls.size())});
  }

  Timeline timeline{.title = "Stalls"};
  for (const int index : longest_stalls(run, most_stalls_drawn)) {
    const Stall& stall = run.stalls[index];
    const auto lane_named = [&](const std::string& name) {
      return std::ranges::find(timeline.lanes, name, &Timeline::Lane::name);
    };
    std::string name = hosts.text_of(index);
    if (lane_named(name) == timeline.lanes.end() && timeline.lanes.size() >= most_stall_lanes)
      name = "others";
    if (lane_named(name) == timeline.lanes.end()) timeline.lanes.push_back({name});
    lane_named(name)->spans.push_back(
        {stall.start.count(), (stall.start + stall.duration).count(), std::string(name_of(stall.cause))});
  }
  document.add(std::move(timeline));
}

double in_thousandths(double value) { return std::round(value * 1e3) / 1e3; }

Json trend_json(const ShownTrend& trend, const BurnIn& burn_in) {
  const Metric metric = trend.quantity.metric;
  Json json{{"metric", metric},
            {"name", text_or_null(trend.quantity.name())},
            {"tier", text_or_null(trend.tier)},
            {"worst_on", trend.worst_subject}};
  for (const auto& [period, summary] : trend.periods) {
    json["time_s"].push_back(in_thousandths(burn_in.time_of(period).count()));
    if (is_count(metric)) {
      json["sum"].push_back(summary.sum);
      continue;
    }
    json["low"].push_back(summary.low);
    json["mean"].push_back(summary.mean());
    json["high"].push_back(summary.high);
  }
  return json;
}

}  // namespace

void add_burn_in(Document& document, const Run& run) {
  if (!run.burn_in) return;
  const BurnIn& burn_in = *run.burn_in;
  document.add(Heading{"Burn-in"});
  document.add(Paragraph{fmt::format(
      "The burn-in ran for {}{}{}, from {} into the run, and saw {}.", format_duration(burn_in.elapsed),
      run.complete ? "" : " so far of " + format_duration(burn_in.planned),
      burn_in.gemm ? " beside a GEMM load" : "", format_duration(burn_in.start),
      run.stalls.empty() ? "no stall" : counted(run.stalls.size(), "stall"))});
  const std::vector<ShownTrend> trends = shown_trends(run, burn_in);
  add_trend_table(document, run, burn_in, trends);
  if (!run.stalls.empty()) add_stall_list(document, run);
  add_trend_charts(document, burn_in, std::span(trends).first(std::min(trends.size(), most_trends_shown)));
}

Json burn_in_json(const Run& run) {
  Json json{{"stalls", Json::array()}, {"burn_in", Json()}};
  const StallHosts hosts(run);
  for (std::size_t index = 0; index < run.stalls.size(); ++index) {
    const Stall& stall = run.stalls[index];
    json["stalls"].push_back({{"start_s", in_thousandths(stall.start.count())},
                              {"duration_s", in_thousandths(stall.duration.count())},
                              {"hosts", hosts.of(index)},
                              {"cause", stall.cause},
                              {"collective", stall.collective},
                              {"group", stall.group ? Json(run.groups[*stall.group].name) : Json()}});
  }
  if (!run.burn_in) return json;
  const BurnIn& burn_in = *run.burn_in;
  json["burn_in"] = {{"start_s", in_thousandths(burn_in.start.count())},
                     {"planned_s", burn_in.planned},
                     {"elapsed_s", in_thousandths(burn_in.elapsed.count())},
                     {"gemm", burn_in.gemm},
                     {"period_s", burn_in.period},
                     {"trends", mapped(shown_trends(run, burn_in),
                                       [&](const ShownTrend& trend) { return trend_json(trend, burn_in); })}};
  return json;
}

}  // namespace busgauge::report
