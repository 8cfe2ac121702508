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

// Returns a note if some operations had to go. Throws InputError if all did.
std::vector<Finding> leave_out_unsupported_types(std::vector<Operation>& operations,
                                                 const DeviceSet& device_set);

// Throws InputError if an operation cannot run on one of the groups.
void require_group_sizes(std::span<const Operation> operations, std::span<const Group> groups);

// As DeviceSet::connect, with the time that NCCL may need to start.
CommunicatorSet connect_groups(RunContext& context, const std::vector<Group>& groups);

// Tells the watchdog which batch comes next, and how long it is likely to take; 0 if nothing suggests that.
void enter_batch(RunContext& context, const CommunicatorSet& communicators, const Batch& batch,
                 Seconds expected);

// Ends a run: records how the counters have changed since `before`, and the findings that need the whole run.
void record_conclusions(RunContext& context, const std::vector<Counter>& before);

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
