#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "analysis/scopes.hpp"
#include "analysis/scopes/seating.hpp"
#include "analysis/scopes/tiers.hpp"
#include "core/error.hpp"

namespace busgauge {
namespace {

// Each holds the groups of one wave.
using GroupRounds = std::vector<std::vector<Group>>;

// Twin hosts give the same curves. On a larger cluster than this, only the first few get sweeps inside them,
// which keeps the result file small; the others are checked at one size.
constexpr std::size_t most_hosts_all_swept = 32;
constexpr int hosts_swept_in_a_large_cluster = 16;

constexpr std::size_t default_pair_rounds = 3;

void add_to_round(GroupRounds& rounds, std::size_t round, Group group) {
  if (group.size() < 2) return;
  rounds.resize(std::max(rounds.size(), round + 1));
  rounds[round].push_back(std::move(group));
}

GroupRounds groups_inside_hosts(const Seating& seating, Scope scope) {
  GroupRounds rounds;
  for (const SeatedHost& host : seating.hosts()) {
    if (scope == Scope::node) {
      Group whole = group_inside(host, host.gpus, scope, "");
      whole.name = host.name;
      add_to_round(rounds, 0, std::move(whole));
    } else if (host.node != nullptr && scope == Scope::nvlink) {
      for (const GpuSet& domain : connected_sets(*host.node, host.gpus, PathKind::nvlink))
        add_to_round(rounds, 0, group_inside(host, domain, scope, ""));
    } else if (host.node != nullptr && host.node->nvlinks_known) {  // else NVLink might pass for PCIe
      const std::vector<PcieTier> tiers = pcie_tiers(*host.node, host.gpus);
      for (std::size_t tier = 0; tier < tiers.size(); ++tier) {
        for (const GpuSet& set : tiers[tier].sets)
          add_to_round(rounds, tier, group_inside(host, set, scope, tiers[tier].name));
      }
    }
  }
  return rounds;
}

GroupRounds rail_groups(const Seating& seating) {
  GroupRounds rounds;
  for (int slot = 0, slots = seating.most_slots(); slot < slots; ++slot) {
    Group rail{.scope = Scope::rail, .name = fmt::format("rail {}", slot)};
    for (const SeatedHost& host : seating.hosts()) {
      if (slot < host.slots()) rail.members.push_back(host.ranks[slot]);
    }
    std::ranges::sort(rail.members);
    add_to_round(rounds, 0, std::move(rail));
  }
  return rounds;
}

GroupRounds network_pair_groups(const Seating& seating) {
  std::map<int, std::vector<int>> rails;
  for (const SeatedHost& host : seating.hosts()) {
    for (const int slot : host.ports) rails[slot].push_back(host.ranks[slot]);
  }
  GroupRounds rounds;
  for (const auto& [slot, ranks] : rails) {
    const std::vector<PairRound> pairs = sparse_pair_rounds(static_cast<int>(ranks.size()));
    for (std::size_t round = 0; round < pairs.size(); ++round) {
      for (const auto& [one, other] : pairs[round])
        add_to_round(rounds, round, seating.network_pair(ranks[one], ranks[other]));
    }
  }
  return rounds;
}

void add_gpu_pairs(GroupRounds& rounds, const SeatedHost& host, const std::vector<PairRound>& pairs) {
  for (std::size_t round = 0; round < pairs.size(); ++round) {
    for (const auto& [one, other] : pairs[round]) add_to_round(rounds, round, gpu_pair(host, one, other));
  }
}

class WavePlanner {
 public:
  WavePlanner(const Topology& topology, std::span<const Rank> ranks)
      : seating_(topology, ranks), rank_count_(ranks.size()) {}

  std::vector<Wave> plan_default() {
    // Of two scopes with the same members, the earlier one here keeps the group.
    for (const Scope scope : {Scope::world, Scope::nvlink, Scope::node, Scope::pcie, Scope::rail})
      add_scope(scope);
    if (!has_twins_inside()) add_covering_gpu_pairs();
    GroupRounds pairs = network_pair_groups(seating_);
    pairs.resize(default_pair_rounds);
    add(std::move(pairs), Depth::spot);
    return finish();
  }

  std::vector<Wave> plan_chosen(std::span<const Scope> scopes) {
    for (const Scope scope : scopes) {
      seen_.clear();
      add_scope(scope);
    }
    return finish();
  }

 private:
  bool large() const { return seating_.hosts().size() > most_hosts_all_swept; }

