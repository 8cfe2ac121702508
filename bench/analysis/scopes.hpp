#pragma once

// Which groups of ranks to measure, and which of them at the same time.

#include <span>
#include <vector>

#include "core/measurements.hpp"

namespace busgauge {

enum class Depth {
  sweep,  // the user's collectives and sizes
  spot,   // one large all_reduce, of the same size in every such wave of a run
};

struct Wave {
  std::vector<Group> groups;  // disjoint, measured at once
  Depth depth = Depth::sweep;
};

// Without `scopes`, the default: every tier once and the finder's pairs. The same on every rank and in every
// run; empty for a single rank. Throws InputError if these ranks form none of the scopes that were asked for.
// Topology::nodes goes by Rank::node, and may be empty.
std::vector<Wave> plan_waves(const Topology& topology, std::span<const Rank> ranks,
                             std::span<const Scope> scopes = {});

// A note for each scope that was asked for and has no group.
std::vector<Finding> empty_scope_notes(std::span<const Wave> waves, std::span<const Scope> scopes);

// Replaces run.topology with one from a file, a node for each host of run.ranks; a file of one node describes
// every host. Ranks that share a GPU get a Rank::local each. Throws InputError if the ranks do not fit.
void apply_topology(Run& run, const Topology& given);

}  // namespace busgauge
