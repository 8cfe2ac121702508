#include "analysis/stragglers/stragglers.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "analysis/stragglers/cabling_check.hpp"
#include "analysis/stragglers/host_survey.hpp"
#include "analysis/stragglers/link_search.hpp"
#include "analysis/stragglers/peer_comparison.hpp"
#include "analysis/stragglers/uplink_search.hpp"
#include "analysis/verdict/verdict.hpp"
#include "core/lists.hpp"

namespace busgauge::analysis {
namespace {

// Rings lose some speed as they grow, so only a wide gap is evidence.
constexpr double collapsed_below = 0.6;

// The first host's groups of its farthest PCIe tier.
std::vector<const GroupRate*> farthest_pcie_groups(const PeerComparison& readings) {
  std::vector<const GroupRate*> groups = readings.first_pass(GroupSpan::inside);
  std::erase_if(groups, [&](const GroupRate* reading) {
    return reading->group->scope != Scope::pcie ||
           readings.placement().host_index_of(reading->group->members[0]) != 0;
  });
  const Tier tier = groups.empty() ? Tier{} : groups.back()->group->tier;
  std::erase_if(groups, [&](const GroupRate* reading) { return reading->group->tier != tier; });
  return groups;
}

void blame_pcie_collapse(const PeerComparison& readings, SearchResult& found) {
  const std::vector<const GroupRate*> together = farthest_pcie_groups(readings);
  for (const GroupRate* lone : readings.retests(GroupSpan::inside)) {
    if (!lone->group->tier.alone || together.empty() || together[0]->point->bytes < lone->point->bytes)
      continue;
    // Medians, since a best sample may have fallen in a moment when the others were idle.
    const Bandwidth alone = readings.run().bus_bandwidth_of(*lone->point);
    double sum_gbs = 0;
    for (const GroupRate* reading : together)
      sum_gbs += readings.run().bus_bandwidth_of(*reading->point).gbs();
    if (sum_gbs >= alone.gbs() * collapsed_below) continue;
    found.findings.push_back({Code::pcie_collapses,
                              Severity::warning,
                              Subject::of_host(readings.placement().hosts().front().name),
                              {{"group", GroupName{lone->group->name}},
                               {"alone", alone},
                               {"groups", together.size()},
                               {"together", Bandwidth::from_gbs(sum_gbs)}}});
  }
}

// What a ring over the group should reach, given what pairs do; nothing where that cannot be said.
std::optional<Bandwidth> ring_rate_from_pairs(const PeerComparison& readings, const Group& group,
                                              Bandwidth pairs) {
  const cluster::Placement& placement = readings.placement();
  // MPI folds the ranks beyond a power of two into the others, which sends the whole buffer twice more.
  const bool folded = readings.run().backend == Backend::mpi && !std::has_single_bit(group.members.size());
  if (placement.most_local_ranks() == 1) return folded ? pairs / 2 : pairs;
  if (!readings.run().on_interconnect()) return std::nullopt;  // MPI's algorithms may cross a link many times
  const cluster::PlacedHost& host = placement.hosts().front();
  if (group.scope == Scope::rail) return pairs * static_cast<double>(host.nic_users.size()) / host.size();
  for (const GroupRate* inside : readings.first_pass(GroupSpan::inside))
    pairs = std::min(pairs, inside->rate);
  return pairs;
}

void blame_fabric(const PeerComparison& readings, SearchResult& found) {
  const Run& run = readings.run();
  std::vector<double> pair_gbs;
  for (const GroupRate* pair : readings.first_pass(GroupSpan::network)) pair_gbs.push_back(pair->rate.gbs());
  if (pair_gbs.empty()) return;
  const Bandwidth pairs = Bandwidth::from_gbs(median(pair_gbs));
  std::vector<Bandwidth> peaks(run.groups.size());
  for (const Point& point : run.points) {
    const bool fills_the_ring = point.bytes >= least_judged_bytes * run.group_of(point).members.size();
    if (fills_the_ring && is_main_collective(point.operation.collective))
      peaks[point.group] = std::max(peaks[point.group], best_bus_bandwidth(run, point));
  }
  for (const GroupRate* wide : readings.first_pass(GroupSpan::wide)) {
    const Group& group = *wide->group;
    const std::optional<Bandwidth> expected = ring_rate_from_pairs(readings, group, pairs);
    const Bandwidth peak = peaks[wide->point->group];
    if (group.size() == 2 || peak == Bandwidth() || !expected || peak >= *expected * collapsed_below)
      continue;
    found.findings.push_back(
        {Code::fabric_slow_under_load,
         Severity::warning,
         group.scope == Scope::leaf_switch ? Subject::of_switch(group.name) : Subject::of_part("fabric"),
         {{"pairs", pairs}, {"group", GroupName{group.name}}, {"peak", peak}, {"ranks", group.size()}}});
    return;
  }
}

void note_missing_locations(const cluster::Placement& placement, SearchResult& found) {
  std::vector<HostName> missing;
  for (const cluster::PlacedHost& host : placement.hosts()) {
    if (host.switches.empty()) missing.push_back({host.name});
  }
  if (!missing.empty() && missing.size() < placement.hosts().size())
    found.findings.push_back(
        {Code::location_missing, Severity::note, Subject::of_part("fabric"), {{"hosts", missing}}});
}

// One of the PCIe groups that ran at once, to be measured alone.
std::vector<Group> lone_retest(const PeerComparison& readings) {
  const std::vector<const GroupRate*> together = farthest_pcie_groups(readings);
  if (together.size() < 2) return {};
  Group lone = *together.front()->group;
  lone.tier.alone = true;
  return {lone};
}

// Each step asks for retests only while it lacks them, so this is met only where they give no usable figure.
bool retests_exhausted(const Run& run) {
  constexpr int most_retests_of_a_rank = 96;
  std::vector<int> retests(run.ranks.size());
  for (const Group& group : run.groups) {
    if (!group.retest || !group.tier.between_hosts) continue;
    for (const int rank : group.members) {
      if (++retests[rank] >= most_retests_of_a_rank) return true;
    }
  }
  return run.has_wrong_data();
}

// From the smallest part to the largest, since each step leaves out what the earlier ones explain.
class StragglerSearch {
 public:
  explicit StragglerSearch(const PeerComparison& readings)
      : readings_(readings), survey_(readings), links_(readings, survey_), cabling_(readings) {
    blame_inside(readings, found_);
    links_.blame(found_);
    uplinks_.emplace(readings, found_.explained, cabling_);
  }

