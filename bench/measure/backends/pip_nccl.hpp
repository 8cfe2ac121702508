#pragma once

// The NCCL of the Python environment into which pip has installed busgauge.

#include <filesystem>
#include <optional>

namespace busgauge::measure {

struct PipNccl {
  std::filesystem::path library;
  bool of_pytorch = false;  // else NVIDIA's package was installed for its own sake

  const char* owner() const { return of_pytorch ? "PyTorch" : "pip"; }
};

// Empty unless pip installed this program, in an environment that has NVIDIA's NCCL package. Also empty if an
// NCCL is preloaded, since PyTorch would then use that one too.
const std::optional<PipNccl>& find_pip_nccl();

}  // namespace busgauge::measure
