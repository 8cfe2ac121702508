#include "analysis/verdict/minimums.hpp"

#include <algorithm>
#include <set>
#include <string>

#include "analysis/grading/curve_shape.hpp"
#include "cluster/placement.hpp"
#include "model/collective/measured_curve.hpp"

namespace busgauge::analysis {
namespace {

// A run measures a set of ranks once, so one group may stand for several scopes.
bool serves_as(Scope scope, const Group& group, const cluster::Placement& placement) {
  if (group.retest) return false;
  if (group.scope == scope) return true;
  if (group.members.back() >= placement.rank_count()) return false;
  const cluster::PlacedHost& host = placement.host_of(group.members.front());
  const bool whole_job = group.size() == placement.rank_count();
  const bool whole_host = group.members == host.ranks || (whole_job && placement.hosts().size() == 1);
  switch (scope) {
    case Scope::world:
      return whole_job;
    case Scope::node:
      return whole_host;
    case Scope::nvlink:
      return whole_host && host.node != nullptr &&
             connected_sets(*host.node, host.gpus, PathKind::nvlink).size() == 1;
    case Scope::rail:
      return whole_job && placement.most_local_ranks() == 1;
    case Scope::pairs:
      return whole_job && group.size() == 2;
    case Scope::pcie:
      return whole_host && host.node != nullptr && has_paths(*host.node) && host.node->nvlinks_known &&
             nvlink_domains(*host.node).empty();
    default:
      return false;
  }
}

std::vector<Curve> curves_held(const MinimumBusbw& minimum, const Run& run,
                               const cluster::Placement& placement) {
  std::vector<Curve> curves = model::plain_curves(run);
  std::erase_if(curves, [&](const Curve& curve) {
    return curve.collective() != minimum.collective ||
           !serves_as(minimum.scope, run.groups[curve.group], placement);
  });
  // A large cluster sweeps some hosts, and holds the others against those at one moderate size.
  const auto is_sweep = [](const Curve& curve) { return curve.points.size() > 1; };
  if (run.origin == Origin::busgauge && std::ranges::any_of(curves, is_sweep))
    std::erase_if(curves, [&](const Curve& curve) { return !is_sweep(curve); });
  return curves;
}

// The largest size, or the median of the three largest if that is faster: one slow size fails nothing.
const Point& point_held(const Curve& curve) {
  constexpr std::ptrdiff_t sizes_held = 3;
  if (std::ssize(curve.points) < sizes_held || collapse_of(curve)) return curve.largest();
  const auto rate = [](const Point* point) { return algorithm_bandwidth(*point); };
  std::vector<const Point*> largest(curve.points.end() - sizes_held, curve.points.end());
  std::ranges::sort(largest, {}, rate);
  return *std::ranges::max(curve.points.back(), largest[1], {}, rate);
}

}  // namespace

MinimumResult hold_against(const MinimumBusbw& minimum, std::span<const Run> runs) {
  MinimumResult result{.check = {.kind = CheckKind::minimum}};
  std::optional<Bandwidth> lowest;
  std::vector<Field> evidence;
  std::set<std::string> slow_hosts;
  int slow_groups = 0;
  for (const Run& run : runs) {
    const cluster::Placement placement(run.topology, run.ranks);
    for (const Curve& curve : curves_held(minimum, run, placement)) {
      const Group& group = run.groups[curve.group];
      const Point& point = point_held(curve);
      const Bandwidth rate = run.bus_bandwidth_of(point);
      if (rate >= minimum.rate) {
        result.met_by.emplace_back(&run, &group);
      } else {
        ++slow_groups;
        if (run.origin != Origin::csv && group.members.back() < placement.rank_count() &&
            !placement.spans_hosts(group))
          slow_hosts.insert(placement.host_of(group.members.front()).name);
      }
      if (lowest && rate >= *lowest) continue;
      lowest = rate;
      evidence = {{"group", GroupName{group.name}},
                  {"measured", rate},
                  {"size", ByteCount{point.bytes}},
                  {"rising", is_still_rising(curve)},
                  {"file", runs.size() > 1 ? Value(ForeignText{run.label}) : Value()}};
    }
  }
  evidence.insert(evidence.end(),
                  {{"scope", minimum.scope}, {"collective", minimum.collective}, {"minimum", minimum.rate}});
  const Subject subject = Subject::of_part("--min-busbw");
  result.check.detail = Statement{lowest ? Code::against_minimum : Code::minimum_untested, evidence};
  if (!lowest) {
    result.finding = Finding{Code::minimum_untested, Severity::warning, subject, std::move(evidence)};
    return result;
  }
  result.check.verdict = slow_groups > 0 ? Verdict::fail : Verdict::pass;
  if (slow_groups == 0) return result;
  std::vector<HostName> hosts;
  hosts.reserve(slow_hosts.size());
  for (const std::string& host : slow_hosts) hosts.push_back({host});
  evidence.insert(evidence.end(),
                  {{"groups", slow_groups > 1 ? Value(slow_groups) : Value()}, {"faulty_hosts", hosts}});
  result.finding = Finding{Code::below_minimum, Severity::fault, subject, std::move(evidence)};
  return result;
}

}  // namespace busgauge::analysis
