#include "analysis/grading/wire_rate.hpp"

#include <algorithm>
#include <string_view>
#include <vector>

#include "core/text.hpp"
#include "core/topology.hpp"

namespace busgauge::analysis {
namespace {

// Counts up to three, which is all that a tree's traffic depends on.
int nodes_up_to_three(const Run& run, const Group& group) {
  std::vector<int> nodes;
  for (const int member : group.members) {
    if (member >= std::ssize(run.ranks)) return 0;
    if (std::ranges::find(nodes, run.ranks[member].node) == nodes.end())
      nodes.push_back(run.ranks[member].node);
    if (nodes.size() == 3) break;
  }
  return static_cast<int>(nodes.size());
}

// A chain through two NVLink domains crosses the link between them once each way.
bool spans_two_domains(const Run& run, const Group& group) {
  const int node = run.ranks[group.members.front()].node;
  if (node >= std::ssize(run.topology.nodes)) return false;
  GpuSet gpus;
  for (const int member : group.members) gpus.push_back(run.ranks[member].local);
  std::ranges::sort(gpus);
  return connected_sets(run.topology.nodes[node], gpus, PathKind::nvlink).size() == 2;
}

// Bytes over the limiting link for each byte of an all_reduce; empty where that is a ring's or more.
std::optional<double> traffic_on_the_wire(const Run& run, const Group& group, std::string_view algorithm) {
  if (algorithm == "nvls") return 1 + 1.0 / group.size();
  if (algorithm.starts_with("collnet")) return 1;
  if (!algorithm.ends_with("tree")) return std::nullopt;
  const int nodes = nodes_up_to_three(run, group);
  return nodes == 2 || (nodes == 1 && spans_two_domains(run, group)) ? std::optional(1.0) : std::nullopt;
}

}  // namespace

std::optional<Bandwidth> wire_rate(const Run& run, const Point& point) {
  if (point.operation.collective != Collective::all_reduce) return std::nullopt;
  const Group& group = run.group_of(point);
  const auto traffic = traffic_on_the_wire(run, group, lower_case(point.selection.algorithm));
  if (!traffic || *traffic >= bus_factor(Collective::all_reduce, group.size())) return std::nullopt;
  return Bandwidth(*traffic * static_cast<double>(point.bytes), point.time.median);
}

}  // namespace busgauge::analysis
