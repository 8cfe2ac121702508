#pragma once

// Compares each group with its peers, and names the fewest parts that explain the slow groups.

#include <span>
#include <vector>

#include "cluster/groups.hpp"
#include "core/measurements.hpp"

namespace busgauge::analysis {

// Smaller messages measure latency, not a link, unless the link is very slow.
inline constexpr Bytes least_judged_bytes = mib;

// The shares are of the rate that a group's peers reach.
struct StragglerLimits {
  Bytes least_bytes = least_judged_bytes;
  double slow_below = 0.85;  // midway between a healthy link and one at 70%
  // For a pair to clear both of its ends. It is higher because, where few pairs are healthy, one disturbed
  // reading lowers what the peers seem to reach.
  double cleared_above = 0.92;

  // For conclusions that have no healthy control beside them.
  double far_below() const { return slow_below * slow_below; }
};

// Rounds at a single size that would confirm or clear the present suspects. Append their groups and points to
// the run and call again, until nothing is returned; that takes a bounded number of calls.
std::vector<cluster::Round> plan_retests(const Run& run, const StragglerLimits& limits = {});

// Faults for parts that retests confirmed; warnings for what is slow but unconfirmed or cannot be placed.
std::vector<Finding> find_stragglers(const Run& run, const StragglerLimits& limits = {});

// A fault if the run found the leaves more oversubscribed than a system that describes its leaves allows.
std::vector<Finding> quoted_uplink_findings(const Run& run, const ClusterTopology& system);

// A run fails leaves that are oversubscribed beyond the usual designs. Where the quote has that ratio, the
// fault becomes a warning.
void allow_quoted_oversubscription(std::span<Finding> findings, const ClusterTopology& system);

}  // namespace busgauge::analysis
