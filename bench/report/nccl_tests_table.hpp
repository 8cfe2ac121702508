#pragma once

// A run in the words and columns of nccl-tests 2.19, for the scripts that parse them.

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/measurements.hpp"
#include "core/timed_loop.hpp"
#include "formats/nccl_tests/launch.hpp"

namespace busgauge::report {

// What an nccl-tests command line asks for, with that program's defaults.
struct NcclTestsJob {
  std::string program;
  std::vector<std::string> arguments;  // the whole command line
  int threads = 1;
  Bytes first_size = 32 * mib;
  Bytes last_size = 32 * mib;
  Bytes step = mib;
  Bytes factor = 1;
  Bytes memory_limit = std::numeric_limits<Bytes>::max();  // on the sizes, once the devices are known
  int warm_ups = 1;
  int cycles = 1;  // 0: for ever
  LoopMethod method;
  bool timestamps = false;
  bool traffic_summary = false;             // NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY
  double matrix_scale = 1;                  // already applied to the method's traffic
  std::optional<double> least_average_gbs;  // NCCL_TESTS_MIN_BW
};

struct NcclTestsRank {
  formats::LoggedDevice device;
  int pid = 0;
};

// One size of one operation. Of several groups, the first gives the ranks and the shape.
struct NcclTestsRow {
  Operation operation;
  int ranks = 1;
  Bytes requested = 0;
  BufferShape shape;
  std::array<LoopFigures, 2> halves{};  // out of place, and in place

  // In GB/s. A size that is too small to run has 0, which counts in the average as it does in nccl-tests.
  double algbw(std::size_t half) const;
  double busbw(std::size_t half) const;

  std::optional<std::uint64_t> shown_wrong(const NcclTestsJob& job, std::size_t half) const;  // empty: N/A
  std::string_view type_name() const;
  Reduction shown_reduction() const;
  int shown_root() const;
};

// What the footer says of the rows.
struct NcclTestsTotals {
  double gbs_sum = 0;
  std::int64_t halves = 0;
  std::int64_t failed_checks = 0;  // one for each rank and half of a row with wrong data

  void add(const NcclTestsRow& row);
  double average_gbs() const { return halves == 0 ? 0 : gbs_sum / static_cast<double>(halves); }
  bool is_below_minimum(const NcclTestsJob& job) const;
};

// The table is printed as it is measured: the header, each row, and the footer if the run ends well.
std::string nccl_tests_header(const NcclTestsJob& job, const Run& run, std::span<const NcclTestsRank> ranks);
std::string nccl_tests_row(const NcclTestsJob& job, const NcclTestsRow& row);
std::string nccl_tests_footer(const NcclTestsJob& job, const NcclTestsTotals& totals);

// The file of -J in the same pieces. The rows need commas between them. A run that failed has no totals.
std::string nccl_tests_json_start(const NcclTestsJob& job, const Run& run,
                                  std::span<const NcclTestsRank> ranks);
std::string nccl_tests_json_row(const NcclTestsJob& job, const NcclTestsRow& row);
std::string nccl_tests_json_end(const NcclTestsJob& job, const std::optional<NcclTestsTotals>& totals);

// "2026-04-01 00:20:10", now.
std::string nccl_tests_local_time();

}  // namespace busgauge::report
