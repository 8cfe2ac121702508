#include "cluster/groups.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "cluster/tiers.hpp"
#include "core/error.hpp"
#include "core/lists.hpp"

namespace busgauge::cluster {
namespace {

// Each holds the groups of one round.
using GroupRounds = std::vector<std::vector<Group>>;

// Identical hosts give the same curves. On a larger cluster than this, only the first few get sweeps inside
// them, which keeps the result file small; the others are checked at one size.
constexpr std::size_t most_hosts_all_swept = 32;
constexpr int hosts_swept_in_a_large_cluster = 16;

Group group_inside(const PlacedHost& host, const GpuSet& gpus, Scope scope, Tier tier) {
  Group group{
      .scope = scope,
      .name = fmt::format("{} {} {}", host.name, host.node != nullptr ? "gpu" : "slot", format_ranges(gpus)),
      .tier = std::move(tier)};
  for (const int gpu : gpus)
    group.members.push_back(host.ranks[std::ranges::find(host.gpus, gpu) - host.gpus.begin()]);
  std::ranges::sort(group.members);
  return group;
}

// The ranks that have each key, ascending.
template <class KeyOf>
auto ranks_by(const Placement& placement, KeyOf key_of) {
  std::map<std::invoke_result_t<KeyOf, int>, std::vector<int>> ranks;
  for (int rank = 0; rank < placement.rank_count(); ++rank) ranks[key_of(rank)].push_back(rank);
  return ranks;
}

void add_to_round(GroupRounds& rounds, std::size_t round, Group group) {
  if (group.size() < 2) return;
  rounds.resize(std::max(rounds.size(), round + 1));
  rounds[round].push_back(std::move(group));
}

// The hosts of a clique form one NVLink domain.
void add_clique_groups(GroupRounds& rounds, const Placement& placement) {
  const auto clique_of = [&](int rank) { return placement.host_of(rank).clique(); };
  int number = 0;
  for (auto& [clique, members] : ranks_by(placement, clique_of)) {
    if (!clique.empty())
      add_to_round(rounds, 0, {Scope::nvlink, fmt::format("clique {}", number++), {}, std::move(members)});
  }
}

GroupRounds groups_inside_hosts(const Placement& placement, Scope scope) {
  GroupRounds rounds;
  if (scope == Scope::nvlink) add_clique_groups(rounds, placement);
  for (const PlacedHost& host : placement.hosts()) {
    if (scope == Scope::node) {
      Group whole = group_inside(host, host.gpus, scope, {});
      whole.name = host.name;
      add_to_round(rounds, 0, std::move(whole));
    } else if (host.node != nullptr && scope == Scope::nvlink) {
      if (!host.node->nvlink_clique.empty()) continue;
      for (const GpuSet& domain : connected_sets(*host.node, host.gpus, PathKind::nvlink))
        add_to_round(rounds, 0, group_inside(host, domain, scope, {}));
    } else if (host.node != nullptr && host.node->nvlinks_known) {  // else NVLink might pass for PCIe
      const std::vector<PcieTier> tiers = pcie_tiers(*host.node, host.gpus);
      for (std::size_t tier = 0; tier < tiers.size(); ++tier) {
        for (const GpuSet& set : tiers[tier].sets)
          add_to_round(rounds, tier, group_inside(host, set, scope, tiers[tier].tier));
      }
    }
  }
  return rounds;
}

// Inside a clique NCCL takes NVLink, so a group there would test no rail.
void add_network_group(GroupRounds& rounds, std::size_t round, const Placement& placement, Group group) {
  if (placement.needs_network(group)) add_to_round(rounds, round, std::move(group));
}

GroupRounds rail_groups(const Placement& placement) {
  GroupRounds rounds;
  for (auto& [rail, members] : ranks_by(placement, [&](int rank) { return placement.local_rank_of(rank); }))
    add_network_group(rounds, 0, placement,
                      {Scope::rail, fmt::format("rail {}", rail), {}, std::move(members)});
  return rounds;
}

// The first host of each clique, then the second, and so on, so that neighbours meet over the network.
std::vector<int> hosts_across_cliques(const Placement& placement, const std::vector<int>& hosts) {
  std::map<std::string_view, int> taken;
  std::multimap<int, int> by_turn;
  for (const int index : hosts) {
    const PlacedHost& host = placement.hosts()[index];
    by_turn.emplace(host.clique().empty() ? 0 : taken[host.clique()]++, index);
  }
  return mapped(by_turn, [](const auto& entry) { return entry.second; });
}

// All ranks under each leaf switch that has several hosts.
GroupRounds leaf_groups(const Placement& placement, const SwitchTree& tree) {
  GroupRounds rounds;
  if (tree.flat()) return rounds;
  const auto leaf_of = [&](int rank) { return tree.leaf_of(placement.host_index_of(rank)); };
  for (auto& [leaf, members] : ranks_by(placement, leaf_of)) {
    if (tree[leaf].hosts.size() > 1)
      add_network_group(rounds, 0, placement, {Scope::leaf_switch, tree[leaf].name, {}, std::move(members)});
  }
  return rounds;
}

// For each rail, the ranks of these hosts that have a NIC to themselves.
std::map<int, std::vector<int>> nic_users_by_rail(const Placement& placement, const std::vector<int>& hosts) {
  std::map<int, std::vector<int>> rails;
  for (const int index : hosts_across_cliques(placement, hosts)) {
    const PlacedHost& host = placement.hosts()[index];
    for (const int local_rank : host.nic_users) rails[local_rank].push_back(host.ranks[local_rank]);
  }
  return rails;
}

void add_network_pairs(GroupRounds& rounds, const Placement& placement, const std::vector<int>& hosts) {
  for (const auto& [local_rank, ranks] : nic_users_by_rail(placement, hosts)) {
    const std::vector<PairRound> pairs = sparse_pair_rounds(static_cast<int>(ranks.size()));
    for (std::size_t round = 0; round < pairs.size(); ++round) {
      for (const auto& [one, other] : pairs[round])
        add_network_group(rounds, round, placement, network_pair(placement, ranks[one], ranks[other]));
    }
  }
}

// They cross no uplink, so that they judge the hosts alone.
GroupRounds pairs_inside_leaves(const Placement& placement, const SwitchTree& tree) {
  GroupRounds rounds;
  for (const NetworkSwitch& each : tree.switches()) {
    if (each.level == 0) add_network_pairs(rounds, placement, each.hosts);
  }
  return rounds;
}

// Each switch meets some of those that hang from the same one, and all switches of a level do so at once.
// Neighbours in order of size meet, since a small switch cannot fill a large one's uplinks.
GroupRounds pairs_across_uplinks(const Placement& placement, const SwitchTree& tree) {
  GroupRounds rounds;
  for (const NetworkSwitch& parent : tree.switches()) {
    std::vector<int> children = parent.children;
    std::ranges::stable_sort(children, std::greater{}, [&](int child) { return tree[child].hosts.size(); });
    const std::vector<PairRound> pairs = sparse_pair_rounds(static_cast<int>(children.size()));
    const std::size_t count = std::min(children.size(), default_pair_rounds);
    for (std::size_t round = 0; round < count; ++round) {
      for (const auto& [one, other] : pairs[round]) {
        for (Group& pair :
             uplink_pairs(placement, tree, {children[one], children[other]}, static_cast<int>(round)))
          add_network_group(rounds, (parent.level - 1) * default_pair_rounds + round, placement,
                            std::move(pair));
      }
    }
  }
  return rounds;
}

void add_gpu_pairs(GroupRounds& rounds, const PlacedHost& host, const std::vector<PairRound>& pairs) {
  for (std::size_t round = 0; round < pairs.size(); ++round) {
    for (const auto& [one, other] : pairs[round]) add_to_round(rounds, round, gpu_pair(host, one, other));
  }
}

class GroupPlanner {
 public:
  explicit GroupPlanner(const Placement& placement) : placement_(placement), tree_(placement) {}

