#pragma once

// Any file of measurements: a result file, an nccl-tests log or JSON, or a CSV. Its content tells which.

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/measurements.hpp"

namespace busgauge {

// For logs and tables that do not say these themselves. What a file does say wins.
struct ReaderOptions {
  std::optional<Collective> collective;
  std::optional<int> ranks;
};

// Throws InputError, naming the file and the cause. Points are ordered by group, operation and size, and
// every group has two or more ranks. Only a result file may come back without points.
// Wrong data is a fault in Run::findings, and its points have DataCheck::failed.
Run read_measurements(const std::filesystem::path& path, const ReaderOptions& options = {});

// The same for a file's plain_text(). `label` stands for the file.
Run parse_measurements(std::string_view text, const std::string& label, const ReaderOptions& options = {});

// The files directly in a folder, by name, without hidden ones, reports, scripts and system files.
// InputError if there are none.
std::vector<std::filesystem::path> list_measurement_files(const std::filesystem::path& folder);

struct ReadRuns {
  std::vector<Run> runs;            // in the order of the paths
  std::vector<Finding> unreadable;  // a warning for each other file: its path and the cause
};

// Both read on all cores. The first goes on past a damaged file; the second throws its InputError.
ReadRuns read_undamaged(std::span<const std::filesystem::path> paths, const ReaderOptions& options = {});
std::vector<Run> read_all(std::span<const std::filesystem::path> paths, const ReaderOptions& options = {});

// The paths as typed, each folder replaced by its files.
std::vector<std::filesystem::path> expand_folders(std::span<const std::string> paths);

}  // namespace busgauge
