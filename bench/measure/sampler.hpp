#pragma once

// Measures every size of every operation on one round of groups.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/units.hpp"
#include "measure/device_set.hpp"

namespace busgauge::measure {

// How many operations one sample times.
struct BatchRules {
  Seconds length{1e-3};
  int most_timed = 256;
  // After a pause the first operations are slow, while NCCL's proxy thread wakes and caches fill. A training
  // step's collectives follow each other closely, so the cost would be the benchmark's own. Longer operations
  // than this get no warm-up: it would add a third to the time of the whole sweep.
  Seconds longest_warmed{10e-3};
};

// How much to sample. Plain numbers in and out: every rank gives the same and so decides the same.
struct SamplingPolicy {
  Seconds budget{5};        // for one round; costly points still get `least_samples`
  double precision = 0.01;  // half the width of the median's interval, relative to the median
  int least_samples = 3;
  // This many long samples are enough if they agree: the median of three lies between any two of them.
  int least_agreeing = 2;
  std::optional<Seconds> longest_operation;  // sizes that would take longer are left out
  bool skips_refused = false;                // what the library refuses is left out, and is no error
  bool stops_at_launch_noise = false;        // a point also stops once is_reproducible()
  BatchRules batch;
};

inline constexpr int most_samples = 64;

struct BatchLength {
  int timed = 1;
  int warm_up = 0;
};

// For operations that take this long each. `room` is how many fit in the buffers.
BatchLength batch_length_for(Seconds operation, std::uint64_t room, const BatchRules& rules = {});

// How many samples each point may take, when one costs this much: equal time for all, within the limits.
std::vector<int> share_budget(const SamplingPolicy& policy, std::span<const Seconds> costs);

// `samples` are times of one operation, each from a batch of `operations`.
bool is_precise(const SamplingPolicy& policy, std::span<const Seconds> samples, int operations);

// Whether the median is already as close to this launch's true figure as a second launch would come.
bool is_reproducible(const SamplingPolicy& policy, std::span<const Seconds> samples);

// Whether a point that takes `count` samples in `rounds` rounds takes one in this round. They are spread
// evenly, so that drift reaches a point with few samples as it does one with many.
bool is_due(int pass, int passes, int count, int stagger);

struct Cases {
  std::vector<Operation> operations;
  std::vector<Bytes> sizes;  // ascending
};

struct SamplerHooks {
  // Runs a batch on all groups. `expected` is its likely duration, or 0 if nothing suggests one.
  std::function<RoundSample(const Batch&, Seconds expected)> time;
  // Points that are new or have changed; Point::group counts the round's groups.
  std::function<void(std::span<const Point>)> record;
  std::function<void(const Finding&)> report;
  std::function<void(Seconds left)> progress;
};

// `buffer` is the size that the devices have reserved.
void sample_round(std::span<const Group> groups, const Cases& sweep, Bytes buffer,
                  const SamplingPolicy& policy, const SamplerHooks& hooks);

}  // namespace busgauge::measure
