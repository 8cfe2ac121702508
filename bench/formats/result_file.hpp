#pragma once

// The result file: JSON Lines, only ever appended to. docs/formats.md describes the records.

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "core/handles.hpp"
#include "core/measurements.hpp"

namespace busgauge::formats {

inline constexpr int result_format_version = 1;

// Each call is one write(2) of whole lines, so a killed program loses nothing that it had added.
// A write that fails is a RunError that names the file.
class ResultWriter {
 public:
  // Creates the file and writes what `run` holds so far. InputError if the file exists or cannot be made.
  ResultWriter(const std::filesystem::path& path, const Run& run, WordFinding word);

  // The same on an open stream, such as standard output, which errors call `name`.
  ResultWriter(std::filesystem::path name, Descriptor stream, const Run& run, WordFinding word);

  // Opens the file of a run that another process began, to add findings. RunError if there is none.
  static ResultWriter reopen(const std::filesystem::path& path, WordFinding word);
  static ResultWriter reopen(std::filesystem::path name, Descriptor stream, WordFinding word);

  // Replaces the backend, sharing, start time, versions, settings, topology and ranks with those of `run`.
  void update_setup(const Run& run);

  // Takes all of Run::groups and writes those that are new. Call it before adding their points.
  void add_groups(std::span<const Group> all_groups);

  // A point replaces an earlier one of the same group, operation and size. Many at once are the most compact.
  void add_points(std::span<const Point> points);
  void add_probes(std::span<const LinkProbe> probes);
  void add_counters(std::span<const Counter> counters);
  void add_findings(std::span<const Finding> findings);
  void add_overlap(const OverlapSlowdown& overlap);

  // Writes the burn-in's start and plan. Call it before adding readings.
  void begin_burn_in(const BurnIn& burn_in);
  void add_readings(std::span<const Readings> readings);
  void add_stall(const Stall& stall);

  // Marks the run as complete, and waits until the file is on the disk.
  void finish(Seconds duration);

 private:
  ResultWriter(std::filesystem::path path, Descriptor file, WordFinding word);
  void append(std::string_view lines);

  std::filesystem::path path_;
  WordFinding word_;
  Descriptor file_;
  std::size_t groups_written_ = 0;
};

// Whether the text starts with a result file's header record, of any version.
bool is_result_file(std::string_view text);

// Points come out ordered by group, operation and size. `label` names the file in errors.
Run parse_result_file(std::string_view text, const std::string& label);

}  // namespace busgauge::formats
