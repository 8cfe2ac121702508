#include <algorithm>
#include <map>

#include "analysis/burn_in/burn_in.hpp"
#include "core/lists.hpp"

namespace busgauge::analysis {
namespace {

// Stalls fail a run when they recur and cost this share of its time, 9 s a day, or when one is this long.
constexpr int least_failing_stalls = 3;
constexpr double least_failing_share = 1e-4;
constexpr Seconds failing_stall{2};

// A busy host loses the odd time slice. Beyond these, its jobs would notice.
constexpr double least_notable_pause_share = 0.01;
constexpr Seconds notable_pause{1};

struct StallTally {
  int count = 0;
  Seconds total{};
  Seconds longest{};
  Seconds first{};
  bool on_links = false;

  void add(const Run& run, const Stall& stall) {
    on_links = on_links || is_on_links(run, stall.hosts);
    if (count++ == 0) first = stall.start;
    total += stall.duration;
    longest = std::max(longest, stall.duration);
  }
  bool reaches(const Run& run, double share, Seconds length) const {
    const Seconds watched = run.burn_in ? run.burn_in->start + run.burn_in->elapsed : Seconds(0);
    return longest >= length || (count >= least_failing_stalls && total >= watched * share);
  }
  bool fails(const Run& run) const { return on_links && reaches(run, least_failing_share, failing_stall); }
  std::vector<Field> evidence() const {
    return {
        {"count", count}, {"several", count > 1}, {"total", total}, {"longest", longest}, {"first", first}};
  }
};

std::map<int, StallTally> tally_by_host(const Run& run, std::span<const HostNumbers> blamed,
                                        StallCause cause) {
  std::map<int, StallTally> tallies;
  for (std::size_t i = 0; i < run.stalls.size(); ++i) {
    if (run.stalls[i].cause != cause) continue;
    for (const int host : blamed[i]) tallies[host].add(run, run.stalls[i]);
  }
  return tallies;
}

void add_unplaced_stalls(const Run& run, std::span<const HostNumbers> blamed,
                         std::vector<Finding>& findings) {
  StallTally suspended;
  StallTally unplaced;
  std::vector<std::size_t> groups;
  for (std::size_t i = 0; i < run.stalls.size(); ++i) {
    const Stall& stall = run.stalls[i];
    if (!blamed[i].empty()) continue;
    (stall.cause == StallCause::paused ? suspended : unplaced).add(run, stall);
    if (stall.group) groups.push_back(*stall.group);
  }
  if (suspended.count > 0)
    findings.push_back({Code::host_paused, Severity::note, Subject::of_part("job"), suspended.evidence()});
  if (unplaced.count == 0) return;
  groups = sorted_distinct(std::move(groups));
  const auto names = mapped(groups, [&](std::size_t group) { return GroupName{run.groups[group].name}; });
  findings.push_back({Code::collectives_stall, unplaced.fails(run) ? Severity::fault : Severity::warning,
                      names.size() == 1 ? Subject::of_group(names[0].value) : Subject::of_part("fabric"),
                      unplaced.evidence()});
  findings.back().evidence.push_back({"groups", names});
}

}  // namespace

std::vector<HostNumbers> blame_stalls(const Run& run) {
  const auto is_pause = [](const Stall& stall) { return stall.cause == StallCause::paused; };
  std::vector<HostNumbers> blamed = blame_hosts(
      mapped(run.stalls, [&](const Stall& stall) { return is_pause(stall) ? HostNumbers() : stall.hosts; }),
      host_count(run));

  // A host that fails by its own stalls also explains those of the wider groups that it was in.
  HostNumbers failing;
  for (const auto& [host, tally] : tally_by_host(run, blamed, StallCause::communication)) {
    if (tally.fails(run)) failing.push_back(host);
  }
  for (std::size_t i = 0; i < blamed.size(); ++i) {
    const Stall& stall = run.stalls[i];
    if (!blamed[i].empty()) continue;
    blamed[i] = is_pause(stall) ? stall.hosts : failing;
    if (!stall.hosts.empty())
      std::erase_if(blamed[i], [&](int host) { return !std::ranges::binary_search(stall.hosts, host); });
  }
  return blamed;
}

bool has_unplaced_stall(const Run& run, std::size_t first) {
  if (first >= run.stalls.size()) return false;
  const std::vector<HostNumbers> blamed = blame_stalls(run);
  for (std::size_t i = first; i < blamed.size(); ++i) {
    if (blamed[i].empty() && run.stalls[i].cause == StallCause::communication) return true;
  }
  return false;
}

std::vector<Finding> stall_findings(const Run& run) {
  const std::vector<std::string> names = host_names(run);
  const std::vector<HostNumbers> blamed = blame_stalls(run);
  std::vector<Finding> findings;
  for (const auto& [host, tally] : tally_by_host(run, blamed, StallCause::communication)) {
    findings.push_back({Code::host_stalls, tally.fails(run) ? Severity::fault : Severity::warning,
                        Subject::of_host(names[host]), tally.evidence()});
    if (!tally.on_links) findings.back().evidence.push_back({"no_link", true});
  }
  add_unplaced_stalls(run, blamed, findings);
  for (const auto& [host, tally] : tally_by_host(run, blamed, StallCause::paused)) {
    const bool notable = tally.reaches(run, least_notable_pause_share, notable_pause);
    findings.push_back({Code::host_paused, notable ? Severity::warning : Severity::note,
                        Subject::of_host(names[host]), tally.evidence()});
  }
  return findings;
}

std::vector<Finding> burn_in_findings(const Run& run) {
  std::vector<Finding> findings = stall_findings(run);
  append(findings, trend_findings(run));
  return findings;
}

}  // namespace busgauge::analysis
