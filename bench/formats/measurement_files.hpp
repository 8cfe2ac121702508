#pragma once

// Any file of measurements: a result file, an nccl-tests log or JSON, or a CSV. Its content tells which.

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "core/measurements.hpp"

namespace busgauge::formats {

// The file is not damaged, but something else: a hostfile, notes, an archive.
class UnknownFormat : public InputError {
 public:
  using InputError::InputError;
};

// A CSV of nccl-tests' columns whose numbers do not say what was measured. Scripts leave one beside each log.
class UnidentifiedTable : public InputError {
 public:
  using InputError::InputError;
};

// What a launch leaves that dies before its first result.
class DeadLaunch : public InputError {
 public:
  using InputError::InputError;
};

// The log of such a launch, which shows that it began.
class UnfinishedLaunch : public DeadLaunch {
 public:
  using DeadLaunch::DeadLaunch;
};

struct ReaderOptions {
  // For logs and tables that do not say these themselves. What a file does say wins.
  std::optional<Collective> collective;
  std::optional<int> ranks;
  // If set, gains the host of each rank, file by file, and also from a log that is then refused.
  std::vector<std::string>* hosts_seen = nullptr;
};

// Throws InputError, naming the file and the cause. Points are ordered by group, operation and size, and
// every group has two or more ranks. Only a result file may come back without points.
// Wrong data is a fault in Run::findings, and its points have DataCheck::failed.
Run read_measurements(const std::filesystem::path& path, const ReaderOptions& options = {});

// The same for a file's plain_text(). `label` stands for the file.
Run parse_measurements(std::string_view text, const std::string& label, const ReaderOptions& options = {});

// A table with at least the columns collective, ranks, bytes and time_us; empty without such a header.
std::optional<Run> parse_measurement_csv(std::string_view text, const std::string& label,
                                         const ReaderOptions& options);

// The paths as typed, each folder replaced by the files directly in it, by name, without hidden ones,
// reports, scripts and system files. Notes count if they hold measurements. InputError for a folder that has
// none.
std::vector<std::filesystem::path> expand_folders(std::span<const std::string> paths);

// Reads those, on all cores. A file in a folder that is of no known format or an UnidentifiedTable becomes a
// warning of the first run, as does a subfolder with measurements; any other that cannot be read is an
// InputError.
std::vector<Run> read_files_and_folders(std::span<const std::string> paths,
                                        const ReaderOptions& options = {});

struct ReadRuns {
  // In the order of the paths. A launch that died before its first result is an incomplete run with a fault.
  std::vector<Run> runs;
  std::vector<Finding> unreadable;  // a warning for each other file: its path and the cause
};

// Goes on past a damaged file.
ReadRuns read_undamaged(std::span<const std::filesystem::path> paths, const ReaderOptions& options = {});

}  // namespace busgauge::formats
