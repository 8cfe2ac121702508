// A host with a slow group runs that tier again, and then all of its GPU pairs, beside a healthy host. A GPU
// is accused when it is slow with every partner of some kind; a bridge when its pair alone is slow.

#include <algorithm>
#include <map>
#include <set>

#include "analysis/stragglers/peer_comparison.hpp"
#include "cluster/tiers.hpp"
#include "core/lists.hpp"

namespace busgauge::analysis {
namespace {

using HostReadings = std::map<int, std::vector<const GroupRate*>>;

HostReadings readings_by_host(const cluster::Placement& placement,
                              const std::vector<const GroupRate*>& readings) {
  HostReadings hosts;
  for (const GroupRate* reading : readings)
    hosts[placement.host_index_of(reading->group->members[0])].push_back(reading);
  return hosts;
}

void add_all_pairs(std::vector<Group>& groups, const cluster::Placement& placement,
                   const std::vector<int>& ranks) {
  for (const cluster::PairRound& round : cluster::all_pair_rounds(static_cast<int>(ranks.size()))) {
    for (const auto& [one, other] : round)
      groups.push_back(cluster::gpu_pair(placement.host_of(ranks[one]), placement.local_rank_of(ranks[one]),
                                         placement.local_rank_of(ranks[other])));
  }
}

class HostSearch {
 public:
  HostSearch(const cluster::Placement& placement, int host, std::vector<const GroupRate*> retests)
      : placement_(placement), host_(placement.hosts()[host]), retests_(std::move(retests)) {}

  void conclude(std::vector<const GroupRate*> first_pass, SearchResult& found) {
    std::ranges::stable_sort(first_pass, {}, [](const GroupRate* reading) { return reading->group->size(); });
    std::vector<const GroupRate*> confirmed;
    for (const GroupRate* reading : first_pass) {
      if (!reading->slow()) continue;
      const std::vector<const GroupRate*> again = retests_of(*reading->group);
      if (confirm_slowness(again)) {
        confirmed.push_back(again.back());
      } else if (std::ranges::none_of(again, &GroupRate::normal)) {
        found.findings.push_back(unconfirmed_finding(Subject::of_group(reading->group->name), *reading));
        found.findings.back().evidence.push_back({"faulty_hosts", HostName{host_.name}});
      }
    }
    for (const GroupRate* group : confirmed) {
      for (const int rank : group->group->members) accuse_gpu_if_slow(rank);
    }
    for (const GroupRate* group : confirmed) {
      if (!explained(*group->group)) accuse_bridges_or_group(*group);
    }
    std::set<int> ranks;
    for (const std::vector<int>& part : parts_) ranks.insert(part.begin(), part.end());
    if (ranks.size() == host_.ranks.size() && placement_.hosts().size() > 1)
      findings_ = {whole_host(*confirmed.front())};
    append(found.findings, findings_);
    // A slow bridge says nothing about the NICs beside it.
    if (ranks.size() == host_.ranks.size()) found.explained.insert(ranks.begin(), ranks.end());
    for (const std::vector<int>& part : parts_) {
      if (part.size() == 1) found.explained.insert(part[0]);
    }
  }

 private:
  std::vector<const GroupRate*> retests_of(const Group& group) const {
    std::vector<const GroupRate*> again = retests_;
    std::erase_if(again, [&](const GroupRate* retest) {
      return retest->group->scope != group.scope || retest->group->tier != group.tier ||
             retest->group->members != group.members;
    });
    return again;
  }

  bool explained(const Group& group) const {
    return std::ranges::any_of(
        parts_, [&](const std::vector<int>& part) { return std::ranges::includes(group.members, part); });
  }

  std::vector<const GroupRate*> pairs_of(int rank, int peer_class, Pace pace) const {
    std::vector<const GroupRate*> pairs = retests_;
    std::erase_if(pairs, [&](const GroupRate* pair) {
      return pair->group->scope != Scope::pairs || pair->peer_class != peer_class || pair->pace != pace ||
             !std::ranges::binary_search(pair->group->members, rank);
    });
    return pairs;
  }

  void accuse(std::vector<int> part, Code code, Subject subject, std::vector<Field> evidence) {
    parts_.push_back(std::move(part));
    findings_.push_back({code, Severity::fault, std::move(subject), std::move(evidence)});
  }

  void accuse_gpu_if_slow(int rank) {
    std::set<int> peer_classes;
    for (const GroupRate* retest : retests_) peer_classes.insert(retest->peer_class);
    for (const int peer_class : peer_classes) {
      if (explained({.members = {rank}}) || !pairs_of(rank, peer_class, Pace::normal).empty()) continue;
      std::vector<const GroupRate*> slow = pairs_of(rank, peer_class, Pace::slow);
      std::erase_if(slow, [&](const GroupRate* pair) {
        return std::ranges::all_of(pair->group->members,
                                   [&](int end) { return pairs_of(end, peer_class, Pace::normal).empty(); });
      });
      std::set<std::vector<int>> partners;
      for (const GroupRate* pair : slow) partners.insert(pair->group->members);
      if (partners.size() < 2) continue;
      const int gpu = placement_.gpu_of(rank);
      accuse({rank}, Code::slow_gpu, Subject::of_device(host_.name, fmt::format("gpu {}", gpu)),
             {{"gpu", gpu},
              {"partners", partners.size()},
              {"tier", format_tier(slow[0]->group->tier)},
              {"group", GroupName{slow[0]->group->name}},
              {"shortfall", shortfall_of(*slow[0])}});
    }
  }

