#include "measure/fleet.hpp"

#include <algorithm>
#include <future>

#include "core/batch_layout.hpp"
#include "core/nccl_log.hpp"
#include "core/worker_protocol.hpp"
#include "measure/backends/worker.hpp"

namespace busgauge {

BUSGAUGE_JSON(RankFailure, rank, host, message, refused, victim, timed_out)

namespace {

Finding wrong_data_finding(const FleetRank& where, int rank, const Group& group, const Batch& batch,
                           const WrongData& wrong) {
  return {Severity::fault, where.host,
          fmt::format("Wrong data on rank {} ({}) after {} of {} ({}) in {}: {}", rank, where.host,
                      batch.operation.collective, format_bytes(batch.bytes), batch.operation.type, group.name,
                      describe_wrong_data(wrong, batch.operation.type)),
          "busgauge doctor"};
}

}  // namespace

std::string describe_wrong_data(const WrongData& wrong, DataType type) {
  const Lanes lanes = lanes_of(type);
  const auto show = [&](std::uint64_t bits) {
    const std::string hex = fmt::format("{:#0{}x}", bits, lanes.bits / 4 + 2);
    if (bits == lanes.mask()) return hex + " (never written)";
    return lanes.is_float() ? fmt::format("{} ({:.9g})", hex, lanes.decode(bits)) : hex;
  };
  return fmt::format("{} wrong, the first at byte offset {}, expected {}, actual {}", wrong.elements,
                     wrong.offset, show(wrong.expected), show(wrong.actual));
}

Finding RankFailure::finding() const {
  return {victim ? Severity::warning : Severity::fault, host, fmt::format("Rank {}: {}", rank, message),
          "busgauge doctor"};
}

FleetError::FleetError(std::vector<RankFailure> failures)
    : RunError("rank {} on {}: {}", failures.front().rank, failures.front().host, failures.front().message),
      failures_(std::move(failures)) {}

std::vector<RankFailure> Fleet::on_own_devices(const std::function<void(Device&, int)>& work) {
  const auto attempt = [&](int slot) -> std::optional<RankFailure> {
    try {
      work(*devices_[slot], first_rank_ + slot);
      return std::nullopt;
    } catch (const std::exception& error) {
      const RankFailure failure{.rank = first_rank_ + slot,
                                .host = launch_.host,
                                .message = error.what(),
                                .refused = dynamic_cast<const InputError*>(&error) != nullptr,
                                .victim = dynamic_cast<const PeerError*>(&error) != nullptr,
                                .timed_out = dynamic_cast<const WorkerTimeout*>(&error) != nullptr};
      if (failure_handler_ && !failure.refused) failure_handler_(failure);
      return failure;
    }
  };
  // A collective ends only once all ranks have joined, so each device needs a thread.
  std::vector<std::future<std::optional<RankFailure>>> attempts;
  attempts.reserve(devices_.size());
  for (int slot = 0; slot < std::ssize(devices_); ++slot) {
    attempts.push_back(std::async(slot == 0 ? std::launch::deferred : std::launch::async, attempt, slot));
  }
  std::vector<RankFailure> failures;
  for (auto& pending : attempts) {
    if (auto failure = pending.get()) failures.push_back(std::move(*failure));
  }
  return failures;
}

std::vector<Json> Fleet::share(std::vector<Json> own_answers, const std::vector<RankFailure>& own_failures) {
  std::vector<Json> answers;
  std::vector<RankFailure> failures;
  for (Json& part :
       busgauge::exchange(*team_, Json::array({Json(std::move(own_answers)), Json(own_failures)}))) {
    for (Json& answer : part[0]) answers.push_back(std::move(answer));
    for (const Json& failure : part[1]) failures.push_back(failure.get<RankFailure>());
  }
  if (failures.empty()) return answers;
  std::ranges::stable_sort(failures, {}, &RankFailure::victim);
  if (failures.front().refused) throw InputError("{}: {}", failures.front().host, failures.front().message);
  throw FleetError(std::move(failures));
}

std::vector<Json> Fleet::ask(const std::function<Json(Device&, int)>& work) {
  std::vector<Json> answers(devices_.size());
  const auto failures =
      on_own_devices([&](Device& device, int rank) { answers[rank - first_rank_] = work(device, rank); });
  return share(std::move(answers), failures);
}

void Fleet::reserve(Bytes bytes) {
  ask([&](Device& device, int) {
    device.reserve(bytes);
    return Json();
  });
}

Connection Fleet::connect(std::vector<Group> groups) {
  Connection connection{.id = CommunicatorId{next_communicator_++}, .groups = std::move(groups)};
  for (std::size_t index = 0; index < connection.groups.size(); ++index) {
    for (const int rank : connection.groups[index].members) {
      if (ranks_[rank].process == team_->process()) connection.group_of_own_rank[rank] = index;
    }
  }
  const auto invitations = ask([&](Device& device, int rank) {
    const Group* group = connection.group_of(rank);
    return Json(group != nullptr ? device.invite(rank == group->members.front()) : "");
  });
  ask([&](Device& device, int rank) {
    const Group* group = connection.group_of(rank);
    if (group == nullptr) return Json();
    Membership membership{.communicator = connection.id, .members = group->members};
    for (const int member : group->members) {
      if (member == rank) membership.rank = static_cast<int>(membership.invitations.size());
      membership.invitations.push_back(invitations[member].get<std::string>());
    }
    device.connect(membership);
    return Json();
  });
  return connection;
}

void Fleet::disconnect(const Connection& connection) {
  ask([&](Device& device, int rank) {
    if (connection.group_of(rank) != nullptr) device.disconnect(connection.id);
    return Json();
  });
}

WaveSample Fleet::time(const Connection& connection, Batch batch) {
  batch.communicator = connection.id;
  const auto start = std::chrono::steady_clock::now();
  std::vector<BatchResult> own(devices_.size());
  const auto failures = on_own_devices([&](Device& device, int rank) {
    const Group* group = connection.group_of(rank);
    if (group == nullptr) return;
    if (shape_of(batch.operation.collective, batch.operation.type, batch.bytes, group->size()).count == 0)
      return;
    own[rank - first_rank_] = device.time(batch);
  });

  // The usual sample needs one small reduction: each group's time, then the cost, then whether there is more
  // to tell.
  std::vector<double> figures(connection.groups.size());
  bool has_details = !failures.empty();
  for (const auto& [rank, group] : connection.group_of_own_rank) {
    const BatchResult& result = own[rank - first_rank_];
    figures[group] = std::max(figures[group], result.time.count());
    has_details = has_details || result.wrong || result.route != Route{};
  }
  figures.push_back(Seconds(std::chrono::steady_clock::now() - start).count());
  figures.push_back(has_details ? 1 : 0);
  team_->maximum(figures);

  WaveSample sample{.groups = std::vector<GroupSample>(connection.groups.size()),
                    .elapsed = Seconds(figures[connection.groups.size()])};
  const auto details = figures.back() > 0 ? share({own.begin(), own.end()}, failures) : std::vector<Json>{};
  for (std::size_t index = 0; index < connection.groups.size(); ++index) {
    GroupSample& outcome = sample.groups[index];
    outcome.time = Seconds(figures[index]);
    if (details.empty()) continue;
    const Group& group = connection.groups[index];
    for (const int rank : group.members) {
      const auto result = details[rank].get<BatchResult>();
      if (rank == group.members.front()) outcome.route = result.route;
      outcome.route.transport = merge_transports(outcome.route.transport, result.route.transport);
      if (!result.wrong) continue;
      if (!outcome.wrong_data)
        outcome.wrong_data = wrong_data_finding(ranks_[rank], rank, group, batch, *result.wrong);
      // One bad contribution reaches every rank, so a host is named only if no other saw it.
      if (outcome.wrong_data->subject != ranks_[rank].host) outcome.wrong_data->subject = group.name;
    }
  }
  return sample;
}

}  // namespace busgauge
