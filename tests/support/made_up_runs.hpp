#pragma once

// Systems and runs made up for tests.

#include <string>
#include <vector>

#include "core/lists.hpp"
#include "core/measurements.hpp"
#include "formats/system_file.hpp"
#include "model/collective/cost.hpp"

namespace busgauge::test {

// From the inside of a one-line YAML map.
inline ClusterTopology system_of(const std::string& keys) {
  return formats::parse_system_file("{" + keys + "}", "test.yaml").topology;
}

inline NodeSpec spec_of(const std::string& keys) { return system_of(keys).spec.value(); }

inline Run run_on_nodes(int nodes, int gpus_per_node) {
  Run run{.label = "made-up", .complete = true};
  for (int rank = 0; rank < nodes * gpus_per_node; ++rank) {
    run.ranks.push_back({.node = rank / gpus_per_node, .local = rank % gpus_per_node});
  }
  return run;
}

// A new group with points from 1 MiB to 1 GiB, in steps of four, at one bus bandwidth after 10 us.
inline void add_flat_curve(Run& run, std::vector<int> members, double bus_gbs,
                           Collective collective = Collective::all_reduce) {
  const double factor = bus_factor(collective, static_cast<int>(members.size()));
  run.groups.push_back({.name = "group " + std::to_string(run.groups.size()), .members = std::move(members)});
  for (Bytes bytes = mib; bytes <= gib; bytes *= 4) {
    const Seconds time =
        from_us(10) + Bandwidth::from_gbs(bus_gbs).time_for(factor * static_cast<double>(bytes));
    run.points.push_back({.operation = default_operation(collective),
                          .group = run.groups.size() - 1,
                          .bytes = bytes,
                          .time = {.median = time}});
  }
}

// `path(a, b)` gives the path between two different GPUs.
template <class PathOf>
Node node_wired_by(const std::string& gpu_name, int gpus, PathOf path) {
  Node node{.cpu_vendor = CpuVendor::intel};
  for (int a = 0; a < gpus; ++a) {
    Gpu& gpu = node.gpus.emplace_back(Gpu{.name = gpu_name});
    for (int b = 0; b < gpus; ++b) gpu.to_gpus.push_back(a == b ? Path{PathKind::self} : path(a, b));
  }
  return node;
}

inline Node bridged_h200_node() {
  return node_wired_by("NVIDIA H200 NVL", 8, [](int a, int b) {
    return a / 4 == b / 4 ? Path{PathKind::nvlink, 6} : Path{PathKind::sys};
  });
}

inline double large_bus_gbs(const model::CostCurve& curve, Collective collective, int ranks,
                            Bytes bytes = gib) {
  return bus_bandwidth(collective, bytes, ranks, curve(bytes).time).gbs();
}

}  // namespace busgauge::test
