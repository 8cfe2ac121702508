#include "cli/nccl_tests/output.hpp"

#include <cerrno>
#include <chrono>
#include <cstring>
#include <utility>

#include "cli/command.hpp"

namespace busgauge::cli {
namespace {

void print_at_once(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  flush_standard_output();
}

}  // namespace

// As in nccl-tests, a name that is in use gets a number, and a file that cannot be made does not stop the
// test. Returns the line that says which it was.
std::string StandInOutput::create_json(const std::string& path) {
  std::string name = path;
  for (int number = 0;; name = fmt::format("{}.{}", path, number++)) {
    json_.reset(std::fopen(name.c_str(), "wxe"));
    if (json_) return fmt::format("# Writing JSON output to {}\n", name);
    if (errno != EEXIST)
      return fmt::format("# skipping json output; {} not accessible: {}\n", name, std::strerror(errno));
  }
}

void StandInOutput::write_json(const std::string& text) {
  if (std::fputs(text.c_str(), json_.get()) >= 0 && std::fflush(json_.get()) == 0) return;
  const std::string cause = std::strerror(errno);
  json_.reset();
  throw RunError("cannot write the file of -J: {}", cause);
}

void StandInOutput::begin(const Run& run, std::span<const report::NcclTestsRank> ranks,
                          const std::optional<std::string>& json_path) {
  const std::scoped_lock lock(mutex_);
  open_ = true;
  if (json_path) print_at_once(create_json(*json_path));
  print_at_once(report::nccl_tests_header(job_, run, ranks));
  if (json_) write_json(report::nccl_tests_json_start(job_, run, ranks));
}

void StandInOutput::add(const report::NcclTestsRow& row) {
  const std::scoped_lock lock(mutex_);
  if (!open_) return;
  print_at_once(report::nccl_tests_row(job_, row));
  if (json_)
    write_json((std::exchange(has_rows_, true) ? ",\n" : "\n") + report::nccl_tests_json_row(job_, row));
}

void StandInOutput::end(const std::optional<report::NcclTestsTotals>& totals) {
  // The job may be ending because a row is stuck in a pipe that nobody reads.
  const std::unique_lock lock(mutex_, std::chrono::seconds(1));
  if (!lock.owns_lock() || !std::exchange(open_, false)) return;
  if (json_) write_json(report::nccl_tests_json_end(job_, totals));
  if (totals) print_at_once(report::nccl_tests_footer(job_, *totals));
}

}  // namespace busgauge::cli
