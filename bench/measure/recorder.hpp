#pragma once

// Holds the run that is being measured, on every process, and keeps its result file up to date on one.
// The watchdog's thread may call abandon() at any moment, so every change goes through here.

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "formats/result_file.hpp"

namespace busgauge::measure {

struct Destination {
  std::filesystem::path path;                // empty: no file
  bool numbered = false;                     // take "name-2" and so on if the name is in use
  bool optional = false;                     // a run goes on without the file if it cannot be made
  std::shared_ptr<const Descriptor> stream;  // written in place of the file
  bool stream_is_shared = false;             // the launcher joins those of all processes

  // results/runs/, named by the time.
  static Destination automatic();
  // Takes standard output for the result. Whatever the process prints from then on goes to standard error.
  static Destination standard_output();
};

class Recorder {
 public:
  Recorder(Destination destination, WordFinding word);

  // For the main thread only.
  const Run& run() const { return run_; }

  // Makes the file; one process calls it. Throws InputError if that would overwrite one. Returns why an
  // optional file was not made.
  std::optional<std::string> create_file();
  // Tells the other processes which file that was.
  void set_path(const std::filesystem::path& path);

  void set_setup(const Run& setup);
  void set_topology(ClusterTopology topology);
  // Returns the index of the first in Run::groups.
  std::size_t add_groups(std::span<const Group> groups);
  // A new point is written at once, a changed one within a few seconds or by save().
  void update_points(std::span<const Point> points);
  void save();
  void add_findings(std::span<const Finding> findings);
  void add_probes(std::span<const LinkProbe> probes);
  void add_counters(std::span<const Counter> counters);
  void add_overlap(const OverlapSlowdown& overlap);
  void begin_burn_in(const BurnIn& burn_in);
  void add_readings(std::span<const Readings> readings);
  // The file gets every stall, and run() the first `most_stalls_held`.
  void add_stall(const Stall& stall);
  static constexpr std::size_t most_stalls_held = 10000;
  void finish();

  Seconds elapsed() const { return Clock::now() - began_; }

  // Saves what was measured with the reasons why the run ends, on whichever process, and returns it.
  Run abandon(std::span<const Finding> reasons);

 private:
  using Clock = std::chrono::steady_clock;
  using PointKey = std::tuple<std::size_t, Operation, Bytes>;
  void open_new_file();
  void write_changed_points();
  void sort_points();

  std::mutex mutex_;
  Destination destination_;
  WordFinding word_;
  std::optional<formats::ResultWriter> writer_;
  Run run_;
  std::map<PointKey, std::size_t> index_;  // into Run::points
  std::set<std::size_t> changed_;
  Clock::time_point began_ = Clock::now();
  Clock::time_point saved_ = began_;
};

}  // namespace busgauge::measure
