#pragma once

// The paths that one piece of hardware can offer a run.

#include <map>
#include <string>
#include <vector>

#include "model/system.hpp"

namespace busgauge {

using SpeedSettings = std::map<std::string, std::string>;

// The hardware as the run used it: by the transport that NCCL reported, else by the run's settings.
System as_configured(System hardware, const SpeedSettings& settings, std::string_view transport);

// With P2P wherever the driver allows it.
System at_its_best(System hardware);

// "NAME=value" for each of the run's settings that can hold bandwidth below the hardware's.
std::vector<std::string> limiting_settings(const SpeedSettings& settings);

}  // namespace busgauge
