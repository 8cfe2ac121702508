#include "measure/recorder.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include "core/lists.hpp"

namespace busgauge::measure {
namespace {

constexpr Seconds save_interval{3};

Descriptor duplicate_of(const Descriptor& stream) {
  return Descriptor(::fcntl(stream.get(), F_DUPFD_CLOEXEC, 0));
}

}  // namespace

Destination Destination::automatic() {
  return {.path = fmt::format("results/runs/{:%Y%m%d-%H%M%S}.jsonl", fmt::gmtime(std::time(nullptr))),
          .numbered = true,
          .optional = true};
}

Destination Destination::standard_output() {
  auto stream =
      std::make_shared<const Descriptor>(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!*stream) throw InputError("--out - needs a standard output, and it is closed");
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  return {.path = "standard output", .stream = std::move(stream)};
}

Recorder::Recorder(Destination destination, WordFinding word)
    : destination_(std::move(destination)), word_(word) {
  run_.started = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  run_.versions["busgauge"] = BUSGAUGE_VERSION;
}

void Recorder::open_new_file() {
  namespace fs = std::filesystem;
  fs::path path = destination_.path;
  if (destination_.stream) {
    writer_.emplace(path, duplicate_of(*destination_.stream), run_, word_);
    run_.label = path;
    return;
  }
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  if (error) throw InputError("cannot create {}: {}", path.string(), error.message());
  for (int number = 2; destination_.numbered && fs::exists(path, error); ++number) {
    path.replace_filename(
        fmt::format("{}-{}{}", destination_.path.stem().string(), number, path.extension().string()));
  }
  writer_.emplace(path, run_, word_);
  run_.label = path;
}

std::optional<std::string> Recorder::create_file() {
  const std::scoped_lock lock(mutex_);
  try {
    if (!destination_.path.empty()) open_new_file();
  } catch (const InputError& error) {
    if (!destination_.optional) throw;
    return error.what();
  }
  return std::nullopt;
}

void Recorder::set_path(const std::filesystem::path& path) {
  const std::scoped_lock lock(mutex_);
  run_.label = path;
}

void Recorder::set_setup(const Run& setup) {
  const std::scoped_lock lock(mutex_);
  run_.backend = setup.backend;
  run_.shared_gpu = setup.shared_gpu;
  run_.versions = setup.versions;
  run_.settings = setup.settings;
  run_.topology = setup.topology;
  run_.ranks = setup.ranks;
  if (writer_) writer_->update_setup(run_);
}

void Recorder::set_topology(ClusterTopology topology) {
  const std::scoped_lock lock(mutex_);
  run_.topology = std::move(topology);
  if (writer_) writer_->update_setup(run_);
}

std::size_t Recorder::add_groups(std::span<const Group> groups) {
  const std::scoped_lock lock(mutex_);
  append(run_.groups, groups);
  if (writer_) writer_->add_groups(run_.groups);
  return run_.groups.size() - groups.size();
}

void Recorder::update_points(std::span<const Point> points) {
  const std::scoped_lock lock(mutex_);
  const std::size_t known = run_.points.size();
  for (const Point& point : points) {
    const auto [entry, added] = index_.try_emplace(point.identity(), run_.points.size());
    if (added) run_.points.emplace_back();
    run_.points[entry->second] = point;
    if (!added) changed_.insert(entry->second);
  }
  if (writer_ && run_.points.size() > known) writer_->add_points(std::span(run_.points).subspan(known));
  if (Clock::now() - saved_ > save_interval) write_changed_points();
}

void Recorder::write_changed_points() {
  std::vector<Point> points;
  for (const std::size_t index : std::exchange(changed_, {})) points.push_back(run_.points[index]);
  if (writer_ && !points.empty()) writer_->add_points(points);
  saved_ = Clock::now();
}

void Recorder::save() {
  const std::scoped_lock lock(mutex_);
  write_changed_points();
}

void Recorder::add_findings(std::span<const Finding> findings) {
  const std::scoped_lock lock(mutex_);
  append(run_.findings, findings);
  if (writer_) writer_->add_findings(findings);
}

void Recorder::add_probes(std::span<const LinkProbe> probes) {
  const std::scoped_lock lock(mutex_);
  append(run_.probes, probes);
  if (writer_) writer_->add_probes(probes);
}

void Recorder::add_counters(std::span<const Counter> counters) {
  const std::scoped_lock lock(mutex_);
  append(run_.counters, counters);
  if (writer_) writer_->add_counters(counters);
}

void Recorder::add_overlap(const OverlapSlowdown& overlap) {
  const std::scoped_lock lock(mutex_);
  run_.overlap = overlap;
  if (writer_) writer_->add_overlap(overlap);
}

void Recorder::begin_burn_in(const BurnIn& burn_in) {
  const std::scoped_lock lock(mutex_);
  run_.burn_in = burn_in;
  if (writer_) writer_->begin_burn_in(burn_in);
}

void Recorder::add_readings(std::span<const Readings> readings) {
  const std::scoped_lock lock(mutex_);
  for (const Readings& each : readings) run_.burn_in.value().add(each);
  if (writer_) writer_->add_readings(readings);
}

void Recorder::add_stall(const Stall& stall) {
  const std::scoped_lock lock(mutex_);
  if (run_.stalls.size() < most_stalls_held) busgauge::add_stall(run_.stalls, stall);
  if (writer_) writer_->add_stall(stall);
}

// As the result file's reader orders them, so that `run` and `show` print the same.
void Recorder::sort_points() {
  std::vector<Point> sorted;
  sorted.reserve(run_.points.size());
  for (auto& [key, index] : index_) sorted.push_back(run_.points[std::exchange(index, sorted.size())]);
  run_.points = std::move(sorted);
}

void Recorder::finish() {
  const std::scoped_lock lock(mutex_);
  write_changed_points();
  sort_points();
  run_.duration = Clock::now() - began_;
  if (writer_) writer_->finish(*run_.duration);
  run_.complete = true;
}

Run Recorder::abandon(std::span<const Finding> reasons) {
  const std::scoped_lock lock(mutex_);
  Run run = run_;
  append(run.findings, reasons);
  try {
    std::error_code absent;
    if (writer_) {
      write_changed_points();
    } else if (!run_.label.empty() && destination_.stream_is_shared) {
      writer_ = formats::ResultWriter::reopen(run_.label, duplicate_of(*destination_.stream), word_);
    } else if (!run_.label.empty() && !destination_.stream && std::filesystem::exists(run_.label, absent)) {
      writer_ = formats::ResultWriter::reopen(run_.label, word_);
    } else if (!destination_.path.empty()) {
      // Rank 0 never began the file, or began it on a disk that this host does not see.
      destination_.numbered = true;
      open_new_file();
      run.label = run_.label;
    }
    if (writer_) writer_->add_findings(reasons);
  } catch (const std::runtime_error& error) {
    run.findings.push_back({Code::result_not_saved,
                            Severity::warning,
                            Subject::of_setting("--out"),
                            {{"reason", ForeignText{error.what()}}}});
  }
  return run;
}

}  // namespace busgauge::measure
