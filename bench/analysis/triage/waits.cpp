// A rank that waits is a victim. The culprit is waited for, and waits for nobody.

#include <algorithm>
#include <set>
#include <tuple>

#include "analysis/triage/wait_graph.hpp"
#include "core/lists.hpp"

namespace busgauge::analysis {
namespace {

constexpr std::size_t most_waits_described = 8;

class CulpritSearch {
 public:
  explicit CulpritSearch(const WaitGraph& graph)
      : graph_(graph),
        job_(graph.job),
        blocked_(graph.blocked_calls(false)),
        waits_(job_.size),
        lacking_(job_.size) {
    for (const LoggedProcess& rank : job_.ranks()) waits_[rank.rank] = graph.waits_by_log(rank);
    for (const BlockedCall& call : blocked_) {
      const bool own_delay = alone_unfinished(call);
      for (const int rank : call.waiting) waits_[rank] = waits_[rank] || !own_delay;
      for (const int rank : call.behind) lacking_[rank].push_back(&call);
      for (const int rank : call.unknown) lacking_[rank].push_back(&call);
    }
    waiters_ = std::ranges::count(waits_, true);
  }

  TriageFindings causes() {
    if (waiters_ == 0) return {};
    const std::vector<int> suspects = list_suspects();
    blame_outdated_ranks();
    if (suspects.empty()) {
      if (findings_.empty()) find_deadlock();
    } else if (std::ranges::any_of(job_.ranks(), &LoggedProcess::has_dump)) {
      blame_by_dumps(suspects);
    }
    if (findings_.empty() && !suspects.empty()) blame_by_elimination(suspects);
    if (findings_.empty()) describe_stall(suspects);
    describe_waits();
    return std::move(findings_);
  }

 private:
  // All the others have finished the call, so this rank's own GPU or link holds it.
  bool alone_unfinished(const BlockedCall& call) const {
    return !is_transfer(*call.call) && call.waiting.size() == 1 && call.behind.empty() &&
           call.unknown.empty() && call.group->members.size() > 2 && call.call->call.name != "broadcast" &&
           call.call->call.name != "reduce" && std::ranges::all_of(call.group->members, [&](int rank) {
             return job_.processes[rank].has_dump();
           });
  }

  const BlockedCall* call_missed_by(int rank) const {
    // The call whose waiters are themselves waited for came first.
    const auto order = [&](const BlockedCall* call) {
      return std::pair(call->behind.size(), lacking_[call->waiting.front()].empty());
    };
    const BlockedCall* missed = nullptr;
    for (const BlockedCall* const call : lacking_[rank]) {
      if (std::ranges::count(call->behind, rank) == 0) continue;
      if (missed == nullptr || order(call) < order(missed)) missed = call;
    }
    return missed;
  }

  bool shows_life(int rank) const {
    const LoggedProcess& process = job_.processes[rank];
    return process.dump != nullptr || !process.watchdog.empty() ||
           process.symptom_of({FailureRole::notice}) != nullptr;
  }

  std::vector<int> list_suspects() const {
    const bool timeouts = job_.shows({FailureRole::timeout});
    // Without that, ranks wait in groups whose members are unknown, and anyone may be missing there.
    const bool members_known =
        !blocked_.empty() &&
        std::ranges::all_of(blocked_, [](const BlockedCall& call) { return call.group->listed; });
    std::vector<int> suspects;
    for (const LoggedProcess& rank : job_.ranks()) {
      const bool cleared =
          lacking_[rank.rank].empty() && (rank.has_dump() || (members_known && shows_life(rank.rank)));
      // Where peers saw a connection close, the culprit had gone. One that the launcher stopped had not.
      const bool outlived_culprit =
          !timeouts && job_has_lost_peer_ && rank.exit != nullptr && rank.exit->by_launcher;
      if (!waits_[rank.rank] && !cleared && !outlived_culprit) suspects.push_back(rank.rank);
    }
    return suspects;
  }

