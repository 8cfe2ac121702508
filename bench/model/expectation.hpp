#pragma once

// Collective times on a cluster, for groups of ranks chosen by scope, by count or by name.

#include <span>
#include <string>
#include <vector>

#include "model/cluster.hpp"

namespace busgauge {

struct PlacedGroup {
  Scope scope = Scope::world;
  std::string name;
  Footprint footprint;
};

// One group for each tier of the scope that the cluster has; twins are not repeated.
std::vector<PlacedGroup> groups_of_scope(const Cluster& cluster, Scope scope);

// "0,1,4,5" or "0-3" is one group of those ranks; "8" or "2,4,8" is a group for each count, packed in order.
// A list counts if it has no 0 and no range, and either each entry divides the next or one is no rank's
// number.
std::vector<PlacedGroup> groups_of_ranks(const Cluster& cluster, std::string_view list);

struct ExpectedCurve {
  PlacedGroup group;
  Collective collective = Collective::all_reduce;
  std::vector<std::pair<Bytes, Estimate>> points;  // sizes as nccl-tests rounds them
};

struct Expectation {
  Cluster cluster;
  std::vector<ExpectedCurve> curves;
  std::vector<Finding> advice;  // where the figures are in doubt, and what to ask the vendor
};

Expectation expect_on(Cluster cluster, std::span<const PlacedGroup> groups,
                      std::span<const Collective> collectives, std::span<const Bytes> sizes);

}  // namespace busgauge
