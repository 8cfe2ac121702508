#pragma once

// The flags that run, doctor and replay share.

#include <vector>

#include "cli/command.hpp"
#include "measure/device_options.hpp"

namespace busgauge {

// --backend, --nccl, --share-gpu, --gpus-per-process and --timeout.
std::vector<Option> device_flags();

DeviceOptions read_device_options(const Arguments& arguments);
Seconds read_timeout(const Arguments& arguments, Seconds usual = Seconds(60));

}  // namespace busgauge
