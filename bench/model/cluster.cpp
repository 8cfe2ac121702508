#include "model/cluster.hpp"

#include <algorithm>
#include <tuple>

#include "cluster/healthy_topology.hpp"
#include "cluster/nccl_settings.hpp"
#include "core/error.hpp"
#include "model/collective/measured_cost.hpp"
#include "model/collective/measured_curve.hpp"

namespace busgauge::model {
namespace {

class ModelledCost : public CollectiveCost {
 public:
  explicit ModelledCost(const ClusterTopology& topology)
      : name_(topology.name), spec_(topology.spec.value()) {}

  CostCurve curve(Collective collective, const cluster::GroupShape& shape) const override {
    return located(name_, [&] { return modelled_curve(spec_, collective, shape); });
  }

 private:
  std::string name_;
  NodeSpec spec_;
};

int gpus_per_node_of(const Run& run) { return cluster::Placement(run.topology, run.ranks).gpus_per_node(); }

void require_one_sound_system(std::span<const Run> runs, const std::optional<ClusterTopology>& described) {
  std::optional<GpuSpec> gpu;
  for (const Run& run : runs) {
    if (run.has_wrong_data()) {
      throw InputError("{}: its data check failed, so its times cannot be used for a prediction", run.label);
    }
    if (run.kind() != runs.front().kind()) {
      throw InputError("{} and {} are not of one system: one was measured on host memory or a shared GPU",
                       runs.front().label, run.label);
    }
    const auto named = cluster::gpu_of(run.topology);
    if (gpu && named && gpu->name != named->name) {
      throw InputError(
          "{} was measured on the {}, and a file before it on the {}: they are not of one system", run.label,
          named->title, gpu->title);
    }
    if (named) gpu = named;
    if (described && gpus_per_node_of(run) > described->spec.value().gpus_per_node) {
      throw InputError("{} has {} GPUs on a node, but {} has {}", run.label, gpus_per_node_of(run),
                       described->name, described->spec->gpus_per_node);
    }
  }
}

// As many GPUs as the largest group had, connected as the topology shows where there is one.
ClusterTopology topology_measured_by(std::span<const Run> runs, const Run& fullest) {
  const GpuSpec gpu = cluster::gpu_of(fullest.topology).value_or(GpuSpec{});
  const auto shown =
      has_paths(fullest.topology) ? cluster::healthy_topology(fullest.topology, gpu) : std::nullopt;
  NodeSpec spec =
      shown ? cluster::as_configured(shown->spec.value(), fullest.settings, {}) : NodeSpec{.gpu = gpu};
  int most_ranks = 1;
  int nodes = 1;
  for (const Run& run : runs) {
    for (const Group& group : run.groups) most_ranks = std::max(most_ranks, group.size());
    for (const Rank& rank : run.ranks) nodes = std::max(nodes, rank.node + 1);
  }
  const int known = gpus_per_node_of(fullest);
  spec.gpus_per_node = known > 0 ? known : most_ranks;
  nodes = std::max(nodes, most_ranks / spec.gpus_per_node);
  if (shown) return cluster::rebuilt(*shown, spec, nodes);
  return {.nodes = {{.devices_known = false, .count = nodes}}, .spec = spec};
}

}  // namespace

ClusterModel modelled_cluster(ClusterTopology healthy) {
  auto cost = std::make_shared<ModelledCost>(healthy);
  return {std::move(healthy), std::move(cost), true};
}

ClusterModel measured_cluster(std::string name, std::span<const Run> runs,
                              std::optional<ClusterTopology> described) {
  if (runs.empty()) throw InputError("{} holds no measurements", name);
  require_one_sound_system(runs, described);
  const Run& fullest = *std::ranges::max_element(runs, {}, [](const Run& run) {
    return std::tuple(gpus_per_node_of(run), has_paths(run.topology), run.topology.nodes.size());
  });
  const auto measured_gpu = cluster::gpu_of(fullest.topology);
  const bool modelled =
      described || (measured_gpu && has_paths(fullest.topology) && fullest.on_interconnect());
  ClusterModel cluster{.topology = described ? *std::move(described) : topology_measured_by(runs, fullest),
                       .modelled = modelled,
                       .kind = fullest.kind(),
                       .has_measurements = true};
  cluster.topology.name = std::move(name);
  std::vector<Statement>& assumptions = cluster.topology.assumptions;
  if (!modelled) assumptions.clear();
  if (measured_gpu && measured_gpu->name != cluster.spec().gpu.name)
    assumptions.push_back(
        {Code::assumed_same_gpu, {{"measured", measured_gpu->title}, {"gpu", cluster.spec().gpu.title}}});
  for (const Run& run : runs) {
    if (run.overlap) cluster.overlap = run.overlap;
    if (!run.complete) assumptions.push_back({Code::assumed_partial_run, {{"file", ForeignText{run.label}}}});
  }
  if (std::ranges::any_of(runs, [](const Run& run) { return run.ranks.empty(); }))
    assumptions.push_back({Code::assumed_rank_order, {{"gpus", cluster.spec().gpus_per_node}}});
  cluster.cost = std::make_shared<MeasuredCost>(runs, cluster.topology, modelled);
  return cluster;
}

}  // namespace busgauge::model
