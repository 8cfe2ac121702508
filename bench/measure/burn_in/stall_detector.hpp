#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "measure/device_set.hpp"

namespace busgauge::measure {

// One batch on a round's groups, as every process knows it.
struct TimedBatch {
  RoundSample sample;
  Seconds end{};                   // since the start of the run
  Seconds length{};                // since the batch before it ended, so that no moment goes unwatched
  std::vector<Seconds> waits;      // by group: how long its quickest rank was in the batch
  std::vector<Seconds> pauses;     // by host: how long one of its processes was not running
  std::vector<Seconds> cpu_waits;  // by host: how long one waited for a core, in however short spells

  // How long the least favoured process was running, or asleep of its own accord.
  Seconds unhindered() const { return length - std::min(length, std::ranges::max(cpu_waits)); }
};

// Holds each batch against the last few that were like it. Plain numbers in and out.
class StallDetector {
 public:
  // The round's groups are those of `run` from `first_group` on.
  std::optional<Stall> observe(const Run& run, std::size_t first_group, const Batch& batch, TimedBatch timed);

 private:
  struct Times {
    Seconds length{};
    Seconds unhindered{};
    std::vector<Seconds> waits;
  };
  using Kind = std::tuple<std::size_t, Operation, Bytes, int, Seconds>;

  std::map<Kind, std::deque<Times>> recent_;
  // By host: what the last batch reported beyond its own length.
  std::vector<Seconds> excess_pauses_;
  std::vector<Seconds> excess_cpu_waits_;
};

}  // namespace busgauge::measure
