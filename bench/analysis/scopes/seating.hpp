#pragma once

// The ranks of a run, host by host, and the groups that can be made of them.

#include <span>
#include <string>
#include <vector>

#include "analysis/scopes.hpp"

namespace busgauge {

struct SeatedHost {
  std::string name;
  const Node* node = nullptr;  // null if its GPUs are unknown, or its ranks share one
  std::vector<int> ranks;      // by slot, in the order of their GPUs
  GpuSet gpus;                 // by slot; without a node, the slots' own numbers
  std::vector<int> ports;      // one slot for each NIC that its GPUs use; slot 0 where that is unknown

  int slots() const { return static_cast<int>(ranks.size()); }
};

struct Seat {
  int host = 0;
  int slot = 0;
};

// Refers to the topology.
class Seating {
 public:
  Seating(const Topology& topology, std::span<const Rank> ranks);

  const std::vector<SeatedHost>& hosts() const { return hosts_; }
  Seat seat_of(int rank) const { return seats_[rank]; }
  const SeatedHost& host_of(int rank) const { return hosts_[seats_[rank].host]; }
  int gpu_of(int rank) const { return host_of(rank).gpus[seats_[rank].slot]; }
  int most_slots() const;
  bool spans_hosts(const Group& group) const;

  // Two ranks in the same slot of different hosts.
  Group network_pair(int rank, int other) const;

 private:
  std::vector<SeatedHost> hosts_;
  std::vector<Seat> seats_;
};

// `gpus` is a subset of host.gpus.
Group group_inside(const SeatedHost& host, const GpuSet& gpus, Scope scope, std::string tier);

// Of two slots, with the kind of path between them as the tier.
Group gpu_pair(const SeatedHost& host, int slot, int other);

// The wave marks its groups as concurrent if it has several.
Wave wave_of(std::vector<Group> groups, Depth depth);

}  // namespace busgauge
