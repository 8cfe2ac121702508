#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/measurements.hpp"

namespace busgauge {

// Something other than the times that differs between runs: the usual suspects of a regression.
struct Difference {
  std::string what;  // "nccl version", "NCCL_P2P_LEVEL", "node1 gpu 3 PCIe width"
  std::string before;
  std::string after;
  std::size_t runs = 1;  // the earlier runs that had `before`
};

// Where earlier runs disagree, `before` is the commonest value that differs. What either side does not
// record is no difference.
std::vector<Difference> differences(std::span<const Run* const> earlier, const Run& run);

}  // namespace busgauge
