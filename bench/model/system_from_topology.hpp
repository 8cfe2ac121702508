#pragma once

#include <optional>

#include "core/topology.hpp"
#include "model/system.hpp"

namespace busgauge {

// The hardware that a topology shows, going by its first node. `gpu` stands in where the topology names no
// GPU, as in `nvidia-smi topo -m`. Empty when there is no GPU, or none that the catalog knows.
std::optional<System> system_from_topology(const Topology& topology, const std::optional<GpuSpec>& gpu = {});

}  // namespace busgauge
