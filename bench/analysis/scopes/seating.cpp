#include "analysis/scopes/seating.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "analysis/scopes/tiers.hpp"

namespace busgauge {
namespace {

// GPUs that share a NIC would only measure each other's traffic, so each NIC gets one of them.
std::vector<int> port_slots(const SeatedHost& host) {
  if (host.node == nullptr) return {0};
  std::vector<int> ports;
  std::map<std::vector<int>, std::size_t> users;
  for (int slot = 0; slot < host.slots(); ++slot) {
    const std::vector<int> nics = nearest_nics(*host.node, host.gpus[slot]);
    if (users[nics]++ < std::max<std::size_t>(nics.size(), 1)) ports.push_back(slot);
  }
  return ports;
}

bool each_has_a_gpu(const GpuSet& gpus, const Node& node) {
  return gpus.front() >= 0 && gpus.back() < std::ssize(node.gpus) &&
         std::ranges::adjacent_find(gpus) == gpus.end();
}

}  // namespace

Seating::Seating(const Topology& topology, std::span<const Rank> ranks) : seats_(ranks.size()) {
  std::map<int, std::vector<int>> by_node;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) by_node[ranks[rank].node].push_back(rank);
  for (auto& [node, members] : by_node) {
    std::ranges::stable_sort(members, {}, [&](int rank) { return ranks[rank].local; });
    SeatedHost host{.name = ranks[members.front()].host, .ranks = members};
    for (const int rank : members) {
      seats_[rank] = {static_cast<int>(hosts_.size()), static_cast<int>(host.gpus.size())};
      host.gpus.push_back(ranks[rank].local);
    }
    if (node >= 0 && node < std::ssize(topology.nodes) && each_has_a_gpu(host.gpus, topology.nodes[node])) {
      host.node = &topology.nodes[node];
    } else {
      std::iota(host.gpus.begin(), host.gpus.end(), 0);
    }
    host.ports = port_slots(host);
    hosts_.push_back(std::move(host));
  }
}

int Seating::most_slots() const {
  return hosts_.empty() ? 0 : std::ranges::max_element(hosts_, {}, &SeatedHost::slots)->slots();
}

bool Seating::spans_hosts(const Group& group) const {
  const int first = seats_[group.members.front()].host;
  return std::ranges::any_of(group.members, [&](int rank) { return seats_[rank].host != first; });
}

Group Seating::network_pair(int rank, int other) const {
  const auto [low, high] = std::minmax(rank, other);
  std::string name = fmt::format("{} + {}", host_of(low).name, host_of(high).name);
  if (host_of(low).slots() > 1) name += fmt::format(" rail {}", seats_[low].slot);
  return {.scope = Scope::pairs, .name = std::move(name), .tier = "between hosts", .members = {low, high}};
}

Group group_inside(const SeatedHost& host, const GpuSet& gpus, Scope scope, std::string tier) {
  Group group{
      .scope = scope,
      .name = fmt::format("{} {} {}", host.name, host.node != nullptr ? "gpu" : "slot", format_ranges(gpus)),
      .tier = std::move(tier)};
  for (const int gpu : gpus)
    group.members.push_back(host.ranks[std::ranges::find(host.gpus, gpu) - host.gpus.begin()]);
  std::ranges::sort(group.members);
  return group;
}

Group gpu_pair(const SeatedHost& host, int slot, int other) {
  const auto [low, high] = std::minmax(host.gpus[slot], host.gpus[other]);
  const bool known = host.node != nullptr && host.node->nvlinks_known;
  return group_inside(host, {low, high}, Scope::pairs,
                      tier_of_path(known ? path_between(*host.node, low, high) : Path{}));
}

Wave wave_of(std::vector<Group> groups, Depth depth) {
  for (Group& group : groups) group.concurrent = groups.size() > 1;
  return {std::move(groups), depth};
}

}  // namespace busgauge
