#pragma once

#include <functional>

#include "analysis/checks/diagnosis.hpp"
#include "measure/agreement.hpp"
#include "measure/device_options.hpp"
#include "measure/launch/session.hpp"

namespace busgauge {

struct DoctorRequest {
  DeviceOptions devices;
  Seconds timeout{};
  Claims arguments;  // on which the processes must agree
};

// Climbs as far as it can; every process gets the same answer. Before each rung `publish` is given what is
// known so far, for the case that the watchdog ends the job there.
Diagnosis climb_ladder(Session& session, const DoctorRequest& request,
                       const std::function<void(const Diagnosis&, Rung)>& publish);

}  // namespace busgauge
