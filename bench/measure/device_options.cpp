#include "measure/device_options.hpp"

namespace busgauge {

std::vector<int> choose_gpus(const DeviceOptions& options, int position, int devices, int visible) {
  if (options.first_gpu && *options.first_gpu >= visible) {
    throw InputError("GPU {} was asked for, but only {} are visible", *options.first_gpu, visible);
  }
  // Wrapping round also serves launchers that show each process only its own GPUs, as Slurm can.
  std::vector<int> gpus;
  gpus.reserve(devices);
  for (int i = 0; i < devices; ++i)
    gpus.push_back((options.first_gpu.value_or(position * devices) + i) % visible);
  return gpus;
}

}  // namespace busgauge
