#include "formats/measurement_files.hpp"

#include <algorithm>
#include <exception>

#include "core/lists.hpp"
#include "formats/acceptance_file.hpp"
#include "formats/job/job_files.hpp"
#include "formats/nccl_tests/launch.hpp"
#include "formats/parallel.hpp"
#include "formats/result_file.hpp"
#include "formats/text_file.hpp"
#include "formats/unreadable_file.hpp"

namespace busgauge::formats {
namespace {

constexpr Bytes largest_measurement_file = 1 * gib;

// JSON starts with a member's name; a launcher's prefix may start with a brace too.
bool starts_as_json_object(std::string_view text) {
  text = trim(text);
  return text.starts_with('{') && trim(text.substr(1)).starts_with('"');
}

std::string_view advice_for_other_file(std::string_view text) {
  if (contains(text, "CPU Affinity") || contains(text, "<system"))
    return "; `busgauge topo` reads a topology";
  if (contains(text, "\"format_version\"") || contains(text, "\"out_of_place\""))
    return "; remove what stands around its JSON";
  return looks_like_job_log(text) ? "; `busgauge triage` reads a job's log or dump, and names why it failed"
                                  : "";
}

void note_host_seen(const std::string& host, const ReaderOptions& options) {
  if (options.hosts_seen != nullptr && !host.empty()) options.hosts_seen->push_back(host);
}

Run run_of_log(const NcclTestsLog& log, const std::string& label, const ReaderOptions& options) {
  for (const LoggedLaunch& launch : log.launches) {
    for (const LoggedDevice& device : launch.devices) note_host_seen(device.host, options);
  }
  return assemble_run(log, label, options);
}

Run run_of_table(const NcclTestsLog& table, const std::string& label, const ReaderOptions& options) {
  try {
    return assemble_run(table, label, options);
  } catch (const InputError& error) {
    if (std::ranges::any_of(table.launches, launch_has_wrong_rows)) throw;
    throw UnidentifiedTable("{}", error.what());
  }
}

// Logs carry any name ("slurm-12.out", "all_gather.dat.4"), so a folder's files are chosen by what they are
// not.
constexpr auto other_extensions =
    name_list(".md", ".html", ".xml", ".prom", ".yaml", ".yml", ".sh", ".sbatch", ".py", ".png", ".svg",
              ".pdf", ".err", ".lock", acceptance_extension);

enum class FileState { read, dead_launch, unknown_format, unidentified, refused };

struct FileOutcome {
  FileState state = FileState::read;
  Run run;  // only its label, unless the file was read
  std::string cause;
  std::exception_ptr error;
  std::vector<std::string> hosts;
};

FileOutcome outcome_of_reading(const std::filesystem::path& path, ReaderOptions options) {
  FileOutcome outcome{.run = {.label = path}};
  if (options.hosts_seen != nullptr) options.hosts_seen = &outcome.hosts;
  try {
    outcome.run = read_measurements(path, options);
    outcome.run.accepted = is_accepted(path, outcome.run);
    for (const Rank& rank : outcome.run.ranks) note_host_seen(rank.host, options);
  } catch (const InputError& error) {
    outcome.cause = error.what();
    outcome.error = std::current_exception();
    outcome.state = dynamic_cast<const DeadLaunch*>(&error) != nullptr          ? FileState::dead_launch
                    : dynamic_cast<const UnknownFormat*>(&error) != nullptr     ? FileState::unknown_format
                    : dynamic_cast<const UnidentifiedTable*>(&error) != nullptr ? FileState::unidentified
                                                                                : FileState::refused;
  }
  return outcome;
}

std::vector<FileOutcome> read_in_parallel(std::span<const std::filesystem::path> paths,
                                          const ReaderOptions& options) {
  std::vector<FileOutcome> outcomes(paths.size());
  for_each_in_parallel(
      paths.size(), [&](std::size_t index) { outcomes[index] = outcome_of_reading(paths[index], options); });
  for (const FileOutcome& outcome : outcomes) {
    for (const std::string& host : outcome.hosts) note_host_seen(host, options);
  }
  return outcomes;
}

bool holds_measurements(const std::filesystem::path& path) {
  return outcome_of_reading(path, {}).state == FileState::read;
}

// Logs get pasted into notes, and some launchers send them to standard error.
bool is_measurement_file(const std::filesystem::directory_entry& entry) {
  const std::filesystem::path& path = entry.path();
  std::error_code broken_link;
  if (path.filename().native().starts_with('.') || !entry.is_regular_file(broken_link)) return false;
  if (path.extension() == ".md" || path.extension() == ".err") return holds_measurements(path);
  return !find_name(path.extension().native(), other_extensions);
}

// Subfolders are not read, since they often hold older runs. One with measurements is named, so that a failed
// launch in it cannot go unseen.
std::optional<Finding> unread_subfolders(std::span<const std::string> paths) {
  namespace fs = std::filesystem;
  std::vector<std::string> unread;
  std::error_code unreadable;
  const auto is_given = [&](const fs::path& path) {
    return std::ranges::any_of(
        paths, [&](const std::string& given) { return fs::equivalent(given, path, unreadable); });
  };
  for (const std::string& folder : paths) {
    for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                                unreadable);
         entry != fs::recursive_directory_iterator(); entry.increment(unreadable)) {
      const fs::path path = entry->path();
      if (entry->is_directory(unreadable)) {
        if (path.filename().native().starts_with('.') || is_given(path)) entry.disable_recursion_pending();
      } else if (entry.depth() > 0 && std::ranges::count(unread, path.parent_path().native()) == 0 &&
                 is_measurement_file(*entry) && !is_given(path) && holds_measurements(path)) {
        unread.push_back(path.parent_path());
      }
    }
  }
  if (unread.empty()) return std::nullopt;
  std::ranges::sort(unread);
  const auto others =
      mapped(std::span(unread).subspan(1), [](const std::string& path) { return ForeignText{path}; });
  return Finding{Code::folder_not_read,
                 Severity::warning,
                 Subject::of_file(unread.front()),
                 {{"folder", ForeignText{unread.front()}}, {"others", others}}};
}

