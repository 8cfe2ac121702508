#pragma once

// The stages that move data, on one set of workers. Every process makes each call and gets the same answer.

#include <chrono>
#include <functional>
#include <map>
#include <optional>

#include "analysis/health/diagnosis.hpp"
#include "cluster/groups.hpp"
#include "measure/device_set.hpp"
#include "runtime/session.hpp"

namespace busgauge::measure {

// How long a GPU worker may take while no worker shows progress. Host backends have only the watchdog.
struct StepLimits {
  Seconds start_up;
  Seconds step;
  std::optional<std::chrono::steady_clock::time_point> end;  // of all steps together

  static StepLimits within(Seconds timeout);
};

// Thrown on every process alike.
struct WrongDataError : RunError {
  explicit WrongDataError(Statement found) : RunError("wrong data"), symptom(std::move(found)) {}
  Statement symptom;
};

// How a stage failed. The workers are of no further use.
struct StageFailure {
  analysis::DoctorStage stage = analysis::DoctorStage::start_up;
  Statement symptom;
  std::vector<RankFailure> failures;  // none for wrong data or a refusal
  std::string host;                   // that failed first or refused; empty if there is none
  std::string error;                  // in the words of the library, or of the refusal
};

// Then no rank, and no host, is more suspect than another.
bool timed_out_together(const std::vector<RankFailure>& failures, std::size_t ranks);

class Traffic {
 public:
  // Starts the workers without waiting for them. `setup` must have the ranks and the topology by start-up.
  Traffic(runtime::Session& session, DeviceOptions options, StepLimits limits, const Run& setup);

  // Runs `steps`, which may make the calls below.
  std::optional<StageFailure> attempt(analysis::DoctorStage stage, const std::function<void()>& steps);

  // Opens the device set and takes the stages from start-up to `last`.
  std::optional<StageFailure> run_through(analysis::DoctorStage last);

  // Names the next step for the watchdog and sets its deadline.
  void begin(runtime::Phase phase, bool starts_up = false);

  void open();
  void reserve();
  void start_up();
  void collectives();
  void overlap_communicators();

  CommunicatorSet connect(std::vector<Group> groups, const std::string& name);
  void disconnect(const CommunicatorSet& communicators);

  // Checked operations on all groups at once: a point for each, in their order.
  std::vector<Point> measure(const CommunicatorSet& communicators, Bytes bytes, int samples,
                             const Operation& operation = {});
  Point measure_world(Bytes bytes, int samples) { return measure(world_, bytes, samples).front(); }

  DeviceSet& device_set() { return device_set_; }
  const Group& world() const { return world_.groups.front(); }
  Bytes reserved_bytes() const { return reserved_bytes_; }
  Bytes large_bytes() const { return large_bytes_; }  // as much as the links move in a fraction of a second

 private:
  std::vector<cluster::Round> rounds_of(std::initializer_list<Scope> scopes) const;
  RoundSample all_reduce(const CommunicatorSet& communicators, Bytes bytes);
  RoundSample run_checked(const CommunicatorSet& communicators, Batch batch);
  void run_beside_world(const CommunicatorSet& communicators, Bytes bytes);

  runtime::Session& session_;
  StepLimits limits_;
  const Run& setup_;
  DeviceSet device_set_;
  runtime::Phase phase_;
  CommunicatorSet world_;
  std::map<CommunicatorId, std::string> names_;
  Bytes reserved_bytes_ = 0;
  Bytes large_bytes_ = 0;
  std::uint64_t samples_taken_ = 0;
};

}  // namespace busgauge::measure
