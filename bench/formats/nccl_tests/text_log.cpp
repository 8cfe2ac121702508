// nccl-tests' text, of any version. Lines are known by their words wherever those stand, so launcher prefixes
// and lost '#' marks need no rules of their own.

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "cluster/nccl_settings.hpp"
#include "core/error.hpp"
#include "core/lists.hpp"
#include "core/nccl_log.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "formats/job/job_log.hpp"
#include "formats/nccl_tests/launch.hpp"
#include "formats/nccl_tests/rows.hpp"
#include "formats/read_points.hpp"
#include "formats/text_file.hpp"

namespace busgauge::formats {
namespace {

constexpr std::size_t longest_notice = 160;
constexpr std::size_t longest_warning = 320;
constexpr std::size_t most_logged_settings = 1000;

std::optional<std::string_view> text_after(std::string_view line, std::string_view mark) {
  const std::size_t found = line.find(mark);
  return found == std::string_view::npos ? std::nullopt
                                         : std::optional(trim(line.substr(found + mark.size())));
}

// One value for the whole file would be false for some of its launches.
void note_logged_setting(std::string_view name, std::string_view value, NcclTestsLog& log) {
  if (log.settings.size() == most_logged_settings || !is_speed_setting(name, value)) return;
  const auto [setting, is_new] = log.settings.emplace(name, value);
  if (!is_new && setting->second != value) setting->second = cluster::varying_value;
}

// Where "NCCL INFO", "NCCL WARN" or the like starts on the line; npos if nowhere.
std::size_t find_debug_mark(std::string_view line) {
  static constexpr std::string_view library = "NCCL ";
  for (std::size_t at = line.find(library); at != std::string_view::npos; at = line.find(library, at + 1)) {
    const std::string_view level = line.substr(at + library.size());
    for (const std::string_view known : {"INFO", "WARN", "ATTN", "TRACE", "CALL", "version "}) {
      if (level.starts_with(known)) return at;
    }
  }
  return std::string_view::npos;
}

// Records NCCL's version, a setting that NCCL says it has read, or one that a traced script exports.
void note_version_or_setting(std::string_view line, NcclTestsLog& log) {
  static constexpr std::string_view announcement = " set by environment to ";
  if (const auto version = text_after(line, "NCCL version ")) {
    log.versions.emplace("nccl", version->substr(0, version->find_first_not_of("0123456789.")));
  } else if (!contains(line, "NCCL_")) {
    return;
  } else if (auto value = text_after(line, announcement)) {
    if (value->ends_with('.')) value->remove_suffix(1);
    const std::string_view before = line.substr(0, line.find(announcement));
    note_logged_setting(before.substr(before.rfind(' ') + 1), *value, log);
  } else if (const auto exported = text_after(line, "+ export ")) {
    for (const auto& [name, setting] : speed_settings(words(*exported)))
      note_logged_setting(name, setting, log);
  }
}

// The nccl-tests program that the line names, as a command or a banner does. Empty text for a list of
// several.
std::optional<std::string_view> program_mentioned(std::span<const std::string_view> line) {
  std::optional<std::string_view> program;
  for (std::string_view word : line) {
    const std::size_t suffix = word.rfind("_perf");
    if (suffix == std::string_view::npos) continue;
    word = word.substr(0, suffix);
    word = word.substr(word.find_last_not_of("abcdefghijklmnopqrstuvwxyz_") + 1);
    program = !program || program == word ? word : "";
  }
  return program;
}

// The words with which nccl-tests or a launcher reports that a job failed; empty on any other line.
std::string_view failure_notice(std::string_view line) {
  for (const std::string_view mark :
       {"Test NCCL failure", "Test CUDA failure", "Test failure", "Test timeout", "CANCELLED AT",
        "srun: error", "exited on signal", "Segmentation fault"}) {
    if (const std::size_t at = line.find(mark); at != std::string_view::npos) {
      return trim(line.substr(at, longest_notice));
    }
  }
  return {};
}

constexpr std::size_t most_launches = 500'000;
constexpr std::size_t longest_line_read = 4096;  // no line of nccl-tests' comes near; the rest is passed over

// The parts of a launch's output, in the order in which they are printed.
enum class LogStage { none, version, name, banner, devices, columns, rows, footer };

std::optional<std::string_view> word_after(LineWords line, std::string_view key) {
  const auto found = std::ranges::find(line, key);
  return line.end() - found > 1 ? std::optional(found[1]) : std::nullopt;
}

std::optional<int> index_after(LineWords line, std::string_view key) {
  const auto number = whole_number<int>(word_after(line, key).value_or(""));
  return number >= 0 && number < most_ranks_in_a_file ? number : std::nullopt;
}

// "Rank  0 Group  0 Pid 4242 on node01 device  0 [0000:61:00] NVIDIA H100 NVL"; older ones lack Group and
// Pid.
std::optional<LoggedDevice> parse_device_line(std::string_view text) {
  const std::vector<std::string_view> line = words(text);
  const auto rank = index_after(line, "Rank");
  const auto on = std::ranges::find(line, "on");
  // A host's name may have been blanked with any words, or none.
  const auto marker = std::adjacent_find(on, line.end(), [](std::string_view word, std::string_view next) {
    return word == "device" && whole_number<int>(next);
  });
  const auto index = index_after({marker, line.end()}, "device");
  if (!rank || !index) return std::nullopt;
  LoggedDevice device{.rank = *rank,
                      .group = index_after(line, "Group").value_or(0),
                      .host = fmt::format("{}", fmt::join(on + 1, marker, " ")),
                      .index = *index};
  const std::size_t open = text.find('[', marker->data() - text.data());
  const std::size_t close = text.find(']', open);
  if (close != std::string_view::npos) {
    device.bus_id = text.substr(open + 1, close - open - 1);
    // The line may have been quoted as JSON, or set in a table.
    device.name = trim(text.substr(close + 1, text.find_first_of("\\\"|", close) - close - 1));
  }
  return device;
}

LoggedColumns parse_column_titles(LineWords line) {
  const auto has = [&](std::string_view title) {
    return std::ranges::any_of(line, [&](std::string_view word) { return lower_case(word) == title; });
  };
  return {.root = has("root"),
          .cpu_time = has("cputime"),
          .per_iteration = has("i_min"),
          .milliseconds = has("res"),
          .counts_wrong = !has("res") && !has("error")};
}

// Jobs that print at once look like launches that never ended, then one that prints its parts twice or out of
// order, and then the rest of the slower jobs' tables. Each such stretch becomes one launch.
std::vector<LoggedLaunch> with_interleaved_jobs_joined(std::vector<LoggedLaunch> launches) {
  const auto still_runs = [](const LoggedLaunch& launch) {
    return !launch.is_bare() && !launch.has_footer && launch.stopped_by.empty();
  };
  const auto take_in = [](LoggedLaunch& whole, const LoggedLaunch& part) {
    append(whole.devices, part.devices);
    append(whole.rows, part.rows);
    whole.has_footer = whole.has_footer || part.has_footer;
    whole.wrong_data = whole.wrong_data || part.wrong_data;
    whole.interleaved = true;
  };
  std::vector<LoggedLaunch> joined;
  for (auto launch = launches.begin(); launch != launches.end(); ++launch) {
    if (!joined.empty() && joined.back().interleaved && !launch->has_banner) {
      take_in(joined.back(), *launch);
      continue;
    }
    // A table with its own titles after a footer is another paste.
    const bool goes_on =
        launch->is_bare() && !joined.empty() && !(launch->columns && joined.back().has_footer);
    const bool rows_before_titles = !launch->columns && (!launch->rows.empty() || launch->has_footer) &&
                                    !joined.empty() && joined.back().columns;
    const bool mixed = launch->printed_twice || goes_on || rows_before_titles;
    joined.push_back(std::move(*launch));
    const std::size_t own_parts = goes_on ? 2 : 1;
    if (!mixed || joined.size() <= own_parts || !still_runs(joined[joined.size() - own_parts - 1])) continue;
    auto first = joined.end() - static_cast<std::ptrdiff_t>(own_parts) - 1;
    while (first != joined.begin() && still_runs(first[-1])) --first;
    std::for_each(first + 1, joined.end(), [&](const LoggedLaunch& part) { take_in(*first, part); });
    joined.erase(first + 1, joined.end());
  }
  return joined;
}

class TextLogParser {
 public:
  explicit TextLogParser(const std::string& label) : label_(label), rows_(label) {}

