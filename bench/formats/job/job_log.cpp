#include "formats/job/job_log.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "formats/job/phrase_finder.hpp"
#include "formats/text_file.hpp"

namespace busgauge::formats {
namespace {

constexpr std::size_t longest_log_line = 16 * kib;
constexpr std::size_t most_writers_in_a_log = 1 << 17;
constexpr std::size_t most_xids_in_a_log = 4096;

// Lines with more to them than a signature.
enum class LineKind { watchdog, traceback, last_error, torchrun, summary, launcher, xid, ras };

constexpr auto line_phrases = std::to_array<std::pair<std::string_view, LineKind>>({
    {"WorkNCCL(", LineKind::watchdog},
    {"ast enqueued ", LineKind::watchdog},
    {"Traceback (most recent call last)", LineKind::traceback},
    {"Last error:", LineKind::last_error},
    {" closing signal ", LineKind::torchrun},
    {"failed (exitcode: ", LineKind::torchrun},
    {"Root Cause (first observed", LineKind::summary},
    {"host      : ", LineKind::summary},
    {"(local_rank: ", LineKind::summary},
    {"exitcode  : ", LineKind::summary},
    {"#  Rank ", LineKind::launcher},
    {"srun: ", LineKind::launcher},
    {"noticed that process rank ", LineKind::launcher},
    {" terminated with signal SIG", LineKind::launcher},
    {"Xid ", LineKind::xid},
    {"Job summary", LineKind::ras},
    {"Communicators...", LineKind::ras},
    {"Missing communicator data", LineKind::ras},
    {"considered dead (", LineKind::ras},
    {") MISMATCH", LineKind::ras},
    {") INCOMPLETE", LineKind::ras},
    {"PEER_DEAD: ", LineKind::ras},
});

struct LineMatches {
  const FailureSignature* signature = nullptr;
  unsigned kinds = 0;

  bool has(LineKind kind) const { return (kinds >> static_cast<unsigned>(kind) & 1U) != 0; }
};

LineMatches match_line(std::string_view line) {
  static const auto signatures = failure_signatures();
  static const PhraseFinder finder = [] {
    std::vector<std::string_view> phrases;
    for (const FailureSignature& signature : signatures) phrases.push_back(signature.phrase);
    for (const auto& [phrase, kind] : line_phrases) phrases.push_back(phrase);
    return PhraseFinder(std::move(phrases));
  }();
  static constexpr int most_phrases_tried = 64;
  LineMatches matches;
  int tried = 0;
  finder.find(line, [&](std::size_t place) {
    if (place >= signatures.size()) {
      matches.kinds |= 1U << static_cast<unsigned>(line_phrases[place - signatures.size()].second);
    } else if ((matches.signature == nullptr || &signatures[place] < matches.signature) &&
               ++tried <= most_phrases_tried && contains(line, signatures[place].also)) {
      matches.signature = &signatures[place];
    }
  });
  return matches;
}

// "ValueError: ...", "torch.OutOfMemoryError: ...", "StopIteration"
bool is_exception_line(std::string_view text) {
  const std::string_view type = text_until(text, ":");
  const auto in_name = [](char c) { return is_ascii_alphanumeric(c) || c == '_' || c == '.'; };
  const std::string_view last = type.substr(type.rfind('.') + 1);
  return !last.empty() && last[0] >= 'A' && last[0] <= 'Z' && std::ranges::all_of(type, in_name);
}

// These tell of the launcher, or of a connection to another rank.
bool is_about_other_process(std::string_view exception) {
  constexpr auto parts =
      name_list("ChildFailedError", "CalledProcessError", "ProcessRaisedException", "ProcessExitedException",
                "DistStoreError", "DistNetworkError", "Rendezvous", "NCCL", "gloo", "Gloo", "BrokenPipeError",
                "Socket Timeout", "ray.exceptions");
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(exception, part); });
}

// Steps, losses and times, as against the further lines of an error's message or stack.
bool tells_of_progress(std::string_view text) {
  text = text.substr(0, 120);
  return !text.starts_with(' ') && !text.starts_with("frame #") && !text.starts_with('#') &&
         !text.starts_with("[W") && !text.starts_with("[E") && std::ranges::any_of(text, is_ascii_digit) &&
         !contains(text, "rror") && !contains(text, "CUDA") && !contains(text, "xception") &&
         !contains(text, "fail");
}

