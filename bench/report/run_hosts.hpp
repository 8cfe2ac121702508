#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/measurements.hpp"

namespace busgauge {

// Every host that the runs name, once each and in order of appearance, for Report::hosts.
std::vector<std::string> hosts_of(std::span<const Run> runs);

}  // namespace busgauge
