#pragma once

#include "analysis/checks/facts.hpp"
#include "measure/fleet.hpp"

namespace busgauge {

// Every host's and process's facts, the same on all processes. `setup` comes from describe_setup().
JobFacts gather_job_facts(Fleet& fleet, const Run& setup);

}  // namespace busgauge
