#pragma once

// Staging a fault in a real `busgauge run`, and judging how the job ends.

#include <ostream>
#include <string>

namespace busgauge::test {

struct LaunchFault {
  std::string name;
  // Starts the job. $RUN is a rank's command, which measures for long; `containers N COMMAND` starts N
  // ranks from MASTER_ADDR.
  std::string launch;
  // Runs once a point is in the result file; empty for a fault that strikes earlier. `pid_of N [PROGRAM]` is
  // a rank's.
  std::string strike;
  std::string subject;       // of the only fault; "HOST" stands for this machine's name
  std::string message;       // a regular expression
  std::string status = "3";  // the launcher's, as a regular expression
  int timeout_seconds = 3;
};

inline void PrintTo(const LaunchFault& fault, std::ostream* stream) { *stream << fault.name; }  // NOLINT

// Expects the culprit to be named once, the measurements to be kept, and every rank to end within the timeout
// plus 10 seconds.
void expect_orderly_end(const LaunchFault& fault);

// Shell code that defines `containers`.
extern const char* const containers_function;

}  // namespace busgauge::test
