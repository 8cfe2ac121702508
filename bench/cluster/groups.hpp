#pragma once

// The one planner of process groups: which ranks form a communicator, and which groups run at the same time.

#include <functional>
#include <span>
#include <vector>

#include "cluster/placement.hpp"
#include "cluster/switch_tree.hpp"

namespace busgauge::cluster {

enum class SizeCoverage {
  sweep,        // the user's collectives and sizes
  single_size,  // one large all_reduce, of the same size in every such round of a run
  one_way,      // a broadcast of that size from each end of a pair
};

// What a round times, unless it sweeps.
std::vector<Operation> operations_of(SizeCoverage coverage);

// Disjoint groups that run at once.
struct Round {
  std::vector<Group> groups;
  SizeCoverage coverage = SizeCoverage::sweep;
};

// In so many rounds each host, and each switch, meets both of its neighbours and one that is far away.
inline constexpr std::size_t default_pair_rounds = 3;

// Without `scopes`, the default: every tier once, and the pairs that the search for stragglers needs. The
// same on every rank and in every run. A scope that these ranks do not form gives no round.
std::vector<Round> plan_groups(const Placement& placement, std::span<const Scope> scopes = {});

// One axis of a device mesh: rank r works with the ranks r + k * stride that lie in its own aligned block of
// size * stride ranks.
struct MeshAxis {
  int size = 1;
  int stride = 1;
};

Round plan_groups(const Placement& placement, MeshAxis axis);
// The shape of each of those groups where ranks are numbered host by host, without listing them.
GroupShape shape_of(MeshAxis axis, int ranks_per_node);

// As ncclCommSplit: the ranks of each colour form a group. Throws InputError if a rank is alone.
Round split_groups(const Placement& placement, const std::function<std::uint64_t(int rank)>& colour);

// For searches that choose their own groups: two ranks on one host, two of the same local rank on different
// hosts, and a round of such groups.
Group gpu_pair(const PlacedHost& host, int local_rank, int other);
Group network_pair(const Placement& placement, int rank, int other);
Round round_of(const Placement& placement, std::vector<Group> groups, SizeCoverage coverage);

// Loads the uplinks of two switches that hang from the same one: on each rail, every host of the smaller gets
// a partner under the larger. Each `shift` gives it another.
std::vector<Group> uplink_pairs(const Placement& placement, const SwitchTree& tree, SwitchPair switches,
                                int shift);

}  // namespace busgauge::cluster