  std::vector<Round> plan_default() {
    // Of two scopes with the same members, the earlier one here keeps the group.
    for (const Scope scope :
         {Scope::world, Scope::nvlink, Scope::node, Scope::pcie, Scope::rail, Scope::leaf_switch})
      add_scope(scope);
    if (!has_peers_inside()) add_covering_gpu_pairs();
    add_checking_pairs();
    return finish();
  }

  std::vector<Round> plan_chosen(std::span<const Scope> scopes) {
    for (const Scope scope : scopes) {
      seen_.clear();
      add_scope(scope);
      if (scope == Scope::leaf_switch && !tree_.flat() && std::ranges::count(scopes, Scope::pairs) == 0)
        add_checking_pairs();
    }
    return finish();
  }

 private:
  bool large() const { return placement_.hosts().size() > most_hosts_all_swept; }

  void add_scope(Scope scope) {
    if (scope == Scope::world) {
      add({{{scope, "world", {}, first_numbers(placement_.rank_count())}}}, SizeCoverage::sweep);
    } else if (scope == Scope::rail) {
      add(rail_groups(placement_), SizeCoverage::sweep);
    } else if (scope == Scope::leaf_switch) {
      add(leaf_groups(placement_, tree_), SizeCoverage::sweep);
    } else if (scope == Scope::pairs) {
      GroupRounds rounds;
      for (const PlacedHost& host : placement_.hosts())
        add_gpu_pairs(rounds, host, all_pair_rounds(host.size()));
      add_inside(std::move(rounds));
      for (const auto pairs : {pairs_inside_leaves, pairs_across_uplinks})
        add(pairs(placement_, tree_), large() ? SizeCoverage::single_size : SizeCoverage::sweep);
    } else {
      add_inside(groups_inside_hosts(placement_, scope));
    }
  }

