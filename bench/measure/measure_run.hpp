#pragma once

// One run, from an open device set to a finished result.

#include <chrono>
#include <optional>

#include "measure/plan.hpp"
#include "measure/progress_line.hpp"
#include "measure/recorder.hpp"
#include "runtime/session.hpp"

namespace busgauge::measure {

class StallWatch;

// What a measuring command works with. Every process holds one and makes the same calls.
struct RunContext {
  runtime::Session& session;
  DeviceSet& device_set;
  Recorder& recorder;
  ProgressLine& progress;
  WordFinding word;
  StallWatch* stall_watch = nullptr;  // in a run with a burn-in, every batch goes through it
};

// Opens the device set, checks that the ranks agree, and records the machine. Throws InputError on every
// process.
void prepare_run(RunContext& context, const Plan& plan, const DeviceOptions& options);

// What follows a round, for the progress line.
struct RoundsLeft {
  std::size_t count = 0;
  std::optional<Seconds> time;  // empty until a round like them has been timed
  // When the round before them will end, going by an earlier one like it.
  std::optional<std::chrono::steady_clock::time_point> start;
};

// Samples a round on its communicators, into the recorder. Groups that were measured before are given by the
// index of the first in the run.
void measure_round(RunContext& context, const CommunicatorSet& communicators, const RoundPlan& workload,
                   Bytes buffer, RoundsLeft later, std::optional<std::size_t> known_groups = {});

// Measures the plan's rounds, retests suspects, probes the links and records what follows from them.
void measure_plan(RunContext& context, const Plan& plan);

}  // namespace busgauge::measure
