#pragma once

// Takes figures as nccl-tests does, for the programs that stand in for it: one loop for each, whose mean
// keeps every stall and the CPU's time to launch. The sampler leaves both out.

#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "core/timed_loop.hpp"
#include "measure/measure_run.hpp"

namespace busgauge::measure {

// Every process makes each call, in the same order, and gets the same answer.
class LoopTimer {
 public:
  // Allocates buffers of this size and connects the groups, which hold every rank and run at once.
  LoopTimer(RunContext& context, LoopMethod method, const std::vector<Group>& groups, Bytes buffer);

  // At least so many untimed operations.
  void warm_up(const Operation& operation, Bytes bytes, int operations);

  // Over all groups. Each group's own figure goes to the recorder, as one more sample of its point.
  LoopFigures time(const Operation& operation, Bytes bytes);

  // Records what the run as a whole has shown.
  void conclude();

 private:
  Bytes bytes_on(const Group& group, const Operation& operation, Bytes requested) const;
  Bytes largest_bytes(const Operation& operation, Bytes requested) const;
  RoundSample run_one(Operation operation, Bytes bytes);
  RoundSample run_many(const Operation& operation, Bytes bytes, const TimedLoop& loop);
  RoundSample run(Batch batch, Seconds expected);
  Seconds time_of(std::span<const int> ranks, std::span<const Seconds> times) const;
  void record(Point point, Seconds time);

  RunContext& context_;
  LoopMethod method_;
  Bytes buffer_;
  std::vector<Counter> counters_before_;
  CommunicatorSet communicators_;
  bool records_points_;  // a group of one rank has no bandwidth
  std::uint64_t batches_ = 0;
  Bytes latest_bytes_ = 1;  // these two are of the latest single operation
  Seconds latest_time_{};
  std::vector<std::uint64_t> own_wrong_;  // elements on this process's ranks, since the last figure
  bool reported_wrong_data_ = false;

  struct Series {
    std::vector<Seconds> samples;
    bool failed = false;
  };
  std::map<std::tuple<std::size_t, Operation, Bytes>, Series> series_;
};

}  // namespace busgauge::measure
