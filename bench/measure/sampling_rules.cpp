#include "measure/sampler.hpp"

#include <algorithm>
#include <cmath>

#include "core/lists.hpp"
#include "core/statistics.hpp"

namespace busgauge::measure {
namespace {

constexpr int timed_per_warm_up = 4;
// However much the large sizes cost, all points together keep this much of the budget.
constexpr double reserved_budget = 0.3;
constexpr std::uint64_t most_operations = 256;  // well inside CUDA's queue of pending launches

// A few short samples can agree by chance; a few long ones have already averaged the jitter out.
constexpr Seconds least_time_for_interval{10e-3};
constexpr Seconds least_time_for_range{60e-3};

// Launches differ by an amount that no sampling removes. With two ranks on one H100, all_reduce up to 16 MiB
// varied between six launches by this much when each point used only its first samples:
//   samples        1     3     6     10    24
//   P2P            1.8%  1.6%  1.4%  1.3%  1.4%
//   loopback TCP   5.5%  4.0%  3.3%  3.6%  3.1%
// The amount is about this much where the transport is steadiest,
constexpr double least_launch_noise = 0.004;
// never less than this for one operation,
constexpr Seconds least_launch_offset{0.1e-6};
// and grows with the scatter of the samples, so that beyond this many it is the larger error everywhere.
constexpr int samples_to_launch_noise = 10;

}  // namespace

BatchLength batch_length_for(Seconds operation, std::uint64_t room, const BatchRules& rules) {
  const int most = static_cast<int>(std::min(room, most_operations));
  const int timed = static_cast<int>(
      std::clamp<double>(std::round(rules.length / operation), 1, std::min(most, rules.most_timed)));
  const int warm_up = operation <= rules.longest_warmed ? divide_up(timed, timed_per_warm_up) : 0;
  const int fitting = std::min(warm_up, most / 2);
  return {std::min(timed, most - fitting), fitting};
}

std::vector<int> share_budget(const SamplingPolicy& policy, std::span<const Seconds> costs) {
  const auto count_for = [&](Seconds cost, Seconds share) {
    const int least = cost > policy.budget ? 1 : policy.least_samples;
    const int most = policy.stops_at_launch_noise ? samples_to_launch_noise : most_samples;
    return static_cast<int>(std::clamp<double>(share / cost, least, std::max(least, most)));
  };
  // The time spent rises with the share, so bisection finds the largest share that fits.
  Interval<Seconds> share{policy.budget * reserved_budget / static_cast<double>(costs.size() + 1),
                          policy.budget};
  for (int step = 0; step < 30; ++step) {
    const Seconds middle = (share.low + share.high) / 2;
    Seconds spent{};
    for (const Seconds cost : costs) spent += cost * count_for(cost, middle);
    (spent <= policy.budget ? share.low : share.high) = middle;
  }
  std::vector<int> counts;
  counts.reserve(costs.size());
  for (const Seconds cost : costs) counts.push_back(count_for(cost, share.low));
  return counts;
}

bool is_precise(const SamplingPolicy& policy, std::span<const Seconds> samples, int operations) {
  const auto taken = std::ssize(samples);
  if (taken < policy.least_agreeing) return false;
  const Timing timing = summarize(samples);
  const Seconds timed = timing.mean * timing.samples * operations;
  if (timed < (timing.interval ? least_time_for_interval : least_time_for_range)) return false;
  const auto spread = timing.interval.value_or(Interval<Seconds>{timing.best, std::ranges::max(samples)});
  return (spread.high - spread.low) / 2 <= timing.median * policy.precision;
}

bool is_reproducible(const SamplingPolicy& policy, std::span<const Seconds> samples) {
  const auto taken = std::ssize(samples);
  if (taken < policy.least_samples) return false;
  if (taken >= samples_to_launch_noise) return true;
  // The median's standard error, from the quantiles one binomial deviation away, so that outliers do not
  // count.
  const std::vector<double> times = mapped(samples, [](Seconds time) { return time.count(); });
  const double deviation = 0.5 / std::sqrt(static_cast<double>(taken));
  const double error = (quantile(times, 0.5 + deviation) - quantile(times, 0.5 - deviation)) / 2;
  return error <= std::max(median(times) * least_launch_noise, least_launch_offset.count());
}

bool is_due(int pass, int passes, int count, int stagger) {
  const std::int64_t before = std::int64_t{pass} * count + stagger % passes;
  return (before + count) / passes > before / passes;
}

}  // namespace busgauge::measure
