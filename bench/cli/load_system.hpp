#pragma once

#include <string>

#include "model/cluster.hpp"

namespace busgauge {

// SYSTEM is a catalog name, a system file, a file of measurements, or a folder of such files from one system.
Cluster load_system(const std::string& argument);

// The same, where hardware must be known: throws InputError for measurements that do not show it.
System load_hardware(const std::string& argument);

}  // namespace busgauge
