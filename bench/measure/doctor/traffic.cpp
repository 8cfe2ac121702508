#include "measure/doctor/traffic.hpp"

#include <algorithm>

#include "cluster/placement.hpp"

namespace busgauge::measure {
namespace {

constexpr Bytes small_message = 8;
constexpr Bytes medium_message = 512 * kib;  // many packets, and past NCCL's low-latency protocol
constexpr Bytes largest_gpu_message = 512 * mib;
constexpr Bytes largest_host_message = 8 * mib;
// Sizes grow fourfold until one takes this long, so that no step on a slow link looks like a hang.
constexpr Seconds long_enough_collective{0.25};

}  // namespace

bool timed_out_together(const std::vector<RankFailure>& failures, std::size_t ranks) {
  return ranks > 1 && failures.size() == ranks && std::ranges::all_of(failures, &RankFailure::timed_out);
}

// Start-up usually takes seconds. This much still leaves time to try a workaround within a minute.
StepLimits StepLimits::within(Seconds timeout) {
  return {.start_up = std::clamp(Seconds(40), timeout * 0.8, timeout),
          .step = std::clamp(Seconds(8), timeout / 6, timeout / 3)};
}

Traffic::Traffic(runtime::Session& session, DeviceOptions options, StepLimits limits, const Run& setup)
    : session_(session),
      limits_(limits),
      setup_(setup),
      device_set_(std::move(options), session.launch(), limits.start_up) {
  if (device_set_.backend() == Backend::nccl) return;
  device_set_.on_failure([&session](const RankFailure& failure) {
    session.fail({Code::rank_failed_in_doctor,
                  failure.victim ? Severity::warning : Severity::fault,
                  Subject::of_host(failure.host),
                  {{"rank", failure.rank}, {"error", ForeignText{failure.message}}}});
  });
}

std::optional<StageFailure> Traffic::attempt(analysis::DoctorStage stage,
                                             const std::function<void()>& steps) {
  const auto failed_step = [&](const std::string& host, const std::string& error,
                               std::vector<Field> evidence = {}) {
    evidence.insert(evidence.end(), {{"step", phase_.collective.empty() ? phase_.name : phase_.collective},
                                     {"communicator", GroupName{phase_.communicator}},
                                     {"error", ForeignText{error}}});
    return StageFailure{stage, {Code::step_failed, std::move(evidence)}, {}, host, error};
  };
  try {
    steps();
  } catch (const DeviceError& error) {
    const std::vector<RankFailure>& all = error.failures();
    const RankFailure first = std::ranges::min(
        all, {}, [](const RankFailure& each) { return std::pair(each.victim, each.timed_out); });
    std::vector<Field> evidence{{"ranks", all.size() > 1 ? Value(all.size()) : Value()}};
    const bool together = timed_out_together(all, device_set_.ranks().size());
    if (!together) evidence.insert(evidence.end(), {{"rank", first.rank}, {"host", HostName{first.host}}});
    StageFailure failure = failed_step(together ? "" : first.host, first.message, std::move(evidence));
    failure.failures = all;
    return failure;
  } catch (const WrongDataError& error) {
    return StageFailure{stage, error.symptom};
  } catch (const HostRefusal& refusal) {
    return failed_step(refusal.host(), refusal.what());
  } catch (const InputError& error) {
    return failed_step("", error.what());
  }
  return std::nullopt;
}

std::optional<StageFailure> Traffic::run_through(analysis::DoctorStage last) {
  return attempt(last, [&] {
    open();
    reserve();
    start_up();
    if (last >= analysis::DoctorStage::collectives) collectives();
    if (last >= analysis::DoctorStage::communicators) overlap_communicators();
  });
}

void Traffic::begin(runtime::Phase phase, bool starts_up) {
  Seconds limit = starts_up ? limits_.start_up : limits_.step;
  if (limits_.end)
    limit = std::clamp<Seconds>(*limits_.end - std::chrono::steady_clock::now(), limit / 100, limit);
  device_set_.set_deadline(limit);
  if (device_set_.backend() == Backend::nccl) phase.extra_allowance = limit;
  phase_ = std::move(phase);
  session_.enter(phase_);
}

void Traffic::open() {
  begin({"opening the devices"}, true);
  device_set_.open(session_.control());
  device_set_.report_progress(session_, /*defers_deadline=*/!limits_.end);
  limits_.start_up +=
      session_.start_up_allowance(device_set_.ranks().size()) - session_.start_up_allowance(0);
}

void Traffic::reserve() {
  begin({"reserving buffers"});
  const Bytes wanted = device_set_.backend() == Backend::nccl ? largest_gpu_message : largest_host_message;
  reserved_bytes_ = std::clamp(device_set_.largest_buffer(), medium_message, wanted);
  large_bytes_ = medium_message;
  device_set_.reserve(reserved_bytes_);
}

std::vector<cluster::Round> Traffic::rounds_of(std::initializer_list<Scope> scopes) const {
  return cluster::plan_groups(cluster::Placement(setup_.topology, setup_.ranks),
                              std::span(scopes.begin(), scopes.size()));
}

void Traffic::start_up() {
  const auto start = std::chrono::steady_clock::now();
  world_ = connect(rounds_of({Scope::world}).at(0).groups, "world");
  // Where start-up is slow, as on many hosts, so is making later connections.
  limits_.step = std::max<Seconds>(limits_.step, 2 * (std::chrono::steady_clock::now() - start));
}

CommunicatorSet Traffic::connect(std::vector<Group> groups, const std::string& name) {
  begin({"start-up", name}, names_.empty());
  CommunicatorSet communicators = device_set_.connect(std::move(groups));
  names_[communicators.id] = name;
  return communicators;
}

void Traffic::disconnect(const CommunicatorSet& communicators) {
  begin({"closing", names_.at(communicators.id)});
  device_set_.disconnect(communicators);
}

RoundSample Traffic::all_reduce(const CommunicatorSet& communicators, Bytes bytes, bool trace) {
  return run_checked(communicators, {.bytes = bytes, .trace = trace});
}

RoundSample Traffic::run_checked(const CommunicatorSet& communicators, Batch batch) {
  begin({"collectives", names_.at(communicators.id),
         fmt::format("{} of {}", batch.operation.collective, format_bytes(batch.bytes))});
  batch.sample = samples_taken_++;
  RoundSample sample = device_set_.time(communicators, batch);
  for (const GroupSample& group : sample.groups) {
    if (group.wrong_data)
      throw WrongDataError(
          {Code::wrong_data_in_collective_stage, {{"wrong", group.wrong_data->statement()}}});
  }
  return sample;
}

void Traffic::collectives() {
  all_reduce(world_, small_message);
  const auto takes_long = [this] {
    return all_reduce(world_, large_bytes_).groups.front().time > long_enough_collective;
  };
  for (large_bytes_ = medium_message / 16;; large_bytes_ *= 4) {
    // A new size may first have to connect another algorithm, so one long time proves nothing.
    bool slow = takes_long();
    if (slow) slow = takes_long();
    if (slow || 4 * large_bytes_ > reserved_bytes_) return;
  }
}

// Each on a stream of its own, issued in the same order on every rank.
void Traffic::run_beside_world(const CommunicatorSet& communicators, Bytes bytes) {
  begin({"collectives", "world and " + names_.at(communicators.id), "two all_reduces at once"});
  device_set_.ask([&](Device& device, int rank) {
    std::vector<StreamTask> tasks{
        {.stream = 0, .transfer = Batch{.communicator = world_.id, .bytes = bytes}}};
    if (communicators.group_of(rank) != nullptr)
      tasks.push_back({.stream = 1, .transfer = Batch{.communicator = communicators.id, .bytes = bytes}});
    device.play(tasks, world_.id);
    return Json();
  });
}

// The groups that sharded, tensor-parallel and pipelined jobs add to the world.
void Traffic::overlap_communicators() {
  const Bytes bytes = std::min(medium_message, large_bytes_);
  const auto overlap = [&](std::vector<Group> groups, const std::string& name) {
    const CommunicatorSet communicators = connect(std::move(groups), name);
    all_reduce(communicators, small_message);
    all_reduce(communicators, bytes);
    run_beside_world(communicators, bytes);
    disconnect(communicators);
  };
  for (const cluster::Round& round : rounds_of({Scope::node, Scope::rail}))
    overlap(round.groups, round.groups.front().scope == Scope::node ? "inside hosts" : "across hosts");
  // Every host keeps as many ranks as the others. Uneven groups cross rails, and hang NCCL 2.31 on healthy
  // clusters (https://github.com/NVIDIA/nccl/issues/2385).
  const cluster::Placement placement(setup_.topology, setup_.ranks);
  const bool whole_host = placement.most_local_ranks() == 1;
  Group subset{.name = "subset", .members = world().members};
  std::erase_if(subset.members, [&](int rank) {
    return whole_host ? rank == world().members.back()
                      : placement.local_rank_of(rank) == placement.most_local_ranks() - 1;
  });
  if (subset.size() > 1)
    overlap({subset}, whole_host ? "without the last host" : "without each host's last rank");
}

std::vector<Point> Traffic::measure(const CommunicatorSet& communicators, Bytes bytes, int samples,
                                    const Operation& operation) {
  const RoundSample warm_up =
      run_checked(communicators, {.operation = operation, .bytes = bytes, .trace = true});
  std::vector<std::vector<Seconds>> times(communicators.groups.size());
  for (int sample = 0; sample < samples; ++sample) {
    const RoundSample round = run_checked(communicators, {.operation = operation, .bytes = bytes});
    for (std::size_t group = 0; group < times.size(); ++group)
      times[group].push_back(round.groups[group].time);
  }
  std::vector<Point> points;
  for (std::size_t group = 0; group < times.size(); ++group) {
    points.push_back({.operation = operation,
                      .group = group,
                      .bytes = bytes,
                      .time = summarize(times[group]),
                      .check = DataCheck::passed,
                      .selection = warm_up.groups[group].selection});
  }
  return points;
}

}  // namespace busgauge::measure
