#include "formats/job/job_files.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "core/error.hpp"
#include "core/lists.hpp"
#include "formats/job/flight_recorder.hpp"
#include "formats/job/job_log.hpp"
#include "formats/job/ras_output.hpp"
#include "formats/parallel.hpp"
#include "formats/text_file.hpp"
#include "formats/unreadable_file.hpp"

namespace busgauge::formats {
namespace {

constexpr Bytes largest_job_log = 64 * gib;
constexpr Bytes largest_job_dump = 128 * mib;
constexpr std::size_t most_job_files = 200'000;

// Programs, notes and reports quote the very phrases that logs are searched for. The rest is a job's data.
constexpr auto not_log_extensions =
    name_list(".py", ".pyc", ".ipynb", ".sh", ".sbatch", ".slurm", ".md", ".rst", ".html", ".yaml", ".yml",
              ".toml", ".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".pt", ".pth", ".ckpt", ".distcp",
              ".safetensors", ".bin", ".npy", ".npz", ".parquet", ".arrow");

enum class JobFileKind { log, pickle, json, other };

JobFileKind job_file_kind(std::string_view start) {
  start = start.substr(0, 4 * kib);
  if (start.starts_with('\x80')) return JobFileKind::pickle;
  const auto has_key = [&](std::string_view key) { return contains(start, key); };
  if (trim(start).starts_with('{') && trim(trim(start).substr(1)).starts_with('"')) {
    if (has_key("\"traceEvents\"") || has_key("\"schemaVersion\"")) return JobFileKind::other;
    if (std::ranges::any_of(
            name_list("\"entries\"", "\"pg_config\"", "\"communicators\"", "\"event\": \"PEER_"), has_key))
      return JobFileKind::json;
  }
  // A dump with text before it must count as damaged, and not as missing.
  if (has_key("\"entries\"") && (has_key("\"pg_config\"") || has_key("\"collective_seq_id\"")))
    return JobFileKind::json;
  // A log on a shared disk may have runs of NULs, where a host wrote nothing.
  const auto controls = std::ranges::count_if(start, [](char c) { return c > 0 && c < '\a'; });
  return controls > 8 ? JobFileKind::other : JobFileKind::log;
}

// The number that ends the name, before any extensions: "trace_12", "nccl_trace_rank_12.json.gz".
std::optional<int> rank_in_file_name(const std::string& path) {
  std::filesystem::path name = std::filesystem::path(path).filename();
  while (name.has_extension() && !is_ascii_digit(name.native().back())) name = name.stem();
  const std::string& text = name.native();
  const auto rank = whole_number<int>(std::string_view(text).substr(text.find_last_not_of("0123456789") + 1));
  return rank && *rank < most_ranks_in_a_job ? rank : std::nullopt;
}

// Takes a file's blocks. A log is read as they come, and a dump when all are there.
class JobFileReader {
 public:
  JobFileReader(const std::string& path, JobEvidence& evidence)
      : path_(path), evidence_(evidence), log_(path) {}

  // `named`: the user gave this file, and not a folder that happens to hold it.
  template <class ReadBlocks>
  void read(bool named, ReadBlocks read_blocks) {
    try {
      read_blocks([this](std::string_view block) { return take(block); });
      if (kind_ == JobFileKind::log && log_.ends_inside_line())
        evidence_.problems.push_back({Code::file_cut_off, Severity::warning, Subject::of_file(path_)});
      if (kind_ == JobFileKind::other && named)
        throw InputError("it is not a log, a dump or the output of ncclras");
      const PlainSink sink = [this](PlainValue document) { add_document(document); };
      if (kind_ == JobFileKind::pickle) read_pickle(bytes_, sink);
      if (kind_ == JobFileKind::json) read_json_documents(bytes_, sink);
    } catch (const InputError& error) {
      evidence_.problems.push_back(unreadable_file(path_, error.what()));
      note_unreadable_dump(kind_ == JobFileKind::pickle || kind_ == JobFileKind::json);
    }
    if (!kind_ && looks_like_dump_name()) {
      evidence_.problems.push_back(
          {Code::file_cut_off, Severity::warning, Subject::of_file(path_), {{"empty", true}}});
      note_unreadable_dump(true);
    }
    if (kind_ == JobFileKind::log) finish_log();
    if (!ras_.empty()) evidence_.logs.push_back({.path = path_, .ras = std::move(ras_)});
  }

