#include "analysis/grading/likely_causes.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/grading/curve_shape.hpp"
#include "cluster/placement.hpp"
#include "model/collective/algorithms.hpp"

namespace busgauge::analysis {
namespace {

// A failure explains a time when the model, given that failure, comes within this factor of it.
constexpr double explains_within = 1.6;

LikelyCause rdma_unused(const Configuration& configured) {
  return {Subject::of_setting("NCCL_NET"), {Code::likely_rdma_unused, {{"efa", configured.machine.efa}}}};
}

const LikelyCause gpudirect_unused{Subject::of_setting("NCCL_NET_GDR_LEVEL"),
                                   {Code::likely_gpudirect_unused}};

// Why traffic between GPUs goes through host memory.
LikelyCause cause_of_staging(const Configuration& configured) {
  if (const auto off = cluster::setting_with(
          *configured.settings, {cluster::SettingEffect::p2p_off, cluster::SettingEffect::pcie_p2p_off})) {
    const bool costs_nvlink =
        cluster::judge_setting(*off, configured.machine) == cluster::SettingAdvice::harmful;
    return {Subject::of_setting(off->name),
            {costs_nvlink ? Code::likely_nvlink_switched_off : Code::likely_p2p_switched_off,
             {{"name", off->name}, {"setting", off->statement()}}}};
  }
  const bool advisable = cluster::is_advisable(cluster::p2p_through_cpu, configured.machine);
  return {
      Subject::of_setting(cluster::p2p_through_cpu.name),
      {Code::likely_p2p_unused, {{"setting", advisable ? cluster::p2p_through_cpu.statement() : Value()}}}};
}

LikelyCause usual_cause(model::LinkKind link, const Configuration& configured) {
  if (model::level_of(link) == model::LinkLevel::nvlink)
    return {Subject::of_part("NVLink"), {Code::likely_nvlink_degraded}};
  if (model::through_host_memory(link) && configured.system.gpu.p2p) return cause_of_staging(configured);
  if (model::through_host_memory(link)) return {Subject::of_part("PCIe"), {Code::likely_staging_slow}};
  if (model::level_of(link) == model::LinkLevel::pcie)
    return {Subject::of_part("PCIe"), {Code::likely_p2p_slow}};
  if (link == model::LinkKind::tcp)
    return {Subject::of_setting("NCCL_SOCKET_IFNAME"), {Code::likely_sockets_slow}};
  if (configured.system.gpu.integrated)
    return {Subject::of_setting("NCCL_IB_HCA"), {Code::likely_spark_device_unused}};
  return {Subject::of_part("network"), {Code::likely_rdma_slow}};
}

// Below this, a sweep's first rows often hold its warm-up.
constexpr Bytes smallest_cliff = 16 * kib;
// Healthy clusters dip up to here, where NCCL changes protocol, and training's messages are larger.
constexpr Bytes largest_harmless_cliff = 2 * mib;

struct Cliff {
  const Curve* series = nullptr;
  std::size_t first = 0;
  std::size_t last = 0;
  double depth = 0;
};

// A size should take no longer than a larger one, nor than a smaller one's bandwidth needs.
std::vector<double> cliff_depths(const std::vector<const Point*>& points) {
  std::vector<double> depths(points.size(), 1);
  Bandwidth best;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Bandwidth rate = algorithm_bandwidth(*points[i]);
    best = std::max(best, rate);
    depths[i] = best / rate;
  }
  Seconds shortest = Seconds::max();
  for (std::size_t i = points.size(); i-- > 0;) {
    shortest = std::min(shortest, points[i]->time.median);
    depths[i] =
        points[i]->bytes < smallest_cliff ? 1 : std::max(depths[i], points[i]->time.median / shortest);
  }
  return depths;
}

Cliff deepest_cliff(const Curve& series) {
  const auto depths = cliff_depths(series.points);
  const auto deepest = static_cast<std::size_t>(std::ranges::max_element(depths) - depths.begin());
  Cliff cliff{&series, deepest, deepest, depths[deepest]};
  while (cliff.first > 0 && depths[cliff.first - 1] >= cliff_depth) --cliff.first;
  while (cliff.last + 1 < depths.size() && depths[cliff.last + 1] >= cliff_depth) ++cliff.last;
  return cliff;
}

Finding collapse_finding(const Run& run, const Curve& curve, const Collapse& collapse) {
  const Group& group = run.groups[curve.group];
  const cluster::Placement placement(run.topology, run.ranks);
  const bool across_hosts = group.members.back() < placement.rank_count() && placement.spans_hosts(group);
  return {Code::bandwidth_collapse,
          Severity::warning,
          across_hosts ? fabric_congested().subject : Subject::of_group(group.name),
          {{"collective", curve.collective()},
           {"group", GroupName{group.name}},
           {"peak", run.bus_bandwidth_of(*collapse.peak)},
           {"peak_size", ByteCount{collapse.peak->bytes}},
           {"first", ByteCount{collapse.first_slow->bytes}},
           {"measured", run.bus_bandwidth_of(curve.largest())},
           {"size", ByteCount{curve.largest().bytes}},
           {"cause", across_hosts ? fabric_congested().cause : Value()}}};
}

Finding cliff_finding(const Run& run, const Cliff& cliff) {
  if (const auto collapse = collapse_of(*cliff.series))
    return collapse_finding(run, *cliff.series, *collapse);
  const Point& first = *cliff.series->points[cliff.first];
  const Point& last = *cliff.series->points[cliff.last];
  return {Code::bandwidth_cliff,
          last.bytes > largest_harmless_cliff ? Severity::warning : Severity::note,
          Subject::of_setting("NCCL_PROTO"),
          {{"collective", cliff.series->collective()},
           {"group", GroupName{run.group_of(first).name}},
           {"first", ByteCount{first.bytes}},
           {"last", cliff.first == cliff.last ? Value() : ByteCount{last.bytes}},
           {"depth", cliff.depth},
           {"algorithm", first.selection.algorithm},
           {"protocol", first.selection.protocol}}};
}

}  // namespace