// The host of a line of syslog or the journal: "Jan  2 16:44:34 node7 kernel: NVRM: Xid".
std::string_view kernel_line_host(const PrefixedLine& line) {
  const std::size_t kernel = line.text.find(" kernel:");
  if (kernel == std::string_view::npos) return line.host;
  const std::string_view before = line.text.substr(0, kernel);
  const std::string_view word = before.substr(before.rfind(' ') + 1);
  return contains(word, ":") || contains(word, "]") ? line.host : word;
}

}  // namespace

const FailureSignature* failure_signature_in(std::string_view line) { return match_line(line).signature; }

void JobLogReader::read(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t end = bytes.find('\n');
    const std::string_view piece = bytes.substr(0, end);
    if (end == std::string_view::npos || !unfinished_.empty()) {
      // A progress bar redraws one line for hours, and an error may follow it there.
      unfinished_ += piece;
      if (unfinished_.size() > 4 * longest_log_line)
        unfinished_.erase(0, unfinished_.size() - longest_log_line);
      if (end == std::string_view::npos) return;
    }
    const std::string_view line = unfinished_.empty() ? piece : unfinished_;
    ++lines_;
    constexpr auto npos = std::string_view::npos;
    if (line.find('\x1b') == npos && line.find('\r') == npos && line.find('\0') == npos &&
        line.find('\xC2') == npos && lines_ > 1) {
      read_line(line);
    } else {
      const std::string plain = plain_text(std::string(line));
      for (std::string_view rest = plain; !rest.empty();) read_line(take_line(rest));
    }
    unfinished_.clear();
    bytes.remove_prefix(end + 1);
  }
}

JobLog JobLogReader::finish() && {
  if (!unfinished_.empty()) read("\n");
  for (ProcessLineReader& process : processes_) {
    for (Symptom& symptom : process.log.symptoms) {
      // A traceback that names no process may be any rank's, so any rank that reports afterwards casts doubt.
      const bool printed_in_passing =
          symptom.code == Code::rank_threw && process.log.writer.anonymous() && !symptom.fatal;
      symptom.outlived = symptom.quote.line < progress_lines_.front() ||
                         (printed_in_passing && symptom.quote.line < last_mention_);
    }
    process.log.went_on =
        process.log.last_connection && process.log.last_connection->line < progress_lines_.back();
    log_.processes.push_back(std::move(process.log));
  }
  for (const auto& [task, ranks] : mentions_) log_.ranks_mentioned[task].assign(ranks.begin(), ranks.end());
  log_.ras = std::move(ras_).finish();
  return std::move(log_);
}

ProcessLineReader& JobLogReader::process_of(const PrefixedLine& line) {
  const std::array<std::int64_t, 3> numbers{line.rank, line.local_rank, line.pid};
  key_.assign(reinterpret_cast<const char*>(numbers.data()), sizeof numbers);
  key_.append(line.task).append(1, '\n').append(line.host);
  ProcessLineReader*& process = by_writer_[key_];
  if (process != nullptr) return *process;
  if (processes_.size() == most_writers_in_a_log)
    throw InputError("it has lines of more than the limit of {} processes", most_writers_in_a_log);
  process = &processes_.emplace_back();
  process->log.writer = {std::string(line.task), std::string(line.host), line.rank, line.local_rank,
                         line.pid};
  return *process;
}

void JobLogReader::read_line(std::string_view whole) {
  whole = whole.substr(0, longest_log_line);
  const LogPosition position{log_.path, lines_, whole};
  const PrefixedLine line = split_prefixes(whole);
  if (const auto nccl = parse_nccl_line(line.text)) return read_nccl_line(*nccl, line, position);
  if (line.rank >= 0 || line.local_rank >= 0) process_of(line);
  note_mention(line);

  const LineMatches matches = match_line(line.text);
  if ((matches.has(LineKind::ras) || ras_.inside_answer(position.line)) &&
      ras_.read(line.text, {log_.path, position.line, ""}))
    return;
  const bool exception = !tracebacks_.empty() && ends_traceback(line);
  // Only the hook for uncaught exceptions puts the rank before a traceback.
  const bool uncaught = exception && line.rank >= 0;
  // Source code in a traceback may hold any phrase.
  if (matches.signature != nullptr && !line.text.starts_with("    ")) {
    const bool fatal = uncaught || contains(line.text, "terminated with exception") ||
                       contains(line.text, "what():") || contains(line.text, "async exception");
    read_signature(*matches.signature, line, fatal, position);
  } else if (exception && !is_about_other_process(line.text)) {
    process_of(line).add_symptom(Code::rank_threw, FailureRole::own, uncaught, position);
  } else if (uncaught) {
    process_of(line).add_symptom(Code::nccl_error_unexplained, FailureRole::wrapper, true, position);
  }
  if (matches.kinds == 0) {
    if (matches.signature == nullptr && !exception && tells_of_progress(line.text)) {
      std::shift_left(progress_lines_.begin(), progress_lines_.end(), 1);
      progress_lines_.back() = position.line;
    }
    return;
  }

  if (matches.has(LineKind::watchdog)) process_of(line).read_watchdog(line.text, position);
  if (matches.has(LineKind::traceback)) tracebacks_[&process_of(line)] = position.line;
  if (matches.has(LineKind::last_error)) task_of(line).message_line = position.line + 1;
  if (matches.has(LineKind::torchrun)) read_torchrun_line(line, position);
  if (matches.has(LineKind::summary)) read_summary_line(line, position);
  if (matches.has(LineKind::launcher)) read_launcher_line(line, position);
  if (matches.has(LineKind::xid) && log_.xids.size() < most_xids_in_a_log) {
    if (const auto event = parse_xid_line(whole))
      log_.xids.push_back({*event, std::string(kernel_line_host(line)), position.quote()});
  }
}