  NcclTestsLog parse(std::string_view text) && {
    while (!text.empty()) {
      ++line_number_;
      read_line(take_line(text).substr(0, longest_line_read));
    }
    if (stage_ != LogStage::none) rows_.close(false, launch());
    if (stage_ == LogStage::none && !early_failure_.empty()) {
      log_.launches.push_back({.where = label_, .stopped_by = early_failure_});
    } else if (bannerless_) {
      log_.launches.push_back(*std::move(bannerless_));
    }
    log_.launches = with_interleaved_jobs_joined(std::move(log_.launches));
    return std::move(log_);
  }

 private:
  LoggedLaunch& launch() { return log_.launches.back(); }

  void read_line(std::string_view text) {
    const std::size_t debug = find_debug_mark(text);
    if (debug != std::string_view::npos) {
      read_debug_message(text.substr(debug));
      note_warning(text.substr(debug));
      text = text.substr(0, debug);
      // Most lines of a large log end here: "host:83:83 [0] " alone holds nothing of a row.
      if (std::ranges::count(text, ' ') < 3) return;
    }
    words_ = words(text);
    if (contains(text, "|")) std::erase(words_, "|");  // a Markdown table
    if (const auto start = find_row_start(words_)) {
      advance(LogStage::rows);
      if (launch().ends_before(start->size, start->type)) {
        const std::optional<LoggedColumns> columns = launch().columns;
        begin_launch();
        launch().columns = columns;
      }
      if (repeats_last_row(*start)) launch().printed_twice = true;
      rows_.start(*start, line_number_, launch());
      note_timestamp();
    } else if (debug != std::string_view::npos || !(read_preamble(text) || read_footer(text))) {
      if (rows_.is_open()) rows_.resume(words_, launch());
      if (debug == std::string_view::npos) read_other_output(text);
    }
  }

