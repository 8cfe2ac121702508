#pragma once

// A job's log: the output of any number of processes and of their launchers, read a line at a time.

#include <array>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/job_evidence.hpp"
#include "formats/job/line_prefix.hpp"
#include "formats/job/process_lines.hpp"
#include "formats/job/ras_output.hpp"

namespace busgauge::formats {

// Null if the line is none of the known ones.
const FailureSignature* failure_signature_in(std::string_view line);

class JobLogReader {
 public:
  explicit JobLogReader(std::string path) { log_.path = std::move(path); }

  // Any piece of the file. Throws InputError past the limit on processes.
  void read(std::string_view bytes);
  // Whether the file stopped in the middle of a line.
  bool ends_inside_line() const { return !trim(unfinished_).empty(); }
  JobLog finish() &&;

 private:
  // What spans lines, for each of the launcher's tasks.
  struct Task {
    std::set<std::int64_t> stopped;  // the processes that torchrun has sent its closing signal
    bool stopping = false;           // the launcher is ending all of them
    LogWriter summarised;            // the process that torchrun's summary is at
    bool root_cause = false;
    ProcessLineReader* last_error = nullptr;  // its message goes on in lines without a prefix
    std::int64_t last_error_line = 0;
    std::int64_t message_line = -1;
  };

  void read_line(std::string_view line);
  void read_nccl_line(const NcclLine& nccl, PrefixedLine line, const LogPosition& position);
  void read_signature(const FailureSignature& signature, const PrefixedLine& line, bool fatal,
                      const LogPosition& position);
  void read_torchrun_line(const PrefixedLine& line, const LogPosition& position);
  void read_summary_line(const PrefixedLine& line, const LogPosition& position);
  void read_launcher_line(const PrefixedLine& line, const LogPosition& position);
  bool ends_traceback(const PrefixedLine& line);
  void note_mention(const PrefixedLine& line);
  ProcessLineReader& process_of(const PrefixedLine& line);
  Task& task_of(const PrefixedLine& line) { return tasks_[std::string(line.task)]; }

  JobLog log_;
  std::int64_t lines_ = 0;
  std::array<std::int64_t, 3> progress_lines_{};  // the latest that show the program at work
  std::string unfinished_;
  std::deque<ProcessLineReader> processes_;
  std::unordered_map<std::string, ProcessLineReader*> by_writer_;
  std::string key_;
  std::map<std::string, Task> tasks_;
  std::map<const ProcessLineReader*, std::int64_t> tracebacks_;  // those in one, and its latest line
  std::map<std::string, std::set<int>, std::less<>> mentions_;
  std::int64_t last_mention_ = 0;
  RasTextReader ras_;
};

}  // namespace busgauge::formats
