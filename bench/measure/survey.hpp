#pragma once

#include <vector>

#include "measure/fleet.hpp"

namespace busgauge {

// Fills in the run's backend, sharing, versions, settings, ranks and topology from an open fleet.
void describe_setup(Fleet& fleet, Run& run);

// Every host's RDMA, PCIe and NVLink counters as they stand.
std::vector<Counter> read_counters(Fleet& fleet);

}  // namespace busgauge