 private:
  bool take(std::string_view block) {
    if (!kind_) kind_ = job_file_kind(block);
    if (kind_ == JobFileKind::log) log_.read(block);
    if (kind_ == JobFileKind::log || kind_ == JobFileKind::other) return kind_ == JobFileKind::log;
    if (bytes_.size() + block.size() > largest_job_dump)
      throw InputError("it is larger than the limit of {} for a dump", format_bytes(largest_job_dump));
    bytes_ += block;
    return true;
  }

  void add_document(PlainValue document) {
    if (kind_ == JobFileKind::json && is_ras_document(document))
      return ras_.push_back(read_ras_document(document, path_));
    if (!is_recorder_dump(document)) throw InputError("it holds no dump of Flight Recorder");
    const std::optional<int> rank = rank_in_file_name(path_);
    if (!rank) throw InputError("a dump's name must end with its rank, as in trace_12");
    RecorderDump& dump = evidence_.dumps.emplace_back(read_recorder_dump(document));
    dump.path = path_;
    dump.rank = *rank;
  }

  bool looks_like_dump_name() const {
    const std::string name = std::filesystem::path(path_).filename();
    return evidence_.problems.empty() && (contains(name, "trace") || contains(name, "dump")) &&
           rank_in_file_name(path_);
  }

  // The rank lived to write it, so it must not be taken for one that left nothing.
  void note_unreadable_dump(bool is_dump) {
    const std::optional<int> rank = rank_in_file_name(path_);
    if (is_dump && rank) evidence_.dumps.push_back({.path = path_, .rank = *rank, .readable = false});
  }

  void finish_log() {
    try {
      evidence_.logs.push_back(std::move(log_).finish());
    } catch (const InputError& error) {
      evidence_.problems.push_back(unreadable_file(path_, error.what()));
    }
  }

  const std::string& path_;
  JobEvidence& evidence_;  // of this file alone
  std::optional<JobFileKind> kind_;
  JobLogReader log_;
  std::string bytes_;
  std::vector<RasReport> ras_;
};

struct ListedJobFile {
  std::string path;
  bool named = false;
};

void list_job_folder(const std::string& folder, std::vector<ListedJobFile>& files) {
  namespace fs = std::filesystem;
  std::error_code error;
  const std::size_t first = files.size();
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error),
       end;
       !error && entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    std::error_code broken_link;
    if (path.filename() == ".git" || path.filename() == "site-packages") entry.disable_recursion_pending();
    if (entry->is_regular_file(broken_link) && !find_name(path.extension().native(), not_log_extensions))
      files.push_back({path});
    if (files.size() > most_job_files)
      throw InputError("{} holds more than the limit of {} files", folder, most_job_files);
  }
  if (error) throw InputError("cannot list {}: {}", folder, error.message());
  std::ranges::sort(std::span(files).subspan(first), {}, &ListedJobFile::path);
}

std::vector<ListedJobFile> list_job_files(std::span<const std::string> paths) {
  std::vector<ListedJobFile> files;
  std::error_code error;
  for (const std::string& path : paths) {
    if (path != "-" && !std::filesystem::exists(path, error))
      throw InputError("{}: no such file or folder", path);
    if (std::filesystem::is_directory(path, error)) {
      list_job_folder(path, files);
    } else {
      files.push_back({path, true});
    }
  }
  // A file that is given twice would count as two answers of ncclras that do not move.
  std::set<std::filesystem::path> seen;
  std::erase_if(files, [&](const ListedJobFile& file) {
    const std::filesystem::path real = std::filesystem::canonical(file.path, error);
    return !error && !seen.insert(real).second;
  });
  return files;
}