  bool over_nvlink(const Group& pair) const {
    return host_.node != nullptr && pair.size() == 2 &&
           path_between(*host_.node, placement_.gpu_of(pair.members[0]), placement_.gpu_of(pair.members[1]))
                   .kind == PathKind::nvlink;
  }

  void accuse_bridges_or_group(const GroupRate& slow) {
    const Group& group = *slow.group;
    std::vector<const GroupRate*> bridges = retests_;
    std::erase_if(bridges, [&](const GroupRate* pair) {
      return pair->group->scope != Scope::pairs || !confirm_slowness(retests_of(*pair->group)) ||
             !over_nvlink(*pair->group) || !std::ranges::includes(group.members, pair->group->members);
    });
    if (over_nvlink(group)) bridges = {&slow};
    if (bridges.empty() || bridges.size() > retests_of_a_suspect * group.members.size() / 2) {
      accuse(group.members, Code::slow_group, Subject::of_group(group.name),
             {{"scope", group.scope},
              {"group", GroupName{group.name}},
              {"shortfall", shortfall_of(slow)},
              {"faulty_hosts", HostName{host_.name}}});
      return;
    }
    for (const GroupRate* bridge : bridges) {
      if (explained(*bridge->group)) continue;
      const auto [low, high] = std::minmax(
          {placement_.gpu_of(bridge->group->members[0]), placement_.gpu_of(bridge->group->members[1])});
      accuse(bridge->group->members, Code::slow_bridge,
             Subject::of_device(host_.name, fmt::format("bridge {}-{}", low, high)),
             {{"gpus", std::vector{low, high}}, {"shortfall", shortfall_of(*bridge)}});
    }
  }

  Finding whole_host(const GroupRate& slow) const {
    return {Code::slow_host_gpus,
            Severity::fault,
            Subject::of_host(host_.name),
            {{"group", GroupName{slow.group->name}}, {"shortfall", shortfall_of(slow)}}};
  }

  const cluster::Placement& placement_;
  const cluster::PlacedHost& host_;
  std::vector<const GroupRate*> retests_;
  std::vector<std::vector<int>> parts_;  // the ranks of each accused part
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Group> inside_retests(const PeerComparison& readings) {
  const cluster::Placement& placement = readings.placement();
  const HostReadings hosts = readings_by_host(placement, readings.first_pass(GroupSpan::inside));
  std::map<int, std::set<int>> classes_by_host;
  std::set<int> without_control;
  for (const auto& [host, groups] : hosts) {
    for (const GroupRate* reading : groups) {
      if (!reading->slow()) continue;
      classes_by_host[host].insert(reading->peer_class);
      without_control.insert(reading->peer_class);
    }
  }
  // The control is a host without a slow group; where there is none, any host with a healthy peer group.
  for (const bool flawless_only : {true, false}) {
    for (const auto& [host, groups] : hosts) {
      if (flawless_only && std::ranges::any_of(groups, &GroupRate::slow)) continue;
      for (const GroupRate* reading : groups) {
        if (reading->normal() && without_control.erase(reading->peer_class) > 0)
          classes_by_host[host].insert(reading->peer_class);
      }
    }
  }
  std::vector<Group> retests;
  for (const auto& [number, peer_classes] : classes_by_host) {
    for (std::size_t round = 0; round < retests_of_a_suspect; ++round) {
      for (const GroupRate* reading : hosts.at(number)) {
        const bool among_all_pairs = round == 0 && reading->group->scope == Scope::pairs;
        if (peer_classes.contains(reading->peer_class) && !among_all_pairs)
          retests.push_back(*reading->group);
      }
    }
    add_all_pairs(retests, placement, placement.hosts()[number].ranks);
    for (const GroupRate* reading : hosts.at(number)) {
      const Group& group = *reading->group;
      // Such a domain may be made of bridges, so its pairs get a second retest.
      const bool bridged =
          group.scope == Scope::nvlink && group.size() > 2 && group.size() <= most_bridged_cards;
      if (reading->slow() && bridged) add_all_pairs(retests, placement, group.members);
    }
  }
  return retests;
}

void blame_inside(const PeerComparison& readings, SearchResult& found) {
  const cluster::Placement& placement = readings.placement();
  HostReadings retests = readings_by_host(placement, readings.retests(GroupSpan::inside));
  for (const auto& [host, groups] : readings_by_host(placement, readings.first_pass(GroupSpan::inside))) {
    if (std::ranges::any_of(groups, &GroupRate::slow))
      HostSearch(placement, host, retests[host]).conclude(groups, found);
  }
}

}  // namespace busgauge::analysis