  void add_checking_pairs() {
    // A leaf of two ranks has been swept, but pairs are compared at one size.
    for (const Round& round : rounds_) {
      for (const Group& group : round.groups) {
        if (group.scope == Scope::leaf_switch) seen_.erase(group.members);
      }
    }
    GroupRounds pairs = pairs_inside_leaves(placement_, tree_);
    pairs.resize(default_pair_rounds);
    add(std::move(pairs), SizeCoverage::single_size);
    add(pairs_across_uplinks(placement_, tree_), SizeCoverage::single_size);
  }

  bool has_peers_inside() const {
    return std::ranges::any_of(rounds_, [&](const Round& round) {
      return round.groups.size() > 1 && !placement_.spans_hosts(round.groups.front());
    });
  }

  // A lone server with one tier has no groups to compare, so its GPUs are paired off.
  void add_covering_gpu_pairs() {
    GroupRounds rounds;
    for (const PlacedHost& host : placement_.hosts()) {
      if (host.node == nullptr) continue;
      std::vector<PairRound> pairs = sparse_pair_rounds(host.size());
      pairs.resize(host.size() % 2 == 0 ? 1 : default_pair_rounds);
      add_gpu_pairs(rounds, host, pairs);
    }
    add(std::move(rounds), SizeCoverage::single_size);
  }

  void add_inside(GroupRounds rounds) {
    GroupRounds checked(rounds.size());
    const auto swept = [&](const Group& group) {
      return !large() || placement_.host_index_of(group.members.front()) < hosts_swept_in_a_large_cluster;
    };
    for (std::size_t round = 0; round < rounds.size(); ++round) {
      const auto rest = std::stable_partition(rounds[round].begin(), rounds[round].end(), swept);
      checked[round].assign(rest, rounds[round].end());
      rounds[round].erase(rest, rounds[round].end());
    }
    add(std::move(rounds), SizeCoverage::sweep);
    add(std::move(checked), SizeCoverage::single_size);
  }

  void add(GroupRounds rounds, SizeCoverage coverage) {
    for (std::vector<Group>& groups : rounds) {
      std::erase_if(groups, [&](const Group& group) { return !seen_.insert(group.members).second; });
      if (!groups.empty()) rounds_.push_back(round_of(placement_, std::move(groups), coverage));
    }
  }

  // From the inside out, so that a run which hangs on the network keeps what its hosts can do.
  std::vector<Round> finish() {
    std::ranges::stable_sort(rounds_, {}, [](const Round& round) { return round.groups.front().scope; });
    return std::move(rounds_);
  }

