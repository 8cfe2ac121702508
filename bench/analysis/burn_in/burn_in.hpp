#pragma once

// What follows from a run's stalls, its readings over time and the tails of its samples.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "core/measurements.hpp"

namespace busgauge::analysis {

// Half of TCP's shortest retransmission timeout, and far above an operating system's usual jitter.
inline constexpr Seconds shortest_stall{0.1};

// Ascending values of Rank::node.
using HostNumbers = std::vector<int>;

int host_count(const Run& run);
std::vector<std::string> host_names(const Run& run);
HostNumbers hosts_of_group(const Run& run, std::size_t group);
Subject gpu_of_rank(const Run& run, std::size_t rank);

// Whether an event that touched these hosts, or all if there are none, can be a link's doing. Without a link
// of their own, ranks share the processors, or the GPU, with whatever else runs there.
inline bool is_on_links(const Run& run, const HostNumbers& hosts) {
  return run.on_interconnect() || hosts.size() != 1;
}

// Each event touched some hosts, or all if it lists none. For each, the hosts that are to blame: its only
// one, or those that turn up in too many events, with changing partners, for chance.
std::vector<HostNumbers> blame_hosts(std::span<const HostNumbers> events, int hosts);

// For each of Run::stalls, the hosts that are to blame; none where the evidence does not tell.
std::vector<HostNumbers> blame_stalls(const Run& run);

// Whether one of the stalls from `first` on, not a pause, has no host to blame.
bool has_unplaced_stall(const Run& run, std::size_t first);

std::vector<Finding> stall_findings(const Run& run);
// A bandwidth that fell and stayed low, throttling, and Xid errors.
std::vector<Finding> trend_findings(const Run& run);
// Both of the above.
std::vector<Finding> burn_in_findings(const Run& run);

// What a report adds to a run's own findings: a long tail in its samples, and what a burn-in that has not
// finished shows so far.
std::vector<Finding> sample_findings(const Run& run);

}  // namespace busgauge::analysis