void move_evidence(JobEvidence& from, JobEvidence& into) {
  std::ranges::move(from.logs, std::back_inserter(into.logs));
  std::ranges::move(from.dumps, std::back_inserter(into.dumps));
  append(into.problems, from.problems);
}

// A rank that writes no dump leaves the one of an earlier job in place.
void leave_out_old_dumps(JobEvidence& evidence) {
  Seconds newest{};
  for (const RecorderDump& dump : evidence.dumps) newest = std::max(newest, dump.began);
  const auto is_old = [&](const RecorderDump& dump) {
    return dump.over_by > Seconds{} && dump.over_by < newest;
  };
  for (const RecorderDump& dump : evidence.dumps) {
    if (is_old(dump))
      evidence.problems.push_back(unreadable_file(
          dump.path,
          "it is left out as an earlier job's: its calls were over before those of other dumps began"));
  }
  std::erase_if(evidence.dumps, is_old);
}

// One job's failure would be taken for the cause of another's.
void require_one_job(const std::vector<JobLog>& logs) {
  std::map<std::int64_t, const JobLog*> slurm_jobs;
  std::map<int, std::pair<std::int64_t, const JobLog*>> pids;
  const auto refuse = [](const JobLog& one, const JobLog& other) {
    throw InputError("{} and {} are of different jobs; give the files of one", one.path, other.path);
  };
  for (const JobLog& log : logs) {
    const std::string name = std::filesystem::path(log.path).filename();
    if (const auto id = number_after<std::int64_t>(name, "slurm-"); id && name.starts_with("slurm-"))
      slurm_jobs.emplace(*id, &log);
    if (slurm_jobs.size() > 1) refuse(*slurm_jobs.begin()->second, *slurm_jobs.rbegin()->second);
    for (const ProcessLog& process : log.processes) {
      const LogWriter& writer = process.writer;
      if (!process.exit || writer.rank < 0 || writer.pid < 0) continue;
      const auto [pid, first] = pids.try_emplace(writer.rank, writer.pid, &log).first->second;
      if (pid != writer.pid && first != &log) refuse(*first, log);
    }
  }
}

}  // namespace

JobEvidence read_job_files(std::span<const std::string> paths) {
  const std::vector<ListedJobFile> files = list_job_files(paths);
  std::vector<JobEvidence> parts(files.size());
  for_each_in_parallel(files.size(), [&](std::size_t index) {
    const std::string& path = files[index].path;
    JobFileReader(path, parts[index]).read(files[index].named, [&](const BlockSink& take) {
      read_file_blocks(path, largest_job_log, take);
    });
  });
  JobEvidence evidence;
  for (JobEvidence& part : parts) move_evidence(part, evidence);
  require_one_job(evidence.logs);
  leave_out_old_dumps(evidence);
  if (!evidence.logs.empty() || std::ranges::any_of(evidence.dumps, &RecorderDump::readable)) return evidence;
  for (const Finding& problem : evidence.problems) {
    if (problem.code == Code::unreadable_file)
      throw InputError("{}: {}", problem.subject.name,
                       std::get<ForeignText>(problem.evidence.front().value.held).value);
  }
  throw InputError("{} holds no log and no dump", paths.front());
}

void add_job_file(const std::string& path, std::string_view bytes, JobEvidence& evidence) {
  JobEvidence part;
  JobFileReader(path, part).read(true, [&](const BlockSink& take) {
    while (!bytes.empty() && take(bytes.substr(0, 64 * kib)))
      bytes.remove_prefix(std::min<std::size_t>(bytes.size(), 64 * kib));
  });
  move_evidence(part, evidence);
}

bool looks_like_job_log(std::string_view text) {
  constexpr auto marks =
      name_list("NCCL WARN ", "NCCL INFO ", "ProcessGroupNCCL", "WorkNCCL(", "ChildFailedError",
                "]: Traceback (", "pg_config", "Communicators...", "NVRM: Xid");
  return std::ranges::any_of(marks, [&](std::string_view mark) { return contains(text, mark); });
}

}  // namespace busgauge::formats