  void add_scope(Scope scope) {
    if (scope == Scope::world) {
      Group world{.scope = scope, .name = "world", .members = std::vector<int>(rank_count_)};
      std::iota(world.members.begin(), world.members.end(), 0);
      add({{std::move(world)}}, Depth::sweep);
    } else if (scope == Scope::rail) {
      add(rail_groups(seating_), Depth::sweep);
    } else if (scope == Scope::pairs) {
      GroupRounds rounds;
      for (const SeatedHost& host : seating_.hosts())
        add_gpu_pairs(rounds, host, all_pair_rounds(host.slots()));
      add_inside(std::move(rounds));
      add(network_pair_groups(seating_), large() ? Depth::spot : Depth::sweep);
    } else {
      add_inside(groups_inside_hosts(seating_, scope));
    }
  }

  bool has_twins_inside() const {
    return std::ranges::any_of(waves_, [&](const Wave& wave) {
      return wave.groups.size() > 1 && !seating_.spans_hosts(wave.groups.front());
    });
  }

  // A lone server with one tier gives the finder nothing to compare, so its GPUs are paired off.
  void add_covering_gpu_pairs() {
    GroupRounds rounds;
    for (const SeatedHost& host : seating_.hosts()) {
      if (host.node == nullptr) continue;
      std::vector<PairRound> pairs = sparse_pair_rounds(host.slots());
      pairs.resize(host.slots() % 2 == 0 ? 1 : default_pair_rounds);
      add_gpu_pairs(rounds, host, pairs);
    }
    add(std::move(rounds), Depth::spot);
  }

  void add_inside(GroupRounds rounds) {
    GroupRounds checked(rounds.size());
    const auto swept = [&](const Group& group) {
      return !large() || seating_.seat_of(group.members.front()).host < hosts_swept_in_a_large_cluster;
    };
    for (std::size_t round = 0; round < rounds.size(); ++round) {
      const auto rest = std::partition_point(rounds[round].begin(), rounds[round].end(), swept);
      checked[round].assign(rest, rounds[round].end());
      rounds[round].erase(rest, rounds[round].end());
    }
    add(std::move(rounds), Depth::sweep);
    add(std::move(checked), Depth::spot);
  }

  void add(GroupRounds rounds, Depth depth) {
    for (std::vector<Group>& groups : rounds) {
      std::erase_if(groups, [&](const Group& group) { return !seen_.insert(group.members).second; });
      if (!groups.empty()) waves_.push_back(wave_of(std::move(groups), depth));
    }
  }

  // From the inside out, so that a run which hangs on the network keeps what its hosts can do.
  std::vector<Wave> finish() {
    std::ranges::stable_sort(waves_, {}, [](const Wave& wave) { return wave.groups.front().scope; });
    return std::move(waves_);
  }

  Seating seating_;
  std::size_t rank_count_;
  std::set<std::vector<int>> seen_;
  std::vector<Wave> waves_;
};

std::string_view needs_of(Scope scope) {
  switch (scope) {
    case Scope::nvlink:
      return "two ranks on GPUs that NVLink joins";
    case Scope::pcie:
      return "two ranks on GPUs of one host that only PCIe joins";
    case Scope::node:
      return "two ranks on one host";
    case Scope::rail:
      return "ranks on two hosts";
    default:
      return "two ranks";
  }
}

}  // namespace

std::vector<Wave> plan_waves(const Topology& topology, std::span<const Rank> ranks,
                             std::span<const Scope> scopes) {
  if (ranks.size() < 2) return {};
  WavePlanner planner(topology, ranks);
  if (scopes.empty()) return planner.plan_default();
  std::vector<Wave> waves = planner.plan_chosen(scopes);
  if (waves.empty())
    throw InputError(
        "--scopes: nothing to measure, since {} needs {}. `busgauge topo` shows what was found, and "
        "--topology FILE replaces it",
        scopes.front(), needs_of(scopes.front()));
  return waves;
}

std::vector<Finding> empty_scope_notes(std::span<const Wave> waves, std::span<const Scope> scopes) {
  std::vector<Finding> notes;
  for (const Scope scope : scopes) {
    if (std::ranges::any_of(waves, [&](const Wave& wave) { return wave.groups.front().scope == scope; }))
      continue;
    notes.push_back({Severity::note, "--scopes",
                     fmt::format("The scope {} was not measured: it needs {}.", scope, needs_of(scope)), ""});
  }
  return notes;
}

}  // namespace busgauge
