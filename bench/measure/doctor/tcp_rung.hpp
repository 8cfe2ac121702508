#pragma once

#include "analysis/checks/diagnosis.hpp"
#include "measure/launch/session.hpp"

namespace busgauge {

// Calls between the hosts on NCCL's interface, both ways and at full MTU, and on other interfaces if that
// fails.
void climb_tcp_rung(Session& session, JobFacts& job, Diagnosis& diagnosis);

}  // namespace busgauge
