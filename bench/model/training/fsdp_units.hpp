#pragma once

// How a framework wraps a model in FSDP units, each of which is gathered and reduced as one buffer.

#include <vector>

#include "model/training/workload.hpp"

namespace busgauge {

struct FsdpUnit {
  Bytes gather_bytes = 0;  // 0: the unit holds nothing
  Bytes reduce_bytes = 0;  // 0: it has no gradient
  bool resharded = true;   // after forward, so that backward gathers it again
};

struct FsdpWrapping {
  static constexpr std::size_t root = 0;

  std::vector<FsdpUnit> units;          // in definition order
  std::vector<std::size_t> block_unit;  // of each block; the units of its adapters follow it
  bool adapters_apart = false;          // each A and each B is a unit
};

FsdpWrapping wrap_for_fsdp(const Job& job, const Workload& workload);

}  // namespace busgauge
