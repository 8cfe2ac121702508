#pragma once

#include "analysis/checks/diagnosis.hpp"
#include "measure/doctor/traffic.hpp"

namespace busgauge {

// What every rung above the first has to go on.
struct Patient {
  Session& session;
  const DeviceOptions& options;
  const JobFacts& job;

  // For fresh workers with one setting changed.
  DeviceOptions with(const std::string& setting, const std::string& value) const;
};

// Tries the likely remedies in fresh GPU workers, then narrows the failure down by pairs, until `limits.end`.
Finding explain_setback(const Patient& patient, const Diagnosis& diagnosis, const Setback& setback,
                        const StepLimits& limits);

}  // namespace busgauge
