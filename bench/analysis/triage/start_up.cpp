// A log that simply stops: which communicators came up, and who never joined.

#include <algorithm>
#include <map>
#include <set>

#include "analysis/health/nccl_choice.hpp"
#include "analysis/triage/causes.hpp"
#include "core/lists.hpp"

namespace busgauge::analysis {
namespace {

constexpr std::size_t most_incomplete_communicators = 16;

struct CommunicatorMember {
  const LoggedProcess* process;
  const CommunicatorStart* start;
};
using CommunicatorMembers = std::vector<CommunicatorMember>;

// In the order of their first appearance.
std::vector<CommunicatorMembers> logged_communicators(const LoggedJob& job) {
  std::map<std::pair<std::string, int>, std::size_t> places;
  std::vector<CommunicatorMembers> communicators;
  for (const LoggedProcess& process : job.processes) {
    for (const CommunicatorStart* const start : process.communicators) {
      const auto [found, added] = places.emplace(std::pair(start->id, start->size), communicators.size());
      if (added) communicators.emplace_back();
      communicators[found->second].push_back({&process, start});
    }
  }
  return communicators;
}

bool came_up(const CommunicatorMembers& members) {
  return std::ranges::any_of(members,
                             [](const CommunicatorMember& member) { return member.start->complete; });
}

CommunicatorSummary summary_of_communicator(const CommunicatorMembers& members, bool list_absent) {
  CommunicatorSummary summary{members.front().start->id, members.front().start->size};
  for (const auto& [process, start] : members) {
    summary.started.push_back(start->rank);
    if (start->complete) summary.completed.push_back(start->rank);
  }
  summary.started = sorted_distinct(summary.started);
  summary.completed = sorted_distinct(summary.completed);
  if (list_absent)
    std::ranges::set_difference(first_numbers(summary.size), summary.started,
                                std::back_inserter(summary.never_joined));
  return summary;
}

// The ranks that could have joined and wait for nobody themselves.
std::vector<int> ranks_free_to_join(const LoggedJob& job) {
  std::vector<int> free;
  for (const LoggedProcess& rank : job.ranks()) {
    if (!stuck_in_start_up(rank) &&
        rank.symptom_of({FailureRole::timeout, FailureRole::peer_gone}) == nullptr)
      free.push_back(rank.rank);
  }
  return free;
}

// Of several that are absent, one may be waiting for another in a call that NCCL does not log.
void blame_absent(const LoggedJob& job, const std::vector<int>& absent, TriageFinding& found) {
  const auto logged = [&](int rank) { return job.processes[rank].output >= 0; };
  if (absent.empty() || !std::ranges::all_of(absent, logged)) return;
  const LoggedProcess& first = job.processes[absent.front()];
  if (absent.size() == 1) return blame_process(first, found);
  const auto beside_first = [&](int rank) { return job.processes[rank].host == first.host; };
  if (!first.host.empty() && std::ranges::all_of(absent, beside_first))
    blame_process({.host = first.host}, found);
}

TriageFinding incomplete_communicator(const LoggedJob& job, const CommunicatorMembers& members,
                                      std::size_t completed) {
  const CommunicatorSummary summary = summary_of_communicator(members, true);
  TriageFinding found{.communicator = summary.id};
  std::vector<int> waiting;
  bool numbered_as_job = summary.size == job.size;
  for (const auto& [process, start] : members) {
    if (process->rank >= 0) waiting.push_back(process->rank);
    numbered_as_job = numbered_as_job && process->rank == start->rank;
    add_quote(start->quote, found);
  }
  const std::vector<int> free = ranks_free_to_join(job);
  std::vector<int> absent = numbered_as_job ? summary.never_joined : free;
  if (!numbered_as_job && absent.size() != summary.never_joined.size()) absent.clear();
  found.finding = {summary.never_joined.empty() ? Code::communicator_incomplete : Code::rank_never_joined,
                   Severity::fault};
  std::vector<int> suspects;
  std::ranges::set_intersection(absent, free, std::back_inserter(suspects));
  blame_absent(job, suspects, found);
  const bool unlogged = std::ranges::any_of(absent, [&](int rank) { return job.processes[rank].output < 0; });
  found.finding.evidence = {{"in_log", true},
                            {"communicator", ForeignText{summary.id}},
                            {"size", summary.size},
                            {"earlier", completed == 0 ? Value() : Value(completed)},
                            {"absent", absent.empty() ? Value() : Value(job.ranks_statement(absent))},
                            {"absent_members", summary.never_joined},
                            {"unlogged", unlogged},
                            {"waiting", job.ranks_statement(sorted_distinct(waiting))}};
  if (suspects.size() == 1) add_live_pid(job.processes[suspects.front()], found);
  return found;
}

// The doctor's rule for an interface that other hosts cannot reach, on the address that NCCL logged.
TriageFindings unreachable_interfaces(const LoggedJob& job) {
  std::map<std::string, const ProcessLog*> by_host;
  for (const LoggedProcess& process : job.processes) {
    for (const ProcessLog* const log : process.logs) {
      if (!log->address.empty() && !process.host.empty()) by_host.emplace(process.host, log);
    }
  }
  std::map<std::string, std::string> owners;
  TriageFindings findings;
  for (const auto& [host, log] : by_host) {
    const std::string& other = owners.emplace(log->address, host).first->second;
    const bool loopback = log->address.starts_with("127.") || log->address == "::1";
    if (by_host.size() < 2 || (!loopback && other == host && !is_private_interface(log->interface))) continue;
    const Statement reason = loopback ? Statement{Code::interface_is_loopback}
                             : other != host
                                 ? Statement{Code::interface_address_shared, {{"other", HostName{other}}}}
                                 : Statement{Code::private_interface_failed};
    findings.push_back({.finding = {Code::interface_unreachable,
                                    Severity::fault,
                                    Subject::of_device(host, log->interface),
                                    {{"interface", log->interface},
                                     {"address", ForeignText{log->address}},
                                     {"reason", reason},
                                     {"instead", Statement{Code::find_an_interface}}}},
                        .culprit_hosts = {host}});
  }
  return findings;
}

// Calls that one rank has made and another has not. A running job shows that too, so it is no proof.
TriageFindings lagging_calls(const LoggedJob& job) {
  TriageFindings findings;
  for (const CommunicatorMembers& members : logged_communicators(job)) {
    const auto [least, most] =
        std::ranges::minmax(mapped(members, [](const auto& each) { return each.start->collectives; }));
    std::vector<int> behind;
    for (const auto& [process, start] : members) {
      if (start->collectives == least && process->rank >= 0) behind.push_back(process->rank);
    }
    if (least == most || members.front().start->id.empty() ||
        findings.size() == most_incomplete_communicators)
      continue;
    findings.push_back({.finding = {Code::calls_lag,
                                    Severity::warning,
                                    {},
                                    {{"ranks", job.ranks_statement(sorted_distinct(behind))},
                                     {"count", least},
                                     {"most", most},
                                     {"communicator", ForeignText{members.front().start->id}}}},
                        .communicator = members.front().start->id});
  }
  return findings;
}

}  // namespace

std::vector<CommunicatorSummary> summarise_communicators(const LoggedJob& job) {
  std::size_t incomplete = 0;
  return mapped(logged_communicators(job), [&](const CommunicatorMembers& members) {
    return summary_of_communicator(members,
                                   !came_up(members) && ++incomplete <= most_incomplete_communicators);
  });
}

bool stuck_in_start_up(const LoggedProcess& process) {
  return !process.communicators.empty() && !process.communicators.back()->complete;
}

std::vector<int> ranks_sharing_gpus(const LoggedJob& job) {
  std::map<std::pair<std::string, std::string>, std::vector<int>> users;
  for (const LoggedProcess& rank : job.ranks()) {
    if (!rank.communicators.empty() && !rank.host.empty())
      users[{rank.host, rank.communicators.back()->bus_id}].push_back(rank.rank);
  }
  std::vector<int> sharing;
  for (const auto& [gpu, ranks] : users) {
    if (ranks.size() > 1) append(sharing, ranks);
  }
  return sharing;
}

TriageFindings start_up_causes(const LoggedJob& job) {
  const std::vector<CommunicatorMembers> communicators = logged_communicators(job);
  const auto completed = std::ranges::count_if(communicators, came_up);
  TriageFindings findings;
  for (const CommunicatorMembers& members : communicators) {
    const auto stuck = [](const CommunicatorMember& member) {
      return member.process->communicators.back() == member.start;
    };
    if (!came_up(members) && std::ranges::any_of(members, stuck) &&
        findings.size() < most_incomplete_communicators)
      findings.push_back(incomplete_communicator(job, members, completed));
  }
  // Only where all are present, or their calls failed, does the way between them come into question.
  const bool all_present =
      !findings.empty() && findings.front().finding.code == Code::communicator_incomplete;
  if (completed == 0 && (all_present || job.shows({FailureRole::path}))) {
    const TriageFindings interfaces = unreachable_interfaces(job);
    findings.insert(findings.begin(), interfaces.begin(), interfaces.end());
  }
  return findings;
}

TriageFindings after_start_up(const LoggedJob& job) {
  TriageFindings findings = lagging_calls(job);
  const Quote* over_p2p = nullptr;
  bool connected = true;
  for (const LoggedProcess& process : job.processes) {
    for (const ProcessLog* const log : process.logs) {
      if (!log->last_connection || !log->transports.has(Transport::p2p) || log->went_on) continue;
      if (over_p2p == nullptr || !log->connected) over_p2p = &*log->last_connection;
      connected = connected && log->connected;
    }
  }
  if (over_p2p != nullptr) {
    findings.push_back({.finding = {Code::silent_after_p2p,
                                    connected ? Severity::warning : Severity::fault,
                                    {},
                                    {{"workaround", Statement{Code::workaround_p2p_off}}}},
                        .quotes = {*over_p2p}});
  }
  return findings;
}

}  // namespace busgauge::analysis