std::vector<std::filesystem::path> list_measurement_files(const std::filesystem::path& folder) {
  std::error_code error;
  std::vector<std::filesystem::path> files;
  std::string advice;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::filesystem::path& path = entry.path();
    if (path.filename().native().starts_with('.')) continue;
    std::error_code broken_link;
    if (entry.is_directory(broken_link)) {
      advice = fmt::format("; subfolders are not searched: name them, as in {}", (folder / "*").string());
    } else if (is_measurement_file(entry)) {
      files.push_back(path);
    }
  }
  if (error) throw InputError("cannot list {}: {}", folder.string(), error.message());
  if (files.empty()) throw InputError("{} holds no files of measurements{}", folder.string(), advice);
  std::ranges::sort(files);
  return files;
}

}  // namespace

Run parse_measurements(std::string_view text, const std::string& label, const ReaderOptions& options) {
  if (trim(text).empty()) throw DeadLaunch("{} is empty", label);
  // A log needs no fence: it is known by its lines, wherever they stand.
  const std::optional<std::string> fenced = inside_code_fences(text);
  const std::string_view body = fenced ? *fenced : text;
  if (is_result_file(body)) return parse_result_file(body, label);
  // Containers and job scripts put JSON lines into logs. nccl-tests' own JSON spells this title "alg_bw".
  if (starts_as_json_object(body) && !contains(text, " algbw "))
    return run_of_log(parse_nccl_tests_json(body, label), label, options);
  if (auto table = parse_measurement_csv(body, label, options)) return std::move(*table);
  if (const auto table = parse_nccl_tests_csv(body, label)) return run_of_table(*table, label, options);
  const NcclTestsLog log = parse_nccl_tests_text(text, label);
  try {
    if (!log.launches.empty()) return run_of_log(log, label, options);
  } catch (const DeadLaunch& error) {
    throw UnfinishedLaunch(
        "{}{}", error.what(),
        contains(text, "NCCL WARN ") ? "; `busgauge triage` gives the cause and the fix" : "");
  }
  throw UnknownFormat(
      "{} holds no measurements: it is not a result file, an nccl-tests log, or a CSV with the columns "
      "collective, ranks, bytes and time_us{}",
      label, advice_for_other_file(text));
}

Run read_measurements(const std::filesystem::path& path, const ReaderOptions& options) {
  return parse_measurements(read_text_file(path, largest_measurement_file), path.string(), options);
}

std::vector<std::filesystem::path> expand_folders(std::span<const std::string> paths) {
  std::vector<std::filesystem::path> files;
  for (const std::string& path : paths) {
    std::error_code unreadable;  // reading it will say why
    if (std::filesystem::is_directory(path, unreadable)) {
      append(files, list_measurement_files(path));
    } else if (!path.ends_with(acceptance_extension)) {  // which a wildcard brings along
      files.emplace_back(path);
    }
  }
  return files;
}

ReadRuns read_undamaged(std::span<const std::filesystem::path> paths, const ReaderOptions& options) {
  ReadRuns read;
  for (FileOutcome& outcome : read_in_parallel(paths, options)) {
    Run& run = outcome.run;
    const Subject file = Subject::of_file(run.label);
    const Field cause{"cause", ForeignText{outcome.cause}};
    if (outcome.state == FileState::dead_launch)
      run.findings.push_back({Code::launch_without_results, Severity::fault, file, {cause}});
    if (outcome.state == FileState::read || outcome.state == FileState::dead_launch) {
      read.runs.push_back(std::move(run));
    } else {
      read.unreadable.push_back(unreadable_file(run.label, outcome.cause));
    }
  }
  return read;
}

std::vector<Run> read_files_and_folders(std::span<const std::string> paths, const ReaderOptions& options) {
  std::vector<FileOutcome> outcomes = read_in_parallel(expand_folders(paths), options);
  std::vector<Run> runs;
  std::vector<ForeignText> strays;
  std::vector<Finding> warnings;
  for (FileOutcome& outcome : outcomes) {
    const bool in_a_folder = std::ranges::count(paths, outcome.run.label) == 0;
    if (outcome.state == FileState::read) {
      runs.push_back(std::move(outcome.run));
    } else if (outcome.state == FileState::unknown_format && in_a_folder) {
      strays.push_back({outcome.run.label});
    } else if (outcome.state == FileState::unidentified && in_a_folder) {
      warnings.push_back(unreadable_file(outcome.run.label, outcome.cause));
    } else {
      std::rethrow_exception(outcome.error);
    }
  }
  if (runs.empty() && !outcomes.empty()) throw InputError("{}", outcomes.front().cause);
  if (!warnings.empty()) append(runs.front().findings, warnings);
  if (auto unread = unread_subfolders(paths)) runs.front().findings.push_back(*std::move(unread));
  if (strays.empty()) return runs;
  runs.front().findings.push_back({Code::not_measurements,
                                   Severity::warning,
                                   Subject::of_file(strays.front().value),
                                   {{"others", std::span(strays).subspan(1)}}});
  return runs;
}

}  // namespace busgauge::formats
