#pragma once

#include "core/units.hpp"

namespace busgauge {

// What can be allocated without swapping, within this process's memory cgroup.
Bytes available_host_memory();

}  // namespace busgauge
