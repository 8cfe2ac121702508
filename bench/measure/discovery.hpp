#pragma once

// What Linux says of this host. `root` stands for "/", so that tests can use recorded trees.

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "cluster/nccl_settings.hpp"
#include "core/device.hpp"
#include "core/measurements.hpp"
#include "core/topology.hpp"

namespace busgauge::measure {

// RDMA ports, up or down; on a host that has none, the physical network interfaces.
std::vector<Nic> discover_nics(const std::filesystem::path& root = "/");

// One host's GPUs from the views of ranks that each see a part, ordered by bus id as nvidia-smi orders them.
HostGpus join_gpu_views(std::span<const HostGpus> views);

// Completes the GPUs that the driver listed (none on a host backend) with their NUMA nodes, their PCIe paths
// and the host's NICs, as NCCL sees them under these settings.
Node discover_node(std::string host, std::vector<Gpu> gpus, const std::filesystem::path& root = "/",
                   const Environment& settings = {});

// The RDMA ports' traffic and error counters, with the present value as both `before` and `after`.
std::vector<Counter> read_rdma_counters(const std::string& host, const std::filesystem::path& root = "/");

}  // namespace busgauge::measure