void JobLogReader::read_nccl_line(const NcclLine& nccl, PrefixedLine line, const LogPosition& position) {
  // NCCL's lines begin with its host. Where another's text comes first, two writers share the line.
  if (nccl.pid >= 0) {
    if (line.rank >= 0 && !line.text.starts_with(nccl.host)) line.rank = -1;
    line.host = nccl.host;
    line.pid = nccl.pid;
  } else if (position.text.starts_with('[') && line.host.empty()) {
    line.task = {};  // the host is cut off, and the number in brackets is NCCL's device
  }
  ProcessLineReader& process = process_of(line);
  if (!nccl.warning) process.read_nccl_info(nccl.message, position);
  if (!nccl.warning && !nccl.message.starts_with("NET/") && !nccl.message.starts_with("Failed") &&
      !nccl.message.starts_with("Could not"))
    return;
  const FailureSignature* const signature = failure_signature_in(line.text);
  if (nccl.warning)
    process.unknown_warning = signature == nullptr ? std::optional(position.quote()) : std::nullopt;
  if (signature != nullptr && (nccl.warning || signature->at_info_level))
    process.add_symptom(signature->code, signature->role, nccl.warning, position, signature);
}

void JobLogReader::read_signature(const FailureSignature& signature, const PrefixedLine& line, bool fatal,
                                  const LogPosition& position) {
  static constexpr std::int64_t longest_wrapper = 6;
  ProcessLineReader* process = &process_of(line);
  Task& task = task_of(line);
  if (position.line == task.message_line) {
    fatal = true;
    if (line.rank < 0 && task.last_error != nullptr &&
        position.line - task.last_error_line <= longest_wrapper)
      process = task.last_error;
  } else if (fatal && line.rank >= 0) {
    task.last_error = process;
    task.last_error_line = position.line;
  }
  if (signature.role == FailureRole::interrupt) task.stopping = true;
  // A program that warns of an error has handled it.
  const bool warned =
      line.text.starts_with("[W") || contains(line.text, "Warning") || contains(line.text, "WARN");
  if (warned && !fatal && signature.role != FailureRole::notice && signature.role != FailureRole::interrupt)
    return;
  process->add_symptom(signature.code, signature.role, fatal, position, &signature);
}

bool JobLogReader::ends_traceback(const PrefixedLine& line) {
  static constexpr std::int64_t longest_interruption = 2000;  // by the lines of other processes
  const auto traceback = tracebacks_.find(&process_of(line));
  if (traceback == tracebacks_.end()) return false;
  const bool stale = lines_ - traceback->second > longest_interruption;
  const bool exception = !stale && is_exception_line(line.text);
  if (line.text.starts_with(' ')) traceback->second = lines_;
  if (exception || stale) tracebacks_.erase(traceback);
  return exception;
}

// "rank 3: ...", "[Rank 3] ...". Programs number their ranks as they like, so this is only a hint.
void JobLogReader::note_mention(const PrefixedLine& line) {
  std::string_view text = line.text.substr(0, 24);
  if (text.starts_with('[')) text.remove_prefix(1);
  if (line.rank >= 0 || (!text.starts_with("rank ") && !text.starts_with("Rank "))) return;
  const int rank = whole_number<int>(text_until(text.substr(5), ":]/")).value_or(-1);
  if (rank < 0 || rank >= most_ranks_in_a_job) return;
  process_of(line);
  mentions_[std::string(line.task)].insert(rank);
  last_mention_ = lines_;
}

}  // namespace busgauge::formats
