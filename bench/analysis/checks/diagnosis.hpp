#pragma once

// The doctor's answer, which is whole at every moment: a climb can end on any rung.

#include <optional>
#include <string>
#include <vector>

#include "analysis/checks/causes.hpp"

namespace busgauge {

enum class RungState { not_reached, skipped, passed, warned, failed };
constexpr auto names_of(RungState) {
  return name_list("not reached", "skipped", "passed", "warned", "failed");
}

struct RungResult {
  RungState state = RungState::not_reached;
  std::string detail;
  Seconds time{};
};

// Of several checks of one cause, the latest state in this order counts.
enum class CauseState { not_reached, not_applicable, clear, unknown, found };
constexpr auto names_of(CauseState) {
  return name_list("not reached", "not applicable", "clear", "unknown", "found");
}

struct CauseResult {
  CauseState state = CauseState::not_reached;
  std::string reason = "the climb ended before it";  // of one that was not checked
};

struct Diagnosis {
  std::vector<std::string> hosts;
  int ranks = 0;
  Backend backend = Backend::mpi;
  std::string caveat;    // of the figures in details and findings
  bool finished = true;  // false: the watchdog ended the job
  std::vector<RungResult> rungs = std::vector<RungResult>(enum_names<Rung>.size());
  std::vector<CauseResult> causes = std::vector<CauseResult>(known_causes().size());
  std::vector<Finding> findings;

  RungResult& of(Rung rung) { return rungs[static_cast<std::size_t>(rung)]; }
  const RungResult& of(Rung rung) const { return rungs[static_cast<std::size_t>(rung)]; }
  const CauseResult& of(Cause cause) const { return causes[static_cast<std::size_t>(cause)]; }

  // Runs the rung's checks of facts.
  void check(Rung rung, const JobFacts& job);

  // What traffic showed on a rung; no findings clear the cause.
  void record(Rung rung, std::optional<Cause> cause, const std::vector<Finding>& seen);

  void conclude(Cause cause, CauseState state, std::string reason = "");
};

}  // namespace busgauge
