#pragma once

#include <filesystem>

#include "core/topology.hpp"

namespace busgauge {

// Reads the output of `nvidia-smi topo -m` (with any text around it), an NCCL topology XML or a result file.
// Throws InputError, naming the line.
Topology read_topology(const std::filesystem::path& path);

}  // namespace busgauge
