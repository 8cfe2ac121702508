#include "analysis/grading/unknown_network.hpp"

#include <tuple>

#include "analysis/grading/curve_shape.hpp"
#include "cluster/healthy_topology.hpp"
#include "cluster/placement.hpp"
#include "model/collective/algorithms.hpp"

namespace busgauge::analysis {
namespace {

constexpr Bytes smallest_telling_size = 16 * mib;
constexpr double worth_a_warning = 0.5;     // of the usual rate
constexpr double suggests_no_fabric = 0.2;  // likewise

// The curve across hosts with the most ranks and the largest size, and of all_reduce if there is a choice.
const Curve* widest_network_curve(const Run& run, const cluster::Placement& placement,
                                  std::span<const Curve> curves) {
  const auto merit = [&](const Curve& curve) {
    return std::tuple(run.groups[curve.group].size(), curve.largest().bytes,
                      curve.collective() == Collective::all_reduce);
  };
  const Curve* widest = nullptr;
  for (const Curve& curve : curves) {
    const Group& group = run.groups[curve.group];
    const bool telling = is_main_collective(curve.collective()) && !group.concurrent &&
                         curve.largest().bytes >= smallest_telling_size &&
                         group.members.back() < placement.rank_count() && placement.spans_hosts(group);
    if (telling && (widest == nullptr || merit(curve) > merit(*widest))) widest = &curve;
  }
  return widest;
}

}  // namespace

std::optional<Finding> unknown_network_finding(const Run& run, std::span<const Curve> curves) {
  const cluster::Placement placement(run.topology, run.ranks);
  const Curve* const curve = widest_network_curve(run, placement, curves);
  if (curve == nullptr) return std::nullopt;
  const Point& point = curve->largest();
  const Group& group = run.group_of(point);
  const cluster::GroupShape shape = placement.shape_of(group, placement.gpus_per_node());
  const Bandwidth measured = run.bus_bandwidth_of(point);
  // A ring sends its bus bandwidth through each node's NICs. A tree over two nodes sends the message once.
  const bool tree_sends_less =
      shape.nodes == 2 && group.size() > 2 && curve->collective() == Collective::all_reduce;
  Finding finding{Code::network_rate_implied,
                  Severity::note,
                  Subject::of_part("network"),
                  {{"collective", curve->collective()},
                   {"nodes", shape.nodes},
                   {"measured", measured},
                   {"size", ByteCount{point.bytes}},
                   {"gbps", measured.gbps()},
                   {"tree_gbps", tree_sends_less ? Value(algorithm_bandwidth(point).gbps()) : Value()},
                   {"rising", is_still_rising(*curve)}}};

  // Only modules are sold on boards with a usual network.
  const std::optional<GpuSpec> gpu = cluster::gpu_of(run.topology);
  if (!gpu || !gpu->module || shape.ranks() != group.size()) return finding;
  NodeSpec spec{.gpu = *gpu, .network = Network{}};
  spec.set(SpecKey::gpus_per_node, spec.gpus_per_node, placement.gpus_per_node(), Source::discovered);
  spec = cluster::build_topology(spec, shape.nodes).spec.value();
  const double share =
      model::modelled_curve(spec, curve->collective(), shape)(point.bytes).time / point.time.median;
  const Network network = spec.network.value();
  if (share < worth_a_warning) finding.severity = Severity::warning;
  finding.evidence.insert(finding.evidence.end(),
                          {{"gpus", spec.gpus_per_node},
                           {"gpu", gpu->title},
                           {"nics", network.nics_per_node},
                           {"nic_gbps", network.gbps},
                           {"usual", measured / share},
                           {"no_fabric", share < suggests_no_fabric && !collapse_of(*curve)}});
  return finding;
}

}  // namespace busgauge::analysis
