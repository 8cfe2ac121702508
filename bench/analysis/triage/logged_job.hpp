#pragma once

// A job's evidence by process. Lines name a process by rank, local rank, pid or the launcher's label, and
// these are joined here.

#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "analysis/triage/triage.hpp"
#include "core/job_evidence.hpp"

namespace busgauge::analysis {

struct LoggedProcess {
  int rank = -1;
  bool anonymous = false;  // not one process, but the lines of an output that name none
  std::string host;
  std::int64_t pid = -1;
  bool mentioned = false;  // by the program, as in "rank 3: loss 0.1"
  int output = -1;         // one host's or one task's lines; -1 if none that was given can hold this rank's
  std::vector<const ProcessLog*> logs;
  std::vector<const Symptom*> symptoms;
  std::vector<const WatchdogReport*> watchdog;
  std::vector<const CommunicatorStart*> communicators;
  const ProcessExit* exit = nullptr;
  const RecorderDump* dump = nullptr;

  const Symptom* symptom_of(std::initializer_list<FailureRole> roles) const;
  bool has_dump() const { return dump != nullptr && dump->readable; }
  bool exited_by_itself() const { return exit != nullptr && !exit->by_launcher; }
};

struct LoggedJob {
  const JobEvidence& evidence;
  int size = 0;                          // as far as the evidence shows
  std::vector<LoggedProcess> processes;  // the ranks in order, then those whose rank is unknown
  std::vector<bool> under_torchrun;      // for each output

  std::span<const LoggedProcess> ranks() const { return std::span(processes).first(size); }
  bool shows(std::initializer_list<FailureRole> roles) const;
  // "Ranks 2-3 on node-b"
  Statement ranks_statement(const std::vector<int>& numbers) const;
};

LoggedJob join_evidence(const JobEvidence& evidence);

// Makes the process a culprit, and its host the subject unless there is one.
void blame_process(const LoggedProcess& process, TriageFinding& found);

// For a fix that looks into the process, unless that is known to have ended.
void add_live_pid(const LoggedProcess& process, TriageFinding& found);

// The host for a template that begins "On {host}".
Value host_or_unnamed(const std::string& host);

void add_quote(const Quote& quote, TriageFinding& found);

}  // namespace busgauge::analysis
