#pragma once

// What the driver's management library knows. It is loaded at run time and needs no CUDA; a call can stall
// for minutes on a sick GPU, so only the worker makes them.

#include <string>
#include <vector>

#include "core/gpu_status.hpp"
#include "core/topology.hpp"

namespace busgauge {

// All of the host's GPUs in the order of nvidia-smi, whatever CUDA_VISIBLE_DEVICES says; empty without NVML.
// Of the paths only those over NVLink are filled in: discover_node() adds the rest.
std::vector<Gpu> query_gpus();

// One for each GPU of query_gpus().
std::vector<GpuStatus> query_gpu_statuses();

// Of one GPU alone, which is quicker; only its bus id is known if NVML does not list it.
GpuStatus query_gpu_status(const std::string& bus_id);

// "580.65.06"; empty without NVML.
std::string query_driver_version();

}  // namespace busgauge
