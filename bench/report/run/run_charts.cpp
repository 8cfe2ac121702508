#include <algorithm>

#include "report/run/sections.hpp"

namespace busgauge::report {
namespace {

constexpr std::size_t most_points_drawn = 120;
constexpr std::size_t most_curves_drawn = 7;
constexpr std::size_t most_pair_ends_drawn = 64;

// `measure` turns a point's time into the y value.
template <class Measure>
Series measured_series(const ShownCurve& curve, std::string name, Measure measure) {
  Series series{.name = std::move(name)};
  for (const Point* point : thinned(curve.points, most_points_drawn)) {
    if (point->check == DataCheck::failed) continue;
    series.x.push_back(static_cast<double>(point->bytes));
    series.y.push_back(measure(*point, point->time.median));
  }
  return series;
}

template <class Measure>
Series modelled_series(const GradedRun& graded, const ShownCurve& curve, Measure measure) {
  Series series{.name = operation_label(curve.largest().operation) + ", modelled", .dashed = true};
  for (const Point* point : thinned(curve.points, most_points_drawn)) {
    const model::Estimate* const expected = graded.expected(*point);
    if (expected == nullptr) continue;
    const double one_end = measure(*point, expected->low);
    const double other_end = measure(*point, expected->high);
    series.x.push_back(static_cast<double>(point->bytes));
    series.y.push_back(measure(*point, expected->time));
    series.low.push_back(std::min(one_end, other_end));
    series.high.push_back(std::max(one_end, other_end));
  }
  return series;
}

// One shaded range is legible and three are not, so only the first operation gets its model.
template <class Measure>
void add_curve_chart(Document& document, const GradedRun& graded, const ShownTier& tier, LineChart chart,
                     Measure measure) {
  for (const auto& [operation, curves] : tier.curves) {
    if (chart.series.size() == most_curves_drawn) break;
    chart.series.push_back(measured_series(curves.front(), operation_label(operation), measure));
  }
  chart.series.push_back(modelled_series(graded, tier.curves.begin()->second.front(), measure));
  std::erase_if(chart.series, [](const Series& series) { return series.x.empty(); });
  if (!chart.series.empty()) document.add(std::move(chart));
}

auto bus_gbs_measure(const Run& run) {
  return [&run](const Point& point, Seconds time) {
    return bus_bandwidth(point.operation.collective, point.bytes, run.group_of(point).size(), time).gbs();
  };
}

// The two ends of a pair: hosts where it spans two, else GPUs of its one host.
using PairEnd = std::pair<int, int>;  // node, and GPU or -1

std::pair<PairEnd, PairEnd> ends_of_pair(const Run& run, const Group& group) {
  const Rank& first = run.ranks[group.members.front()];
  const Rank& last = run.ranks[group.members.back()];
  if (first.node != last.node) return {{first.node, -1}, {last.node, -1}};
  return {{-1, first.local}, {-1, last.local}};
}

// Each cell is the slowest measurement of its pair. Of too many ends, those of the slowest pairs are drawn.
HeatMap pair_map(const Run& run, const std::vector<ShownCurve>& slowest_first) {
  std::map<PairEnd, std::size_t> positions;
  std::map<std::pair<PairEnd, PairEnd>, Bandwidth> slowest;
  std::map<int, std::string> hosts;
  for (const ShownCurve& curve : slowest_first) {
    const Group& group = run.groups[curve.group];
    const auto ends = ends_of_pair(run, group);
    const bool known = positions.contains(ends.first) && positions.contains(ends.second);
    if (curve.wrong_data || (!known && positions.size() + 2 > most_pair_ends_drawn)) continue;
    positions.insert({{ends.first, 0}, {ends.second, 0}});
    slowest.emplace(ends, curve.bandwidth);
    for (const int member : {group.members.front(), group.members.back()})
      hosts[run.ranks[member].node] = run.ranks[member].host;
  }
  // A cell has no room for the zeros of a slow link's rate in GB/s.
  const bool in_megabytes = slowest_first.back().bandwidth < Bandwidth::from_gbs(1);
  HeatMap map{.unit = in_megabytes ? "bus MB/s" : "bus GB/s"};
  // Hosts under one switch stand together, so that a slow switch or uplink shows as a block.
  std::map<std::pair<std::vector<std::string>, PairEnd>, std::size_t*> by_switch;
  for (auto& [end, position] : positions) {
    const bool known = end.first >= 0 && end.first < std::ssize(run.topology.nodes);
    by_switch[{known ? run.topology.nodes[end.first].switches : std::vector<std::string>{}, end}] = &position;
  }
  for (const auto& [place, position] : by_switch) {
    const auto& [switches, end] = place;
    *position = map.labels.size();
    map.labels.push_back(end.first >= 0 ? hosts[end.first] : fmt::format("GPU {}", end.second));
    if (!switches.empty()) map.labels.back() += fmt::format(" ({})", switches.back());
  }
  for (const auto& [ends, rate] : slowest) {
    const double figure = rate.gbs() * (in_megabytes ? 1e3 : 1);
    map.cells.push_back({positions[ends.first], positions[ends.second], figure});
    map.cells.push_back({positions[ends.second], positions[ends.first], figure});
  }
  return map;
}

}  // namespace

Series bandwidth_series(const Run& run, const ShownCurve& curve, std::string name) {
  return measured_series(curve, std::move(name), bus_gbs_measure(run));
}

void add_curve_charts(Document& document, const GradedRun& graded, const ShownTier& tier) {
  const Axis size{"Size", Scale::bytes};
  add_curve_chart(document, graded, tier, {"Bus bandwidth", size, {"GB/s"}}, bus_gbs_measure(graded.run));
  add_curve_chart(document, graded, tier, {"Time", size, {"us", Scale::logarithmic}},
                  [](const Point& /*point*/, Seconds time) { return to_us(time); });
}

void add_pair_map(Document& document, const GradedRun& graded) {
  const Run& run = graded.run;
  if (run.ranks.empty()) return;
  // Pairs of different tiers belong in one picture: the pattern is the topology.
  std::map<std::pair<bool, bool>, std::vector<ShownCurve>> pictures;  // by: between hosts, at once
  for (const ShownTier& tier : graded.tiers) {
    if (tier.like->scope != Scope::pairs || tier.like->retest) continue;
    for (const ShownCurve& curve : tier.curves.begin()->second) {
      const bool between_hosts = ends_of_pair(run, run.groups[curve.group]).first.first >= 0;
      pictures[{between_hosts, tier.like->concurrent}].push_back(curve);
    }
  }
  for (auto& [kind, curves] : pictures) {
    if (curves.size() < 2) continue;
    std::ranges::stable_sort(curves, {}, [](const ShownCurve& curve) { return curve.bandwidth.gbs(); });
    HeatMap map = pair_map(run, curves);
    map.title = fmt::format("Pairs of {}, {}", kind.first ? "hosts" : "GPUs (slowest host)",
                            kind.second ? "run at once" : "run alone");
    if (!map.cells.empty()) document.add(std::move(map));
  }
}

}  // namespace busgauge::report
