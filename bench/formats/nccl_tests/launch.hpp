#pragma once

// The steps from an nccl-tests log to a Run. A launch is first kept as its text or its JSON tells it, then
// identified, and at last assembled with the others.

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/measurements.hpp"
#include "formats/measurement_files.hpp"
#include "formats/rank_table.hpp"

namespace busgauge::formats {

// The "#wrong" column; "error" or "res" before August 2022, when it held the largest difference. A
// fraction can only be that.
enum class LoggedCheck { absent, not_applicable, zero, fraction, nonzero };

// The figures are those of the out-of-place half.
struct LoggedRow {
  Bytes size = 0;
  std::uint64_t count = 0;
  DataType type = DataType::fp32;
  std::optional<Reduction> reduction;  // empty where the column is blank or absent
  int root = -1;
  double time = 0;  // microseconds; milliseconds in 2017
  double algbw = 0;
  double busbw = 0;
  LoggedCheck check = LoggedCheck::absent;
  LoggedCheck in_place_check = LoggedCheck::absent;

  // A size below one element for each rank is timed too.
  bool moved_data() const { return count > 0 && size > 0; }
};

// What the line above the table says. A paste may lack that line.
struct LoggedColumns {
  bool root = true;
  bool cpu_time = false;
  bool per_iteration = false;
  bool milliseconds = false;
  bool counts_wrong = true;  // false: the column is the largest difference, which need not be zero
};

struct LoggedLaunch {
  std::string where;      // "a.log:12", for messages
  std::string program;    // as the launch names itself: "all_reduce_perf"
  std::string mentioned;  // the program that the lines before it name, as a job script's would
  bool has_banner = false;
  bool graph = false;
  std::vector<LoggedDevice> devices;
  std::optional<LoggedColumns> columns;
  std::vector<LoggedRow> rows;
  std::string damage;        // the first row that cannot be read: where, and why
  std::string unknown_type;  // of rows that are left out
  std::string stopped_by;    // the first line that reports a failure
  bool cut_in_a_row = false;
  bool has_footer = false;
  bool wrong_data = false;
  bool below_minimum = false;  // of NCCL_TESTS_MIN_BW
  bool printed_twice = false;  // its titles, a row or its footer
  bool interleaved = false;    // it holds the output of several jobs that ran at once
  Transports transport;

  // A table that was pasted without what stood above it.
  bool is_bare() const { return !has_banner && devices.empty(); }

  // Rows that were gathered from several logs must not pass for the cycles of one launch (-N).
  bool ends_before(std::optional<Bytes> size, DataType type) const {
    return is_bare() && !rows.empty() && rows.back().size > 0 && size <= rows.back().size &&
           type == rows.back().type;
  }

  bool died_at_its_start() const {
    // A footer, or titles with nothing above them, rather mean a table that was reformatted.
    const bool had_rows = has_footer || (columns && is_bare());
    return rows.empty() && unknown_type.empty() && (!stopped_by.empty() || !had_rows);
  }
};

struct NcclTestsLog {
  std::vector<LoggedLaunch> launches;
  Backend backend = Backend::nccl;
  bool shared_gpu = false;
  std::optional<std::chrono::sys_seconds> started;
  std::map<std::string, std::string> versions;
  Environment settings;
};

NcclTestsLog parse_nccl_tests_text(std::string_view text, const std::string& label);
NcclTestsLog parse_nccl_tests_json(std::string_view text, const std::string& label);

// The table alone, with its own column titles, as CSV. Empty without such a header.
std::optional<NcclTestsLog> parse_nccl_tests_csv(std::string_view text, const std::string& label);

// NCCL_VERSION_CODE as "2.28.9".
std::string dotted_nccl_version(int code);
// 22809 for a run with NCCL 2.28.9, and 0 for one on host memory.
int nccl_version_code(const Run& run);

struct LaunchIdentity {
  Collective collective = Collective::all_reduce;
  int ranks = 0;                     // of one communicator
  double microseconds_per_unit = 1;  // of LoggedRow::time
  bool named_by_file = false;        // the numbers allowed several collectives, and the file's name chose
  std::optional<Bytes> odd_row;      // the first size at which size / time is not algbw
};

// A launch of alltoallv with each row's count as that of its whole size; empty for any other. The count that
// is printed is a mean for each peer, or 0 with a traffic matrix, so it does not give the number of ranks.
std::optional<LoggedLaunch> without_uneven_counts(const LoggedLaunch& launch, const std::string& file_name,
                                                  const ReaderOptions& options);

// Throws InputError, without the place, for a launch that is no measurement of a known collective.
LaunchIdentity identify_launch(const LoggedLaunch& launch, const std::string& file_name,
                               const ReaderOptions& options);

// Whether a row counts wrong elements, in either placement.
bool launch_has_wrong_rows(const LoggedLaunch& launch);

// One Run from all launches of a log, which has one at least. Launches on the same GPUs share a group unless
// they repeat a collective: a repeat may have had other settings, so it is never averaged in. A launch that
// cannot be used becomes a warning, or an InputError if none can.
Run assemble_run(const NcclTestsLog& log, const std::string& label, const ReaderOptions& options);

}  // namespace busgauge::formats