LikelyCause fabric_congested() { return {Subject::of_part("fabric"), {Code::likely_fabric_congested}}; }

LikelyCause cause_of_slower_path(const Configuration& configured, model::LinkKind used,
                                 model::LinkKind best) {
  if (used == model::LinkKind::tcp) return rdma_unused(configured);
  return used == model::LinkKind::staged_rdma && best != used ? gpudirect_unused
                                                              : cause_of_staging(configured);
}

LikelyCause cause_of_shortfall(const Configuration& configured, Collective collective,
                               const cluster::GroupShape& shape, Bytes bytes, Seconds measured) {
  const NodeSpec& system = configured.system;
  const model::ModelledCurve healthy = model::modelled_curve(system, collective, shape);
  const auto miss_of = [&](Seconds time) { return std::abs(std::log(time / measured)); };
  // Across nodes the network fails far more often than NVLink does, even where NVLink is the limit.
  const model::Links links = model::links_of(system, shape, model::fitted_constants());
  const bool blame_network = links.network && model::level_of(healthy.limit()) == model::LinkLevel::nvlink;
  const LikelyCause usual = usual_cause(blame_network ? links.network->kind : healthy.limit(), configured);
  LikelyCause likeliest = usual;
  double least_miss = std::min(std::log(explains_within), miss_of(healthy(bytes).high));
  const auto consider = [&](const NodeSpec& failed, const LikelyCause& cause) {
    if (shape.nodes > failed.nvlink.nodes && !failed.network) return;
    const double miss = miss_of(model::modelled_curve(failed, collective, shape)(bytes).time);
    if (miss >= least_miss) return;
    least_miss = miss;
    likeliest = cause;
    if (cause.cause != usual.cause) likeliest.otherwise = usual.cause;
  };

  if (system.gpu.p2p && !configured.transport_known)
    consider(cluster::as_configured(system, {}, {Transport::host_memory}), cause_of_staging(configured));
  NodeSpec failed = system;
  failed.nvlink = {};
  if (shape.nodes == 1) consider(failed, {Subject::of_part("NVLink"), {Code::likely_nvlink_unused}});
  if (!system.network || system.network->fabric == LinkLayer::ethernet) return likeliest;
  if (!configured.transport_known) {
    consider(cluster::as_configured(system, {}, {Transport::sockets}), rdma_unused(configured));
    consider(cluster::as_configured(system, {}, {Transport::rdma}), gpudirect_unused);
  }
  failed = system;
  failed.network->nics_per_node = 1;
  consider(failed, {Subject::of_setting("NCCL_IB_HCA"), {Code::likely_one_nic_used}});
  return likeliest;
}

std::vector<Finding> find_cliffs(const Run& run, std::span<const Curve> series) {
  std::map<std::pair<Scope, Collective>, Cliff> deepest;
  for (const Curve& each : series) {
    const Cliff cliff = deepest_cliff(each);
    if (cliff.depth < cliff_depth) continue;
    Cliff& kept = deepest[{run.groups[each.group].scope, each.collective()}];
    if (cliff.depth > kept.depth) kept = cliff;
  }
  std::vector<Finding> findings;
  findings.reserve(deepest.size());
  for (const auto& [key, cliff] : deepest) findings.push_back(cliff_finding(run, cliff));
  return findings;
}

}  // namespace busgauge::analysis