  // NCCL warns of harmless things too. The first known error is kept, or else the latest warning.
  void note_warning(std::string_view message) {
    if (warning_is_known_ || !message.starts_with("NCCL WARN ")) return;
    warning_ = trim(message.substr(0, longest_warning));
    warning_is_known_ = failure_signature_in(message) != nullptr;
  }

  // Only a sweep's first size can follow itself, in the next cycle (-N).
  bool repeats_last_row(const RowStart& row) {
    const std::vector<LoggedRow>& rows = launch().rows;
    return !rows.empty() && row.size == rows.back().size && row.size > rows.front().size;
  }

  // A part that cannot follow the current one belongs to the next launch.
  void advance(LogStage stage) {
    const bool repeats = stage >= LogStage::devices;
    if (stage_ == LogStage::none || stage < stage_ || (stage == stage_ && !repeats)) begin_launch();
    stage_ = stage;
  }

  void begin_launch() {
    if (stage_ != LogStage::none) rows_.close(false, launch());
    warning_ = {};
    warning_is_known_ = false;
    // Early versions print the banner in every process.
    if (stage_ == LogStage::banner && launch().program.empty()) return;
    if (log_.launches.size() == most_launches) {
      throw InputError("{}:{}: more than {} launches in one log", label_, line_number_, most_launches);
    }
    log_.launches.push_back(
        {.where = fmt::format("{}:{}", label_, line_number_), .mentioned = std::exchange(mentioned_, {})});
  }

  bool read_preamble(std::string_view text) {
    const auto from = [&](std::string_view mark) {
      return text.substr(std::min(text.find(mark), text.size()));
    };
    if (const auto device = parse_device_line(from("Rank "))) {
      advance(LogStage::devices);
      launch().devices.push_back(*device);
    } else if (trim(text).ends_with("Using devices")) {
      advance(LogStage::devices);
    } else if (contains(text, "algbw") && contains(text, "busbw") && contains(text, "type")) {
      advance(LogStage::columns);
      if (launch().columns) launch().printed_twice = true;
      launch().columns = parse_column_titles(words_);
    } else if (contains(text, "nThread ") && contains(text, "nGpus ")) {
      advance(LogStage::banner);
      launch().has_banner = true;
      launch().graph = index_after(words_, "graph:") > 0;
    } else if (contains(text, "Collective test starting:")) {
      advance(LogStage::name);
      launch().program = word_after(words_, "starting:").value_or("");
    } else if (contains(text, "nccl-tests version ") && contains(text, "nccl-library=")) {
      advance(LogStage::version);
      log_.versions["nccl-tests"] = word_after(words_, "version").value_or("");
      const std::string_view library = from("nccl-library=");
      if (const auto code = leading_number<int>(library.substr(library.find('=') + 1))) {
        log_.versions["nccl"] = dotted_nccl_version(*code);
      }
    } else {
      return false;
    }
    return true;
  }

