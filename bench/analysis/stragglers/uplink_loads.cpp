#include "analysis/stragglers/uplink_loads.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/lists.hpp"

namespace busgauge::analysis {

std::vector<UplinkLoad> uplink_loads(const PeerComparison& readings) {
  const cluster::Placement& placement = readings.placement();
  struct Latest {
    std::size_t load = 0;
    std::set<int> ranks;
  };
  std::map<std::tuple<cluster::SwitchPair, int, bool>, Latest> latest;
  std::vector<UplinkLoad> loads;
  for (const GroupRate* pair : readings.judged_pairs()) {
    if (pair->group->tier.uplink_level == 0 || !readings.crosses_uplinks(*pair)) continue;
    const cluster::SwitchPair branches = readings.tree().branches_of(placement.host_index_of(pair->first()),
                                                                     placement.host_index_of(pair->second()));
    const cluster::SwitchPair switches = std::minmax(branches.first, branches.second);
    const int rail = readings.rail_of(*pair);
    Latest& open = latest[{switches, rail, pair->retest()}];
    // Every round has all ranks of the smaller switch, so a rank that comes again begins the next round.
    if (open.ranks.empty() || pair->ends_among(open.ranks) > 0) {
      open = {loads.size()};
      loads.push_back({switches, rail, pair->group->tier.uplink_level, pair->retest()});
    }
    open.ranks.insert({pair->first(), pair->second()});
    loads[open.load].pairs.push_back(pair);
  }
  return loads;
}

std::vector<cluster::Round> uplink_retests(const PeerComparison& readings,
                                           const std::vector<UplinkLoad>& earlier,
                                           const std::vector<cluster::SwitchPair>& wanted,
                                           const std::set<int>& left_out) {
  std::map<cluster::SwitchPair, int> retests;
  for (const UplinkLoad& load : earlier) retests[load.switches] += load.retest && load.rail == 0 ? 1 : 0;

  // A switch has one partner at a time, so that its uplinks carry nothing else.
  std::vector<std::set<int>> busy;
  std::vector<std::vector<Group>> packed;
  for (const cluster::SwitchPair& ends : wanted) {
    const cluster::SwitchPair switches = std::minmax(ends.first, ends.second);
    const std::size_t round =
        std::ranges::find_if(busy,
                             [&](const std::set<int>& taken) {
                               return !taken.contains(ends.first) && !taken.contains(ends.second);
                             }) -
        busy.begin();
    busy.resize(std::max(busy.size(), round + 1));
    packed.resize(busy.size());
    busy[round].insert({ends.first, ends.second});
    const int shift = static_cast<int>(cluster::default_pair_rounds) + retests[switches]++;
    std::vector<Group> pairs = cluster::uplink_pairs(readings.placement(), readings.tree(), switches, shift);
    std::erase_if(pairs, [&](const Group& pair) {
      return left_out.contains(pair.members.front()) || left_out.contains(pair.members.back());
    });
    append(packed[round], pairs);
  }
  std::vector<cluster::Round> rounds;
  for (std::vector<Group>& groups : packed)
    append(rounds, pack_retests(std::move(groups), readings.placement()));
  return rounds;
}

}  // namespace busgauge::analysis