  const Placement& placement_;
  SwitchTree tree_;
  std::set<std::vector<int>> seen_;
  std::vector<Round> rounds_;
};

}  // namespace

std::vector<Operation> operations_of(SizeCoverage coverage) {
  if (coverage != SizeCoverage::one_way) return {default_operation(Collective::all_reduce)};
  std::vector<Operation> broadcasts(2, default_operation(Collective::broadcast));
  broadcasts.back().root = 1;
  return broadcasts;
}

std::vector<Round> plan_groups(const Placement& placement, std::span<const Scope> scopes) {
  if (placement.rank_count() < 2) return {};
  GroupPlanner planner(placement);
  return scopes.empty() ? planner.plan_default() : planner.plan_chosen(scopes);
}

Round plan_groups(const Placement& placement, MeshAxis axis) {
  const int block = axis.size * axis.stride;
  Round round = split_groups(placement, [&](int rank) { return rank / block * block + rank % axis.stride; });
  for (Group& group : round.groups) {
    if (!group.concurrent) continue;
    group.name = "ranks " + format_ranges(group.members);
    group.scope = placement.spans_hosts(group) ? Scope::rail : Scope::node;
  }
  return round;
}

GroupShape shape_of(MeshAxis axis, int ranks_per_node) {
  // Groups that straddle nodes unevenly count as spread over more nodes, with equal numbers on each.
  const int local = ranks_per_node % axis.stride == 0 ? std::gcd(ranks_per_node / axis.stride, axis.size) : 1;
  GroupShape shape{.nodes = axis.size / local, .groups_per_node = ranks_per_node / local};
  if (shape.nodes > 1) shape.node_stride = std::max(axis.stride / ranks_per_node, 1);
  for (int i = 0; i < local; ++i) shape.local_gpus.push_back(i * axis.stride);
  return shape;
}

Round split_groups(const Placement& placement, const std::function<std::uint64_t(int rank)>& colour) {
  std::vector<Group> groups;
  for (auto& [key, members] : ranks_by(placement, colour)) {
    const bool whole = std::ssize(members) == placement.rank_count();
    groups.push_back({.name = whole ? "world" : fmt::format("group {}", key), .members = std::move(members)});
  }
  return round_of(placement, std::move(groups), SizeCoverage::sweep);
}

Group gpu_pair(const PlacedHost& host, int local_rank, int other) {
  const auto [low, high] = std::minmax(host.gpus[local_rank], host.gpus[other]);
  const bool known = host.node != nullptr && host.node->nvlinks_known;
  return group_inside(host, {low, high}, Scope::pairs,
                      tier_of_path(known ? path_between(*host.node, low, high) : Path{}));
}

Group network_pair(const Placement& placement, int rank, int other) {
  const auto [low, high] = std::minmax(rank, other);
  std::string name = fmt::format("{} + {}", placement.host_of(low).name, placement.host_of(high).name);
  if (placement.host_of(low).size() > 1) name += fmt::format(" rail {}", placement.local_rank_of(low));
  return {Scope::pairs, std::move(name), {.between_hosts = true}, {low, high}};
}

std::vector<Group> uplink_pairs(const Placement& placement, const SwitchTree& tree, SwitchPair switches,
                                int shift) {
  std::map<int, std::vector<int>> second = nic_users_by_rail(placement, tree[switches.second].hosts);
  std::vector<Group> pairs;
  for (auto& [rail, few] : nic_users_by_rail(placement, tree[switches.first].hosts)) {
    std::vector<int>& many = second[rail];
    if (few.size() > many.size()) few.swap(many);
    for (std::size_t index = 0; index < few.size(); ++index) {
      pairs.push_back(network_pair(placement, few[index], many[(index + shift) % many.size()]));
      pairs.back().tier.uplink_level = tree[tree[switches.first].parent].level;
    }
  }
  return pairs;
}

Round round_of(const Placement& placement, std::vector<Group> groups, SizeCoverage coverage) {
  std::vector<std::set<std::size_t>> groups_on(placement.hosts().size());
  for (std::size_t index = 0; index < groups.size(); ++index) {
    for (const int rank : groups[index].members) groups_on[placement.host_index_of(rank)].insert(index);
  }
  for (Group& group : groups) {
    std::size_t most = 1;
    for (const int rank : group.members)
      most = std::max(most, groups_on[placement.host_index_of(rank)].size());
    group.concurrent = groups.size() > 1;
    group.groups_per_node = static_cast<int>(most);
  }
  return {std::move(groups), coverage};
}

}  // namespace busgauge::cluster
