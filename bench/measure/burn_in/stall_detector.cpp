#include "measure/burn_in/stall_detector.hpp"

#include <algorithm>
#include <utility>

#include "analysis/burn_in/burn_in.hpp"
#include "core/lists.hpp"

namespace busgauge::measure {
namespace {

constexpr std::size_t batches_remembered = 9;
constexpr double least_excess_over_usual = 2;
constexpr double nearly_all = 0.95;

// The lower of two middle values, since a first batch may have connected.
Seconds lower_median(std::vector<Seconds> times) {
  std::ranges::sort(times);
  return times[(times.size() - 1) / 2];
}

std::vector<int> hosts_with_at_least(Seconds least, const std::vector<Seconds>& by_host) {
  std::vector<int> hosts = first_numbers(by_host.size());
  std::erase_if(hosts, [&](int host) { return by_host[host] < least; });
  return hosts;
}

// Process 0 reads the clock without waiting for the others. One that is held up just then reports it with the
// batch that has ended, and yet delays the next. What does not fit in a batch therefore counts towards the
// next.
void carry_over(std::vector<Seconds>& by_host, Seconds length, std::vector<Seconds>& excess) {
  excess.resize(by_host.size());
  for (std::size_t host = 0; host < by_host.size(); ++host)
    by_host[host] += std::exchange(excess[host], std::max(by_host[host] - length, Seconds(0)));
}

}  // namespace

std::optional<Stall> StallDetector::observe(const Run& run, std::size_t first_group, const Batch& batch,
                                            TimedBatch timed) {
  carry_over(timed.pauses, timed.length, excess_pauses_);
  carry_over(timed.cpu_waits, timed.length, excess_cpu_waits_);

  std::deque<Times>& recent =
      recent_[{first_group, batch.operation, batch.bytes, batch.operations, batch.gemm}];
  // NCCL connects an algorithm when a communicator first uses it, and such a batch is traced.
  if (batch.trace) recent.clear();
  if (recent.size() == batches_remembered) recent.pop_front();
  recent.push_back({timed.length, timed.unhindered(), timed.waits});

  const Seconds usual = lower_median(mapped(recent, &Times::length));
  const Seconds excess = timed.length - usual;
  const Seconds least = std::max(analysis::shortest_stall, usual * least_excess_over_usual);
  if (excess < least) return std::nullopt;

  Stall stall{
      .start = timed.end - timed.length, .duration = excess, .collective = batch.operation.collective};
  const Seconds pause = std::ranges::max(timed.pauses);
  // Ranks that spin on shared cores wait for them during a link's stall too, but then they also get as much
  // more CPU as the batch is longer. A rank that is starved gets about what it always needs.
  const Seconds usual_unhindered = lower_median(mapped(recent, &Times::unhindered));
  const bool starved = timed.unhindered() - usual_unhindered <
                       std::min(excess / 2, usual_unhindered * least_excess_over_usual);
  if (pause >= excess / 2) {
    stall.cause = StallCause::paused;
    stall.hosts = hosts_with_at_least(excess / 2, timed.pauses);
  } else if (starved) {
    stall.cause = StallCause::paused;
    stall.hosts = hosts_with_at_least(std::ranges::max(timed.cpu_waits) * nearly_all, timed.cpu_waits);
  } else if (excess - pause < least) {
    return std::nullopt;
  } else {
    // A rank that comes late keeps its group waiting and does not wait itself. Its group is not the cause.
    for (std::size_t group = 0; group < timed.waits.size(); ++group) {
      const Seconds usual_wait =
          lower_median(mapped(recent, [&](const Times& times) { return times.waits[group]; }));
      if (timed.waits[group] - usual_wait < excess / 2) continue;
      if (!stall.group) stall.group = first_group + group;
      append(stall.hosts, analysis::hosts_of_group(run, first_group + group));
    }
    stall.hosts = sorted_distinct(std::move(stall.hosts));
  }
  if (stall.hosts.size() == timed.pauses.size()) stall.hosts.clear();
  if (timed.pauses.size() == 1) stall.hosts = {0};
  return stall;
}

}  // namespace busgauge::measure
