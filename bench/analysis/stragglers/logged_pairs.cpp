#include "analysis/stragglers/logged_pairs.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/stragglers/peer_comparison.hpp"
#include "model/collective/measured_curve.hpp"

namespace busgauge::analysis {
namespace {

// Two logs side by side are as likely of two clusters, or of one before and after a change.
constexpr std::size_t fewest_logged_pairs = 3;
// Launches differ by more at sizes where latency still counts.
constexpr Bytes smallest_logged_size = 32 * mib;

struct LoggedPair {
  std::set<std::string> hosts;
  Point point;
};

// GPU model, ranks, settings, versions, operation and size.
using LaunchKind =
    std::tuple<std::string, int, decltype(Run::settings), decltype(Run::versions), Operation, Bytes>;

std::map<LaunchKind, std::vector<LoggedPair>> logged_pairs_by_kind(std::span<const Run> runs) {
  std::map<LaunchKind, std::vector<LoggedPair>> kinds;
  for (const Run& run : runs) {
    if (run.origin != Origin::nccl_tests || run.ranks.empty() || run.topology.nodes.empty()) continue;
    for (const Curve& curve : model::plain_curves(run)) {
      const Group& group = run.groups[curve.group];
      const Point& point = curve.largest();
      std::set<std::string> hosts = run.hosts_of(group);
      if (hosts.size() != 2 || group.concurrent) continue;
      kinds[{run.topology.nodes.front().gpus.front().name, group.size(), run.settings, run.versions,
             point.operation, point.bytes}]
          .push_back({std::move(hosts), point});
    }
  }
  return kinds;
}

// As `run` would have recorded them: a rank for each host, and a group for each pair at its best.
Run run_of_logged_pairs(const std::vector<LoggedPair>& pairs, int ranks) {
  Run run;
  std::map<std::string, int> rank_of;
  std::map<std::vector<int>, std::size_t> group_of;
  for (const LoggedPair& pair : pairs) {
    std::vector<int> members;
    for (const std::string& host : pair.hosts) {
      const auto [entry, is_new] = rank_of.try_emplace(host, run.ranks.size());
      if (is_new) run.ranks.push_back({.host = host, .node = entry->second});
      members.push_back(entry->second);
    }
    std::ranges::sort(members);
    const Collective collective = pair.point.operation.collective;
    // The time in which two ranks reach the launch's bus bandwidth.
    const Timing time{.median = pair.point.time.median *
                                (bus_factor(collective, 2) / bus_factor(collective, ranks))};
    const auto [entry, is_new] = group_of.try_emplace(members, run.groups.size());
    if (is_new) {
      run.groups.push_back(
          {Scope::pairs, fmt::format("{}", fmt::join(pair.hosts, " + ")), {.between_hosts = true}, members});
      run.points.push_back({pair.point.operation, entry->second, pair.point.bytes, time});
    } else if (time.median < run.points[entry->second].time.median) {
      run.points[entry->second].time = time;
    }
  }
  return run;
}

void blame_logged_pairs(const Run& run, LoggedPairs& found, std::set<Subject>& reported) {
  const PeerComparison comparison(run, {.least_bytes = smallest_logged_size});
  const std::vector<const GroupRate*> pairs = comparison.first_pass(GroupSpan::network);
  std::set<int> cleared;
  for (const GroupRate* pair : pairs) {
    if (pair->full_speed) cleared.insert(pair->group->members.begin(), pair->group->members.end());
  }
  for (const int rank : cleared) found.cleared.insert(run.ranks[rank].host);
  std::map<int, std::vector<const GroupRate*>> with_cleared_partner;
  for (const GroupRate* pair : pairs) {
    const std::vector<int>& ends = pair->group->members;
    if (cleared.contains(ends[0]) != cleared.contains(ends[1]))
      with_cleared_partner[ends[cleared.contains(ends[0]) ? 1 : 0]].push_back(pair);
  }
  const auto report = [&](Finding finding) {
    if (reported.insert(finding.subject).second) found.findings.push_back(std::move(finding));
  };
  std::set<int> named;
  for (const auto& [rank, own] : with_cleared_partner) {
    if (!confirm_slowness(own)) continue;
    named.insert(rank);
    std::vector<HostName> partners;
    for (const GroupRate* pair : own) partners.push_back({run.ranks[pair->other_end(rank)].host});
    report({Code::slow_host_in_logs,
            Severity::fault,
            Subject::of_host(run.ranks[rank].host),
            {{"partners", partners},
             {"shortfall", shortfall_of(*std::ranges::max(own, {}, &GroupRate::rate))}}});
  }
  for (const GroupRate* pair : pairs) {
    const std::vector<int>& ends = pair->group->members;
    if (!pair->slow() || named.contains(ends[0]) || named.contains(ends[1])) continue;
    std::vector<HostName> suspects;
    for (const int rank : ends) {
      if (!cleared.contains(rank)) suspects.push_back({run.ranks[rank].host});
    }
    report({Code::slow_pair_in_logs,
            Severity::fault,
            Subject::of_group(pair->group->name),
            {{"suspects", suspects}, {"shortfall", shortfall_of(*pair)}}});
  }
}

}  // namespace

LoggedPairs compare_logged_pairs(std::span<const Run> runs) {
  LoggedPairs found;
  std::set<Subject> reported;  // once, however many collectives show it
  for (const auto& [kind, pairs] : logged_pairs_by_kind(runs)) {
    const Run run = run_of_logged_pairs(pairs, std::get<int>(kind));
    if (run.groups.size() >= fewest_logged_pairs) blame_logged_pairs(run, found, reported);
  }
  return found;
}

}  // namespace busgauge::analysis
