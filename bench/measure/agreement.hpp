#pragma once

// Ranks that differ in plan, versions or settings hang or give numbers that mean nothing.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/findings.hpp"
#include "measure/device_set.hpp"

namespace busgauge::measure {

// All on which a process must agree with the others: its flags, versions and settings.
using Fingerprint = std::map<std::string, std::string>;

struct ProcessFingerprint {
  std::string host;
  Fingerprint fingerprint;
};

// A fault for each name on which the processes differ, naming the minority. Its subject is that name.
std::vector<Finding> find_disagreements(std::span<const ProcessFingerprint> processes);

// The settings that affect speed: those of NCCL's configuration files, and those with the environment's on
// top.
Environment configured_settings();
Environment effective_settings();

// The file that each of those comes from, unless it comes from the environment.
std::map<std::string, std::string> files_of_settings();

// Compares `plan`, the settings and the libraries' versions across the processes of an open device set.
std::vector<Finding> check_agreement(DeviceSet& device_set, Fingerprint plan);

}  // namespace busgauge::measure
