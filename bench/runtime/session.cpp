#include "runtime/session.hpp"

#include <unistd.h>

#include <array>
#include <atomic>

#include "runtime/mpi_world.hpp"
#include "runtime/rendezvous.hpp"
#include "runtime/watchdog_thread.hpp"

namespace busgauge::runtime {
namespace {

// An error that every process throws ends the job in good order. After this long it is this process's alone.
constexpr Seconds wait_for_same_error{2};

}  // namespace

// As a control group it passes each call on, and marks it as progress.
struct Session::Parts final : ControlGroup {
  explicit Parts(SessionOptions options)
      : watchdog(channel, instant_now, std::move(options),
                 [this] { return bootstrapped ? std::nullopt : rendezvous->find_started(); }) {}

  int process() const override { return channel.launch().process; }
  int size() const override { return channel.launch().processes; }

  std::vector<std::string> all_gather(const std::string& mine) override {
    watchdog.begin_control_call();
    std::vector<std::string> texts = control->all_gather(mine);
    watchdog.end_control_call();
    return texts;
  }

  void maximum(std::span<double> values) override {
    watchdog.begin_control_call();
    control->maximum(values);
    watchdog.end_control_call();
  }

  ConnectionManager channel{detect_launch(), instant_now};
  std::unique_ptr<Rendezvous> rendezvous = make_rendezvous(channel);
  std::atomic<bool> bootstrapped = rendezvous == nullptr;
  WatchdogThread watchdog;
  std::unique_ptr<ControlGroup> control = tree_control_group(channel);
  bool mpi_is_usable = false;
};

Session::Session(SessionOptions options) : timeout_(options.timeout) {
  std::array mpi_wanted{options.use_mpi ? 1.0 : 0.0};
  skip_absent_fabrics();
  parts_ = std::make_unique<Parts>(std::move(options));
  enter({.name = "start-up"});
  if (parts_->rendezvous) {
    if (const std::optional<Finding> failure = parts_->rendezvous->exchange_endpoints()) fail(*failure);
  }
  parts_->bootstrapped = true;
  // Both ends connect, so that a firewall that drops one direction leaves the channel whole.
  for (const int neighbour : parts_->channel.neighbours())
    parts_->channel.send(neighbour, {Topic::heartbeat});
  // MPI_Init waits for every process, so all call it if one does.
  control().maximum(mpi_wanted);
  if (mpi_wanted[0] == 0 || launch().launcher != Launcher::mpi) return;
  initialise_mpi();
  enter({.name = "first MPI collective", .communicator = "world"});
  parts_->control = mpi_control_group();
}

Session::~Session() {
  const bool unwinding = std::uncaught_exceptions() > 0;
  const bool together =
      parts_->watchdog.final_barrier(unwinding ? std::optional(wait_for_same_error) : std::nullopt);
  if (together && parts_->mpi_is_usable) finish_mpi();
}

const Launch& Session::launch() const { return parts_->channel.launch(); }

ControlGroup& Session::control() { return *parts_; }

void Session::enter(const Phase& phase) { parts_->watchdog.enter(phase); }

void Session::note_worker_progress() { parts_->watchdog.note_worker_progress(); }

Seconds Session::since_worker_progress() const {
  return instant_now() - parts_->watchdog.worker_progressed();
}

// Healthy start-ups have taken a minute on one server and two and a half on thousands of GPUs:
// https://github.com/NVIDIA/nccl/issues/1646 and https://github.com/NVIDIA/nccl/issues/1156.
Seconds Session::start_up_allowance(std::size_t ranks) const {
  constexpr double ranks_per_timeout = 1000;
  return timeout_ * (0.5 + static_cast<double>(ranks) / ranks_per_timeout);
}

void Session::fail(const Finding& finding) {
  parts_->watchdog.fail(finding);
  for (;;) ::pause();
}

void Session::fail_with(const std::exception& error) {
  fail({Code::rank_threw,
        Severity::fault,
        Subject::of_host(launch().host),
        {{"rank", launch().process}, {"error", ForeignText{error.what()}}}});
}

std::vector<PathResult> Session::probe(std::span<const PathTarget> targets, Seconds limit) {
  return probe_paths(parts_->channel, targets, limit);
}

void Session::initialise_mpi() {
  enter({.name = "MPI start-up"});
  if (mpi_needs_pmix_closed()) parts_->rendezvous.reset();
  control().maximum({});  // a barrier: no process may connect to the launcher while another is still closing
  start_mpi([this](std::optional<int> error) {
    Finding finding{error ? Code::mpi_call_failed : Code::mpi_aborted,
                    Severity::warning,
                    Subject::of_host(launch().host),
                    {{"rank", launch().process}}};
    if (error) finding.evidence.push_back({"error", ForeignText{mpi_error_text(*error)}});
    fail(finding);
  });
  parts_->mpi_is_usable = true;
}

bool Session::try_mpi(Seconds limit) {
  initialise_mpi();
  enter({.name = "first MPI collective", .communicator = "world", .extra_allowance = limit});
  std::array hung{mpi_collective_finishes(limit) ? 0.0 : 1.0};
  control().maximum(hung);
  parts_->mpi_is_usable = hung[0] == 0;
  return parts_->mpi_is_usable;
}

}  // namespace busgauge::runtime
