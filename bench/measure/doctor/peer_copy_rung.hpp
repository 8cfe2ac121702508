#pragma once

#include "analysis/checks/diagnosis.hpp"
#include "measure/doctor/traffic.hpp"

namespace busgauge {

// Copies over each GPU's links, and judges them as they were under that load. Throws WrongDataError for wrong
// data between GPUs, which has a remedy.
void climb_peer_copy_rung(Traffic& traffic, const Run& setup, JobFacts& job, Diagnosis& diagnosis);

}  // namespace busgauge
