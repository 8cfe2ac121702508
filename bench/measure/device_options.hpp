#pragma once

#include <optional>
#include <string>

#include "core/device.hpp"

namespace busgauge {

struct DeviceOptions {
  std::optional<Backend> backend;  // empty: NCCL where there is a GPU, else host memory
  std::string nccl_library;        // empty: the one that the dynamic linker finds
  bool share_gpu = false;
  int gpus_per_process = 0;      // 0: one under a launcher, all that are visible without
  std::optional<int> first_gpu;  // empty: by the process's position on its host
  Environment environment;       // for the workers; an empty value unsets a variable
};

// The visible GPU that each of a process's devices takes. `position` counts the processes of its host.
std::vector<int> choose_gpus(const DeviceOptions& options, int position, int devices, int visible);

}  // namespace busgauge
