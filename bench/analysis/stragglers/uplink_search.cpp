#include "analysis/stragglers/uplink_search.hpp"

#include <algorithm>

#include "core/lists.hpp"

namespace busgauge::analysis {

UplinkSearch::UplinkSearch(const PeerComparison& readings, const std::set<int>& slow_ranks,
                           const CablingCheck& cabling)
    : readings_(readings), loads_(uplink_loads(readings)) {
  if (loads_.empty()) return;
  for (const auto& entry : cabling.misplaced()) misplaced_.insert(entry.first);
  read_reach(slow_ranks);
  const cluster::SwitchTree& tree = readings.tree();
  for (int level = 1; level <= tree.switches().back().level; ++level) {
    // One level is retested at a time, since its hosts are also those of the next.
    const std::vector<cluster::SwitchPair> wanted_below = wanted_;
    judge_level(read_level(level));
    if (!wanted_below.empty()) wanted_ = wanted_below;
    for (const auto& [uplink, links] : carried_) {
      if (tree[tree[uplink.first].parent].level != level) continue;
      const std::vector<int>& hosts = tree[uplink.first].hosts;
      for (const int index : hosts) {
        const cluster::PlacedHost& host = readings.placement().hosts()[index];
        if (uplink.second >= host.size()) continue;
        double& reach = reach_[host.ranks[uplink.second]];
        reach = std::min(reach, links / static_cast<double>(hosts.size()));
      }
    }
  }
}

// A rank that has met no neighbour is taken to be sound, or a slow uplink would set its own standard.
void UplinkSearch::read_reach(const std::set<int>& slow_ranks) {
  std::map<int, double> best;
  std::set<int> known = slow_ranks;
  for (const GroupRate* pair : readings_.judged_pairs()) {
    for (const int rank : pair->group->members) {
      best[rank] = std::max(best[rank], std::min(pair->share(), 1.0));
      if (!readings_.crosses_uplinks(*pair)) known.insert(rank);
    }
  }
  reach_.assign(readings_.placement().rank_count(), 1);
  for (const auto& [rank, share] : best) {
    if (known.contains(rank)) reach_[rank] = share;
    // All pairs of a switch's only host cross its uplink, those that retested the host too.
    if (readings_.tree()[readings_.leaf_of(rank)].hosts.size() == 1)
      carried_[{readings_.leaf_of(rank), readings_.placement().local_rank_of(rank)}] = share;
  }
}

std::vector<UplinkSearch::Traffic> UplinkSearch::read_level(int level) {
  std::map<int, std::vector<Traffic>> by_class;
  for (const UplinkLoad& load : loads_) {
    if (load.level != level) continue;
    Traffic traffic{&load};
    for (const GroupRate* pair : load.pairs) {
      if (pair->ends_among(misplaced_) > 0) continue;
      traffic.offered += std::min(reach_[pair->first()], reach_[pair->second()]);
      traffic.carried += pair->share();
    }
    if (traffic.offered == 0) continue;
    for (const int end : {load.switches.first, load.switches.second}) {
      double& most = carried_[{end, load.rail}];
      most = std::max(most, traffic.carried);
    }
    by_class[load.pairs.front()->peer_class].push_back(traffic);
  }
  std::vector<Traffic> all;
  for (auto& [peer_class, peers] : by_class) {
    set_expectations(peers);
    append(all, peers);
  }
  return all;
}

// Switches may differ in size and in how many of their hosts the job has. So one is behind its peers only if
// it carries both less than they do and a smaller share of what is offered.
void UplinkSearch::set_expectations(std::vector<Traffic>& level) const {
  std::vector<double> totals;
  std::vector<double> shares;
  for (const Traffic& traffic : level) {
    if (traffic.load->retest) continue;
    // A few pairs that found a way around full uplinks set no standard.
    const PairReadings& pairs = traffic.load->pairs;
    const double middle = median(mapped(pairs, &GroupRate::share));
    const auto crossing = std::ranges::count_if(pairs, [&](const GroupRate* pair) {
      return pair->share() * readings_.limits().slow_below <= middle;
    });
    totals.push_back(std::min(traffic.carried, middle * static_cast<double>(crossing)));
    shares.push_back(std::min(totals.back() / traffic.offered, 1.0));
  }
  const double total = totals.empty() ? 0 : top_eighth(totals);
  const double share = shares.empty() ? 0 : top_eighth(shares);
  const auto rails = static_cast<double>(readings_.placement().hosts().front().nic_users.size());
  for (Traffic& traffic : level) {
    // No design has an uplink that is slower than one NIC, though all rails may share it.
    double least = std::min(traffic.offered, 1.0) / rails;
    if (traffic.load->level == 1) least = std::max(least, traffic.offered / most_oversubscription);
    const double peers = std::min(total, share * traffic.offered);
    traffic.least = least > peers;
    traffic.expected = std::max(least, peers);
  }
}

bool UplinkSearch::has_carried(Uplink uplink, double links) const {
  const auto found = carried_.find(uplink);
  return found != carried_.end() && found->second >= links * readings_.limits().slow_below;
}

void UplinkSearch::judge_level(const std::vector<Traffic>& level) {
  std::map<Uplink, std::vector<const Traffic*>> loads_of;
  std::vector<double> usual;
  for (const Traffic& traffic : level) {
    const UplinkLoad& load = *traffic.load;
    for (const int end : {load.switches.first, load.switches.second})
      loads_of[{end, load.rail}].push_back(&traffic);
    const double share = traffic.carried / traffic.expected;
    if (share >= readings_.limits().slow_below) usual.push_back(std::min(share, 1.0));
  }
  // Where other traffic disturbs every reading, the best peers were lucky.
  const double typical = usual.empty() ? 1 : median(usual);

  std::map<int, SlowUplink> slow;
  std::set<int> unconfirmed;
  for (const auto& [uplink, loads] : loads_of) {
    const int index = uplink.first;
    const int rail = uplink.second;
    const Traffic& hardest = *std::ranges::max(loads, {}, &Traffic::expected);
    if (has_carried(uplink, hardest.expected)) continue;
    const std::vector<int> partners = partners_of(uplink, hardest);
    const auto retests = static_cast<std::size_t>(std::ranges::count_if(loads, [&](const Traffic* traffic) {
      return traffic->load->retest && std::ranges::count(partners, traffic->load->other_end(index)) > 0;
    }));
    if (retests < retests_of_a_suspect) want_retests(index, partners, retests_of_a_suspect - retests);
    Traffic evidence = hardest;
    evidence.carried = carried_.at(uplink);
    if (retests < retests_of_a_suspect || has_carried(uplink, hardest.expected * typical)) {
      if (unconfirmed.insert(index).second)
        findings_.push_back(
            {Code::uplink_unconfirmed, Severity::warning, subject_of(index), evidence_of(evidence, {})});
      continue;
    }
    SlowUplink& accused = slow.try_emplace(index, SlowUplink{evidence}).first->second;
    accused.rails.push_back(rail);
    for (const Traffic* traffic : loads) {
      if (has_carried({traffic->load->other_end(index), rail}, hardest.expected)) accused.in_doubt = false;
    }
  }
  add_findings(slow);
  note_oversubscription(level, slow);
}

// Those that have carried enough; where none has, those that it has met.
std::vector<int> UplinkSearch::partners_of(Uplink suspect, const Traffic& evidence) const {
  const cluster::SwitchTree& tree = readings_.tree();
  std::vector<int> partners = tree[tree[suspect.first].parent].children;
  std::erase_if(partners, [&](int other) {
    return !has_carried({other, suspect.second}, evidence.expected);
  });
  if (!partners.empty()) return partners;
  for (const UplinkLoad& load : loads_) {
    if (load.switches.first == suspect.first || load.switches.second == suspect.first)
      partners.push_back(load.other_end(suspect.first));
  }
  return sorted_distinct(std::move(partners));
}

void UplinkSearch::want_retests(int index, const std::vector<int>& partners, std::size_t count) {
  // A retest loads all rails of both switches, so it may have been asked for already.
  auto planned = static_cast<std::size_t>(std::ranges::count_if(
      wanted_, [&](const cluster::SwitchPair& ends) { return ends.first == index || ends.second == index; }));
  for (; planned < count; ++planned) wanted_.emplace_back(index, partners[wanted_.size() % partners.size()]);
}

Subject UplinkSearch::subject_of(int index) const {
  const std::string& name = readings_.tree()[index].name;
  return name.empty() ? Subject::of_part("fabric") : Subject::of_switch(name);
}

std::vector<Field> UplinkSearch::evidence_of(const Traffic& traffic, const std::vector<int>& rails) const {
  const Bandwidth link = traffic.load->pairs.front()->peers;
  return {{"rails", some_rails(readings_, rails)},
          {"pairs", traffic.load->pairs.size()},
          {"carried", link * traffic.carried},
          {"expected", link * traffic.expected},
          {"share", Share{traffic.carried / traffic.expected}},
          {"least", traffic.least},
          {"level", traffic.load->level},
          {"ratio", traffic.offered / traffic.carried}};
}

void UplinkSearch::add_findings(const std::map<int, SlowUplink>& slow) {
  const cluster::SwitchTree& tree = readings_.tree();
  const auto in_doubt = [&](int index) { return slow.contains(index) && slow.at(index).in_doubt; };
  for (const auto& [index, uplink] : slow) {
    const cluster::NetworkSwitch& own = tree[index];
    const std::vector<int>& siblings = tree[own.parent].children;
    std::vector<Field> evidence = evidence_of(uplink.evidence, uplink.rails);
    if (siblings.size() > 2 && std::ranges::all_of(siblings, in_doubt)) {
      evidence.push_back({"switches", siblings.size()});
      if (index == siblings.front())
        findings_.push_back(
            {Code::slow_uplinks, Severity::fault, subject_of(own.parent), std::move(evidence)});
      continue;
    }
    if (uplink.in_doubt)
      evidence.push_back({"other", SwitchName{tree[uplink.evidence.load->other_end(index)].name}});
    if (own.hosts.size() == 1)
      evidence.push_back({"only_host", HostName{readings_.placement().hosts()[own.hosts.front()].name}});
    findings_.push_back({Code::slow_uplink, Severity::fault, subject_of(index), std::move(evidence)});
  }
}

// Only the heaviest loads can show it.
void UplinkSearch::note_oversubscription(std::vector<Traffic> level, const std::map<int, SlowUplink>& slow) {
  std::erase_if(level, [&](const Traffic& traffic) {
    return slow.contains(traffic.load->switches.first) || slow.contains(traffic.load->switches.second);
  });
  if (level.empty()) return;
  const double heavy = std::ranges::max(level, {}, &Traffic::offered).offered * readings_.limits().slow_below;
  std::vector<double> shares;
  std::vector<double> pair_gbs;
  std::set<int> parents;
  for (const Traffic& traffic : level) {
    if (traffic.offered < heavy) continue;
    shares.push_back(traffic.carried / traffic.offered);
    for (const GroupRate* pair : traffic.load->pairs) pair_gbs.push_back(pair->rate.gbs());
    parents.insert(readings_.tree()[traffic.load->switches.first].parent);
  }
  if (top_eighth(shares) >= readings_.limits().far_below()) return;
  findings_.push_back({Code::uplinks_oversubscribed,
                       Severity::warning,
                       parents.size() == 1 ? subject_of(*parents.begin()) : Subject::of_part("fabric"),
                       {{"level", level.front().load->level},
                        {"ratio", 1 / median(shares)},
                        {"rate", Bandwidth::from_gbs(median(pair_gbs))},
                        {"share", Share{median(shares)}}}});
}

}  // namespace busgauge::analysis
