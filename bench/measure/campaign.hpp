#pragma once

// One run, from an open fleet to a finished result.

#include "measure/launch/session.hpp"
#include "measure/plan.hpp"
#include "measure/progress_line.hpp"
#include "measure/recorder.hpp"

namespace busgauge {

// What a measuring command works with. Every process holds one and makes the same calls.
struct Rig {
  Session& session;
  Fleet& fleet;
  Recorder& recorder;
  ProgressLine& progress;
};

// Opens the fleet, checks that the ranks agree, and records the machine. Throws InputError on every process.
void prepare_rig(Rig& rig, const Plan& plan, const DeviceOptions& options);

// Samples a wave on its connection, into the recorder. `later` is the time that follows it, for the progress
// line.
void measure_wave(Rig& rig, const Connection& connection, const WavePlan& workload, Bytes buffer,
                  Seconds later);

// Measures the plan's waves, retests suspects, probes the links and records what follows from them.
void measure_plan(Rig& rig, const Plan& plan);

}  // namespace busgauge