  TriageFinding finding_at(Code code, const BlockedCall* call, const std::vector<int>& ranks) const {
    TriageFinding found{
        {code, Severity::fault, {}, {{"in_log", true}, {"ranks", job_.ranks_statement(ranks)}}}};
    if (call == nullptr) {
      std::vector<int> waiting;
      for (const LoggedProcess& rank : job_.ranks()) {
        if (!waits_[rank.rank]) continue;
        waiting.push_back(rank.rank);
        const Symptom* const echo = rank.symptom_of({FailureRole::timeout, FailureRole::peer_gone});
        if (found.quotes.size() < 3 && echo != nullptr) add_quote(echo->quote, found);
      }
      found.finding.evidence.push_back({"waiting", job_.ranks_statement(waiting)});
      return found;
    }
    found.communicator = call->group->label();
    found.collective = call->call->call.name;
    append(found.finding.evidence, std::vector<Field>{{"waiting", job_.ranks_statement(call->waiting)},
                                                      {"number", call->call->number},
                                                      {"call", call_statement(call->call->call)},
                                                      {"communicator", ForeignText{found.communicator}}});
    add_quote(graph_.quote_of(call->waiting.front(), *call->group, call->call), found);
    return found;
  }

  void blame_ranks(Code code, const BlockedCall* call, const std::vector<int>& ranks) {
    TriageFinding found = finding_at(code, call, ranks);
    for (const int rank : ranks) {
      const LoggedProcess& process = job_.processes[rank];
      blame_process(process, found);
      if (call != nullptr && (process.has_dump() || call->group->progress.contains(rank))) {
        add_quote(graph_.quote_of(rank, *call->group, nullptr), found);
      } else if (!process.watchdog.empty()) {
        add_quote(process.watchdog.front()->quote, found);
      }
      if (const Symptom* const error = process.symptom_of({FailureRole::own, FailureRole::stuck}))
        add_quote(error->quote, found);
      if (process.exit != nullptr) add_quote(process.exit->quote, found);
    }
    const auto unlogged = [&](int rank) { return job_.processes[rank].output < 0; };
    found.finding.evidence.push_back({"unlogged", std::ranges::any_of(ranks, unlogged)});
    add_live_pid(job_.processes[ranks.front()], found);
    findings_.push_back(std::move(found));
    described_.insert(call);
  }

  // After a CUDA error no event can be queried, so the rank's record stands still while its GPU's queue
  // drains.
  void blame_outdated_ranks() {
    std::set<int> blamed;
    for (const BlockedCall& call : outdated_) {
      if (blamed.insert(call.waiting.front()).second)
        blame_ranks(Code::rank_made_no_progress, &call, call.waiting);
    }
  }

  const BlockedCall* call_lacking_only(int rank) const {
    const auto found = std::ranges::find_if(lacking_[rank], [](const BlockedCall* call) {
      return call->behind.size() + call->unknown.size() == 1;
    });
    return found == lacking_[rank].end() ? nullptr : *found;
  }

  void blame_by_dumps(const std::vector<int>& suspects) {
    std::map<const BlockedCall*, std::vector<int>> by_call;
    std::set<int> proven;
    for (const int rank : suspects) {
      if (!job_.processes[rank].has_dump()) continue;
      by_call[call_missed_by(rank)].push_back(rank);
      proven.insert(rank);
    }
    // Most of a job is not late at once. They have finished, or wait where Flight Recorder does not see.
    if (2 * std::ssize(proven) > job_.size) {
      if (waiters_ == 1 && blocked_.size() == 1)
        blame_ranks(Code::ranks_deadlocked, &blocked_.front(), blocked_.front().waiting);
      return;
    }
    for (const auto& [call, ranks] : by_call) blame_ranks(Code::collective_not_issued, call, ranks);

    // A dump is also missing when a launcher stops a host's ranks, or when its file was not collected.
    std::set<int> silent;
    std::ranges::copy_if(suspects, std::inserter(silent, silent.end()),
                         [&](int rank) { return !shows_life(rank); });
    if (4 * std::ssize(silent) > job_.size) return;
    for (const int rank : silent) {
      // Beside a proven culprit, only a rank's log can show that it did not wait, through others, for that
      // one.
      if (!proven.empty() && job_.processes[rank].output < 0) continue;
      const BlockedCall* const call = call_lacking_only(rank);
      const auto may_wait_for_proven = [&](const ProcessGroup& group) {
        return std::ssize(group.members) < job_.size && std::ranges::count(group.members, rank) > 0 &&
               std::ranges::any_of(group.members, [&](int member) { return proven.contains(member); });
      };
      if (call != nullptr && !silent.contains(rank - 1) && !silent.contains(rank + 1) &&
          std::ranges::none_of(graph_.groups, may_wait_for_proven))
        blame_ranks(Code::rank_stopped, call, {rank});
    }
  }

