#pragma once

// Timing as nccl-tests does it: what every kind of device shares of a batch that has a TimedLoop.

#include <cstdint>
#include <functional>

#include "core/device.hpp"

namespace busgauge {

// How a figure is taken, with nccl-tests' defaults.
struct LoopMethod {
  TimedLoop loop{.iterations = 20};
  UnevenTraffic traffic;
  int checks = 1;  // single operations that are checked before the loop; there is always one
  int ranks_per_thread =
      1;  // nccl-tests' -g: a thread waits for all its GPUs, so they share the slowest's time
  RankTime rank_time = RankTime::mean;  // over the threads
};

struct LoopFigures {
  Seconds time{};  // of one operation; 0 where the size is too small to run
  std::uint64_t wrong_elements = 0;
  int wrong_ranks = 0;
};

struct LoopSteps {
  std::function<void(int iteration)> launch;  // under a graph, it launches all iterations
  std::function<void()> wait;                 // until all that was launched has ended
  std::function<void()> barrier;              // launches a collective that all ranks leave together
};

// Lines the ranks up and times the loop. The result has the mean time of one operation on this rank.
BatchResult run_loop(const TimedLoop& loop, const LoopSteps& steps);

// The slice of the buffers for one of an iteration's operations.
int slice_in_loop(const Batch& batch, int iteration, int part);

// Whether the batch's output can be checked. Only a loop's may not be.
bool leaves_known_output(const Batch& batch);

}  // namespace busgauge