  std::vector<cluster::Round> next_retests() const {
    const cluster::Placement& placement = readings_.placement();
    std::vector<cluster::Round> rounds = pack_retests(links_.retests(), placement);
    if (rounds.empty()) rounds = pack_retests(links_.retests_out_of_slow_leaves(), placement);
    if (rounds.empty()) rounds = cabling_.retests();
    if (rounds.empty()) rounds = uplinks_->retests();
    // Behind a slow uplink, a slow host may be a sound one that is cabled elsewhere or has met no neighbour.
    const bool hosts_in_doubt = readings_.tree().flat() || uplinks_->found_slow();
    if (rounds.empty())
      rounds = survey_.retests(links_.slow_paths(), hosts_in_doubt ? links_.accused() : std::vector<int>{});
    if (rounds.empty())
      rounds = pack_retests(links_.one_way_retests(), placement, cluster::SizeCoverage::one_way);
    return rounds;
  }

  std::vector<Finding> conclude() && {
    append(found_.findings, cabling_.findings());
    append(found_.findings, uplinks_->findings());
    const std::optional<Finding> groups = uplinks_->found_slow() ? std::nullopt : survey_.finding();
    if (groups) found_.findings.push_back(*groups);
    if (!groups) blame_paths();
    // A slow part already explains why large groups are slow.
    if (found_.findings.empty()) blame_fabric(readings_, found_);
    blame_pcie_collapse(readings_, found_);
    note_missing_locations(readings_.placement(), found_);
    return std::move(found_.findings);
  }

 private:
  void blame_paths() {
    PairReadings paths = links_.slow_paths();
    std::erase_if(paths, [&](const GroupRate* pair) { return pair->ends_among(cabling_.misplaced()) > 0; });
    if (paths.empty()) return;
    found_.findings.push_back(
        {Code::slow_fabric_paths,
         Severity::warning,
         Subject::of_part("fabric"),
         {{"retests", some_pairs(paths)}, {"shortfall", shortfall_of(*paths.front())}}});
  }

  const PeerComparison& readings_;
  SearchResult found_;
  HostSurvey survey_;
  LinkSearch links_;
  CablingCheck cabling_;
  std::optional<UplinkSearch> uplinks_;
};

}  // namespace

std::vector<cluster::Round> plan_retests(const Run& run, const StragglerLimits& limits) {
  const PeerComparison readings(run, limits);
  const bool begun = std::ranges::any_of(run.groups, &Group::retest);
  if (begun && retests_exhausted(run)) return {};
  std::vector<cluster::Round> rounds;
  // In rounds of their own, since NICs and GPUs share PCIe links.
  for (const auto search : {inside_retests, lone_retest}) {
    if (!begun) append(rounds, pack_retests(search(readings), readings.placement()));
  }
  return rounds.empty() ? StragglerSearch(readings).next_retests() : rounds;
}

std::vector<Finding> find_stragglers(const Run& run, const StragglerLimits& limits) {
  const PeerComparison readings(run, limits);
  return StragglerSearch(readings).conclude();
}

std::vector<Finding> quoted_uplink_findings(const Run& run, const ClusterTopology& system) {
  if (!system.spec || !system.spec->network || system.spec->network->nodes_per_leaf == 0) return {};
  const double quoted = system.spec->network->oversubscription;
  for (const Finding& finding : run.findings) {
    if (finding.code != Code::uplinks_oversubscribed ||
        std::ranges::count(finding.evidence, Field{"level", 1}) == 0)
      continue;
    const auto* const ratio = evidence_named<double>(finding.evidence, "ratio");
    if (ratio == nullptr || *ratio * StragglerLimits().slow_below <= quoted) continue;
    return {Finding{Code::uplinks_below_quote,
                    Severity::fault,
                    finding.subject,
                    {{"ratio", *ratio}, {"quoted", quoted}, {"system", ForeignText{system.name}}}}};
  }
  return {};
}

}  // namespace busgauge::analysis