  bool only_one_communicator() const {
    return std::ranges::all_of(job_.ranks(),
                               [](const LoggedProcess& rank) { return rank.communicators.size() == 1; });
  }

  // Logs do not show a wait until its own timeout, so of two ranks that are absent one may wait for the
  // other.
  void blame_by_elimination(const std::vector<int>& suspects) {
    std::vector<int> proven;
    std::vector<int> logged;
    for (const int rank : suspects) {
      if (call_missed_by(rank) != nullptr) proven.push_back(rank);
      if (job_.processes[rank].output >= 0 || job_.processes[rank].dump != nullptr) logged.push_back(rank);
    }
    if (2 * std::ssize(proven) > job_.size) return;
    if (!proven.empty() && ((proven.size() == 1 && logged == proven) || only_one_communicator()))
      return blame_ranks(Code::collective_not_issued, call_missed_by(proven.front()), proven);

    const LoggedProcess& first = job_.processes[suspects.front()];
    // An error that nobody explains may be the cause, and a rank that cannot be read may be waiting.
    const auto unexplained = [&](const LoggedProcess& rank) {
      return rank.rank != first.rank && rank.symptom_of({FailureRole::wrapper}) != nullptr &&
             !waits_[rank.rank];
    };
    if (std::ranges::any_of(job_.ranks(), unexplained) || (first.dump != nullptr && !first.dump->readable))
      return;
    const BlockedCall* const call = lacking_[first.rank].empty() ? nullptr : lacking_[first.rank].front();
    if (suspects.size() > 1) return blame_silent_host(suspects, call);
    const bool witnessed = waiters_ >= 2 || (first.output >= 0 && (call != nullptr || blocked_.empty())) ||
                           any_dump_lists(first.rank);
    if (witnessed)
      blame_ranks(shows_life(first.rank) ? Code::collective_not_issued : Code::rank_stopped, call, suspects);
  }

  bool any_dump_lists(int rank) const {
    return std::ranges::any_of(lacking_[rank], [&](const BlockedCall* call) {
      return job_.processes[call->waiting.front()].has_dump();
    });
  }

  void blame_silent_host(const std::vector<int>& suspects, const BlockedCall* call) {
    const LoggedProcess& first = job_.processes[suspects.front()];
    const auto silent_there = [&](int rank) {
      const LoggedProcess& process = job_.processes[rank];
      return process.host == first.host && !shows_life(rank) && process.exit == nullptr;
    };
    if (first.host.empty() || !std::ranges::all_of(suspects, silent_there) ||
        std::ranges::count(job_.ranks(), first.host, &LoggedProcess::host) != std::ssize(suspects))
      return;
    // torchrun would have told of one rank's death. A log may be cut short, so the ranks need the dumps too.
    const bool launcher_silent = std::ranges::count(job_.under_torchrun, true) > 0 && first.output >= 0 &&
                                 !job_.under_torchrun[first.output];
    blame_ranks(Code::host_cut_off, call, suspects);
    if (!launcher_silent || !any_dump_lists(first.rank)) findings_.back().culprit_ranks.clear();
  }