  bool read_footer(std::string_view text) {
    const bool data_check = contains(text, "Out of bounds values");
    const bool average = contains(text, "Avg bus bandwidth");
    if (stage_ == LogStage::none || !(data_check || average || contains(text, "Collective test concluded")))
      return false;
    rows_.close(true, launch());
    if (data_check && launch().has_footer) launch().printed_twice = true;
    stage_ = LogStage::footer;
    launch().has_footer = true;
    if (contains(text, "FAILED")) (data_check ? launch().wrong_data : launch().below_minimum) = true;
    return true;
  }

  void read_debug_message(std::string_view message) {
    note_version_or_setting(message, log_);
    if (stage_ == LogStage::none || message.find('/') == std::string_view::npos) return;
    if (const Transports used = transports_.read(message); !used.empty()) launch().transport.add(used);
  }

  void read_other_output(std::string_view text) {
    // busgauge prints these under nccl-tests' names too, and its numbers must not lose their caveat.

    if (contains(text, "Measured on host memory:")) log_.backend = Backend::mpi;
    if (contains(text, "Measured with ranks on a shared GPU:")) log_.shared_gpu = true;
    note_version_or_setting(text, log_);
    if (const auto program = program_mentioned(words_)) mentioned_ = *program;
    std::string& failure = stage_ == LogStage::none ? early_failure_ : launch().stopped_by;
    const std::string_view notice = failure_notice(text);
    // nccl-tests' own line only passes on the kind of NCCL's error.
    const std::string_view cause = notice.starts_with("Test NCCL") && !warning_.empty() ? warning_ : notice;
    if (failure.empty()) failure = cause;
    // nccl-tests follows a footer that says FAILED with such lines too.
    const bool between_launches =
        stage_ == LogStage::none ||
        (stage_ == LogStage::footer && !launch().wrong_data && !launch().below_minimum);
    if (between_launches && !bannerless_ && notice.starts_with("Test "))
      bannerless_ =
          LoggedLaunch{.where = fmt::format("{}:{}", label_, line_number_), .stopped_by = std::string(cause)};
    if ((stage_ == LogStage::columns || stage_ == LogStage::rows) && launch().unknown_type.empty())
      launch().unknown_type = unknown_row_type(words_);
  }

  // With -S 1 a row ends in a date and a time.
  void note_timestamp() {
    if (log_.started || words_.back().find(':') == std::string_view::npos) return;
    log_.started = parse_utc(fmt::format("{} {}", words_.end()[-2], words_.back()));
  }

  const std::string& label_;
  NcclTestsLog log_;
  RowGatherer rows_;
  TransportReader transports_;
  LogStage stage_ = LogStage::none;
  std::size_t line_number_ = 0;
  std::vector<std::string_view> words_;  // of the current line
  std::string mentioned_;
  std::string_view warning_;  // NCCL's, in this launch
  bool warning_is_known_ = false;
  std::string early_failure_;               // reported before any launch began
  std::optional<LoggedLaunch> bannerless_;  // the first launch that failed before it printed anything else
};

}  // namespace

NcclTestsLog parse_nccl_tests_text(std::string_view text, const std::string& label) {
  return TextLogParser(label).parse(text);
}

std::string dotted_nccl_version(int code) {
  // The minor version got its second digit with 2.9.
  const int major_unit = code < 10000 ? 1000 : 10000;
  return fmt::format("{}.{}.{}", code / major_unit, code % major_unit / 100, code % 100);
}

int nccl_version_code(const Run& run) {
  const auto version = run.versions.find("nccl");
  if (version == run.versions.end()) return 0;
  int code = 0;
  for (const std::string_view part : split(version->second, '.'))
    code = 100 * code + leading_number<int>(part).value_or(0);
  return code;
}

}  // namespace busgauge::formats
