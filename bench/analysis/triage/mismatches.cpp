// Every member of a group must make the same calls in the same order.

#include <algorithm>
#include <optional>

#include "analysis/triage/wait_graph.hpp"
#include "core/lists.hpp"

namespace busgauge::analysis {
namespace {

constexpr std::size_t most_mismatches = 16;

struct RankCall {
  int rank;
  const RecordedCall* recorded;
};
using CallSides = std::map<CollectiveCall, std::vector<RankCall>>;

// A log has no data type, and shows a barrier as the all_reduce that it is.
CollectiveCall comparable_call(CollectiveCall call, bool from_dumps) {
  if (from_dumps) return call;
  call.type.clear();
  return call.name == "barrier" ? CollectiveCall{"all_reduce", 1} : call;
}

// By number, for the numbers that some member has not finished.
std::map<std::int64_t, CallSides> unfinished_calls_of(const ProcessGroup& group, bool from_dumps) {
  std::map<std::int64_t, CallSides> calls;
  for (const bool unfinished : {true, false}) {
    for (const auto& [rank, progress] : group.progress) {
      if (from_dumps && progress.line != nullptr) continue;
      for (const RecordedCall& call : progress.recorded->calls) {
        if (is_transfer(call) || call.call.name.empty() || (call.state != CallState::retired) != unfinished)
          continue;
        if (unfinished || calls.contains(call.number))
          calls[call.number][comparable_call(call.call, from_dumps)].push_back({rank, &call});
      }
    }
  }
  return calls;
}

// The later ones follow from it. Where the logs' coarser calls all agree, the dumps alone may still differ.
std::optional<std::pair<std::int64_t, CallSides>> first_mismatch_in(const ProcessGroup& group) {
  const bool all_dumped =
      std::ranges::all_of(group.progress, [](const auto& each) { return each.second.line == nullptr; });
  for (const bool from_dumps : {false, true}) {
    if (all_dumped && !from_dumps) continue;
    for (const auto& [number, sides] : unfinished_calls_of(group, from_dumps)) {
      if (sides.size() > 1) return std::pair(number, sides);
    }
  }
  return std::nullopt;
}

// Members that are not heard from might all side with the others.
std::optional<CollectiveCall> majority_call(const CallSides& sides, std::size_t members) {
  const auto largest =
      std::ranges::max_element(sides, {}, [](const auto& side) { return side.second.size(); });
  std::size_t heard = 0;
  for (const auto& [call, ranks] : sides) heard += ranks.size();
  const std::size_t votes = largest->second.size();
  return 2 * votes > heard && 2 * votes >= members ? std::optional(largest->first) : std::nullopt;
}

// The groups of one axis of a mesh make the same calls, so the others may break a tie.
std::optional<CollectiveCall> call_of_sibling_groups(const WaitGraph& graph, const ProcessGroup& group,
                                                     std::int64_t number, const CallSides& sides) {
  std::vector<CollectiveCall> made;
  for (const ProcessGroup& other : graph.groups) {
    if (&other == &group || other.description.empty() || other.description != group.description) continue;
    for (const auto& [rank, progress] : other.progress) {
      for (const RecordedCall& call : progress.recorded->calls) {
        if (call.number == number && !is_transfer(call)) made.push_back(call.call);
      }
    }
  }
  made = sorted_distinct(made);
  return made.size() == 1 && sides.contains(made.front()) ? std::optional(made.front()) : std::nullopt;
}

// Training repeats itself: the call that has always followed the one before is the one that was meant.
std::optional<CollectiveCall> call_of_earlier_steps(const ProcessGroup& group, std::int64_t number,
                                                    const CallSides& sides) {
  static constexpr std::size_t fewest_repeats = 3;
  const std::vector<RecordedCall>& calls =
      group.progress.at(sides.begin()->second.front().rank).recorded->calls;
  const auto now = std::ranges::find(calls, number, &RecordedCall::number);
  const std::ptrdiff_t place = now - calls.begin();
  // Look back further for as long as that leaves several possible calls.
  std::vector<std::ptrdiff_t> alike;
  for (std::ptrdiff_t earlier = 1; earlier < place; ++earlier) alike.push_back(earlier);
  for (std::ptrdiff_t back = 1; back <= place; ++back) {
    std::erase_if(alike, [&](std::ptrdiff_t earlier) {
      return earlier < back || calls[earlier - back].call != calls[place - back].call;
    });
    if (alike.size() < fewest_repeats) break;
    const auto next =
        sorted_distinct(mapped(alike, [&](std::ptrdiff_t earlier) { return calls[earlier].call; }));
    if (next.size() == 1) return sides.contains(next.front()) ? std::optional(next.front()) : std::nullopt;
  }
  return std::nullopt;
}

TriageFinding mismatch_finding(const WaitGraph& graph, const ProcessGroup& group, std::int64_t number,
                               const CallSides& sides) {
  std::optional<CollectiveCall> meant = majority_call(sides, group.members.size());
  const bool by_majority = meant.has_value();
  if (!meant) meant = call_of_sibling_groups(graph, group, number, sides);
  if (!meant) meant = call_of_earlier_steps(group, number, sides);

  TriageFinding found{.finding = {Code::collective_mismatch, Severity::fault},
                      .communicator = group.label(),
                      .collective = meant.value_or(sides.begin()->first).name};
  std::vector<Statement> usual;
  std::vector<Statement> others;
  for (const auto& [call, ranks] : sides) {
    std::vector<Statement>& list = call == meant ? usual : others;
    const std::vector<int> numbers = sorted_distinct(mapped(ranks, &RankCall::rank));
    if (list.size() < 4)
      list.push_back({Code::call_on_ranks,
                      {{"call", call_statement(call)}, {"ranks", graph.job.ranks_statement(numbers)}}});
    if (call == meant) continue;
    add_quote(graph.quote_of(ranks.front().rank, group, ranks.front().recorded), found);
    for (const int rank : meant ? numbers : std::vector<int>())
      blame_process(graph.job.processes[rank], found);
  }
  if (meant)
    add_quote(graph.quote_of(sides.at(*meant).front().rank, group, sides.at(*meant).front().recorded), found);
  found.finding.evidence = {{"number", number},
                            {"communicator", ForeignText{group.label()}},
                            {"others", others},
                            {"usual", usual},
                            {"by_pattern", meant && !by_majority}};
  return found;
}

}  // namespace

TriageFindings mismatch_causes(const WaitGraph& graph) {
  TriageFindings findings;
  for (const ProcessGroup& group : graph.groups) {
    if (findings.size() == most_mismatches) break;
    if (const auto mismatch = first_mismatch_in(group))
      findings.push_back(mismatch_finding(graph, group, mismatch->first, mismatch->second));
  }
  return findings;
}

}  // namespace busgauge::analysis
