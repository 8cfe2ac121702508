#pragma once

// What a SYSTEM argument stands for: a healthy topology, and the cost of collectives on it from the model,
// from measurements or from both.

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/measurements.hpp"
#include "model/collective/cost.hpp"

namespace busgauge::model {

struct Price {
  double amount = 0;     // of the whole system
  std::string currency;  // empty: not given
};

struct ClusterModel {
  ClusterTopology topology;  // it has a spec
  std::shared_ptr<const CollectiveCost> cost;
  bool modelled = false;  // false: the spec only says where the measured ranks were
  std::optional<Price> price;
  RunKind kind = RunKind::gpu_interconnect;  // of the measurements
  std::optional<OverlapSlowdown> overlap;
  std::optional<double> host_memory;  // bytes in one node
  std::optional<Price> price_per_hour;
  std::optional<double> power_w;  // of the whole system, while it trains
  bool has_measurements = false;
  bool bare_gpu = false;  // only a GPU was named, which stands for its usual servers

  const std::string& name() const { return topology.name; }
  const NodeSpec& spec() const { return topology.spec.value(); }
  int nodes() const { return topology.node_count(); }
  int gpus() const { return topology.gpu_count(); }
  std::optional<GpuSpec> gpu() const {
    return spec().gpu.name.empty() ? std::nullopt : std::optional(spec().gpu);
  }
};

ClusterModel modelled_cluster(ClusterTopology healthy);

// Measured tiers replace modelled ones. Without `described`, the runs' own topology implies the hardware
// where it can. Throws InputError when the runs hold no usable point.
ClusterModel measured_cluster(std::string name, std::span<const Run> runs,
                              std::optional<ClusterTopology> described);

}  // namespace busgauge::model