  // One rank is alone in its call, while the others wait for it together in another.
  void find_deadlock() {
    const auto lacks_someone = [](const BlockedCall& call) { return !call.behind.empty(); };
    if (std::ranges::none_of(blocked_, lacks_someone)) {
      std::vector<BlockedCall> in_order = graph_.blocked_calls(true);
      if (!forms_cycle(in_order)) return;
      blocked_ = std::move(in_order);
    }
    if (!forms_cycle(blocked_)) return;
    std::map<int, const BlockedCall*> odd;
    for (const BlockedCall& call : blocked_) {
      if (call.waiting.size() >= 2 && call.behind.size() == 1 && call.unknown.empty())
        odd.emplace(call.behind.front(), nullptr);
    }
    std::set<int> in_company;
    for (const BlockedCall& call : blocked_) {
      if (call.waiting.size() > 1) in_company.insert(call.waiting.begin(), call.waiting.end());
      if (odd.contains(call.waiting.front()) && !call.behind.empty()) odd[call.waiting.front()] = &call;
    }
    std::erase_if(
        odd, [&](const auto& each) { return each.second == nullptr || in_company.contains(each.first); });
    if (odd.size() == 1)
      return blame_ranks(Code::ranks_deadlocked, odd.begin()->second, {odd.begin()->first});
    findings_.push_back({{Code::ranks_deadlocked, Severity::fault}});
  }

  // Takes away the ranks that wait for nobody who is left. A cycle remains.
  bool forms_cycle(const std::vector<BlockedCall>& calls) const {
    std::vector<std::size_t> open_calls(job_.size);
    std::vector<std::vector<std::size_t>> awaited_in(job_.size);
    std::vector<std::size_t> awaited(calls.size());
    for (std::size_t index = 0; index < calls.size(); ++index) {
      awaited[index] = calls[index].behind.size();
      for (const int rank : calls[index].behind) awaited_in[rank].push_back(index);
      for (const int rank : calls[index].waiting) open_calls[rank] += awaited[index] > 0 ? 1 : 0;
    }
    std::vector<int> free;
    std::ranges::copy_if(first_numbers(job_.size), std::back_inserter(free),
                         [&](int rank) { return open_calls[rank] == 0; });
    for (std::size_t next = 0; next < free.size(); ++next) {
      for (const std::size_t index : awaited_in[free[next]]) {
        if (--awaited[index] > 0) continue;
        for (const int rank : calls[index].waiting) {
          if (--open_calls[rank] == 0) free.push_back(rank);
        }
      }
    }
    return std::ssize(free) < job_.size;
  }

  void describe_stall(const std::vector<int>& suspects) {
    // The stall is in a call that is not merely queued behind another, and that lacks no rank which waits.
    if (std::vector<BlockedCall> in_order = graph_.blocked_calls(true); !in_order.empty())
      blocked_ = std::move(in_order);
    if (blocked_.empty()) return;
    const BlockedCall& call = *std::ranges::min_element(blocked_, {}, [&](const BlockedCall& each) {
      const auto waits = [&](int rank) { return static_cast<bool>(waits_[rank]); };
      return std::tuple(std::ranges::any_of(each.behind, waits), each.behind.size(),
                        -std::ssize(each.waiting));
    });
    TriageFinding found = finding_at(Code::collective_stalled, &call, suspects);
    append(found.finding.evidence,
           std::vector<Field>{
               {"some_absent", !suspects.empty()},
               {"all_entered", call.group->listed && call.behind.empty() && call.unknown.empty()}});
    findings_.push_back(std::move(found));
    described_.insert(&call);
  }

  void describe_waits() {
    std::size_t notes = 0;
    for (const BlockedCall& call : blocked_) {
      if (described_.contains(&call) || ++notes > most_waits_described) continue;
      std::vector<int> absent = call.behind;
      append(absent, call.unknown);
      TriageFinding found = finding_at(Code::ranks_wait_for, &call, sorted_distinct(absent));
      found.finding.severity = Severity::note;
      found.finding.evidence.push_back({"some_absent", !absent.empty()});
      findings_.push_back(std::move(found));
    }
  }

  const WaitGraph& graph_;
  const LoggedJob& job_;
  const bool job_has_lost_peer_ = job_.shows({FailureRole::peer_gone});
  std::vector<BlockedCall> blocked_;
  const std::vector<BlockedCall> outdated_ = graph_.outdated_calls();
  std::vector<bool> waits_;
  std::vector<std::vector<const BlockedCall*>> lacking_;  // for each rank, the calls that lack it
  std::ptrdiff_t waiters_ = 0;
  std::set<const BlockedCall*> described_;
  TriageFindings findings_;
};

}  // namespace

TriageFindings wait_causes(const WaitGraph& graph) { return CulpritSearch(graph).causes(); }

}  // namespace busgauge::analysis
