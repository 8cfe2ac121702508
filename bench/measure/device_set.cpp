#include "measure/device_set.hpp"

#include <algorithm>
#include <future>

#include "core/batch_layout.hpp"
#include "core/nccl_log.hpp"
#include "core/worker_protocol.hpp"
#include "measure/backends/worker.hpp"

namespace busgauge::measure {
namespace {

Finding wrong_data_finding(const RankDevice& where, int rank, const Group& group, const Batch& batch,
                           const WrongData& wrong) {
  return {Code::wrong_data,
          Severity::fault,
          Subject::of_host(where.host),
          {{"rank", rank},
           {"host", HostName{where.host}},
           {"collective", batch.operation.collective},
           {"bytes", ByteCount{batch.bytes}},
           {"type", batch.operation.type},
           {"group", GroupName{group.name}},
           {"elements", describe_wrong_data(wrong, batch.operation.type)}}};
}

// `results` has every rank's of the job. The members' transports are noted in `ranks`.
GroupSample sample_of_group(const Group& group, const Batch& batch, const std::vector<Json>& results,
                            std::span<RankDevice> ranks) {
  std::vector<BatchResult> members;
  members.reserve(group.members.size());
  for (const int rank : group.members) members.push_back(results[rank].get<BatchResult>());
  GroupSample sample{.time = std::ranges::max(members, {}, &BatchResult::time).time,
                     .selection = members.front().selection};
  for (std::size_t i = 0; i < members.size(); ++i) {
    const int rank = group.members[i];
    sample.selection.transport.add(members[i].selection.transport);
    ranks[rank].transports.add(members[i].selection.transport);
    const std::optional<WrongData>& wrong = members[i].wrong;
    if (!wrong) continue;
    if (!sample.wrong_data) sample.wrong_data = wrong_data_finding(ranks[rank], rank, group, batch, *wrong);
    // One bad contribution reaches every rank, so a host is named only if no other saw it.
    if (sample.wrong_data->subject.host != ranks[rank].host)
      sample.wrong_data->subject = Subject::of_group(group.name);
  }
  return sample;
}

}  // namespace

BUSGAUGE_JSON(RankFailure, rank, host, message, refused, victim, timed_out)

Finding RankFailure::finding() const {
  return {Code::rank_failed,
          victim ? Severity::warning : Severity::fault,
          Subject::of_host(host),
          {{"rank", rank}, {"reason", ForeignText{message}}}};
}

DeviceError::DeviceError(std::vector<RankFailure> failures)
    : RunError("rank {} on {}: {}", failures.front().rank, failures.front().host, failures.front().message),
      failures_(std::move(failures)) {}

std::vector<RankFailure> DeviceSet::on_own_devices(const std::function<void(Device&, int)>& work) {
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

std::vector<Json> DeviceSet::share(std::vector<Json> own_answers,
                                   const std::vector<RankFailure>& own_failures) {
  std::vector<Json> answers;
  std::vector<RankFailure> failures;
  for (Json& part :
       runtime::exchange(*control_, Json::array({Json(std::move(own_answers)), Json(own_failures)}))) {
    for (Json& answer : part[0]) answers.push_back(std::move(answer));
    for (const Json& failure : part[1]) failures.push_back(failure.get<RankFailure>());
  }
  if (failures.empty()) return answers;
  std::ranges::stable_sort(failures, {}, &RankFailure::victim);
  if (const RankFailure& first = failures.front(); first.refused)
    throw HostRefusal(first.host, InputError("{}: {}", first.host, first.message));
  throw DeviceError(std::move(failures));
}

std::vector<Json> DeviceSet::ask(const std::function<Json(Device&, int)>& work) {
  std::vector<Json> answers(devices_.size());
  const auto failures =
      on_own_devices([&](Device& device, int rank) { answers[rank - first_rank_] = work(device, rank); });
  return share(std::move(answers), failures);
}

void DeviceSet::reserve(Bytes bytes) {
  ask([&](Device& device, int) {
    device.reserve(bytes);
    return Json();
  });
}

CommunicatorSet DeviceSet::connect(std::vector<Group> groups) {
  CommunicatorSet communicators{.id = CommunicatorId{next_communicator_++}, .groups = std::move(groups)};
  for (std::size_t index = 0; index < communicators.groups.size(); ++index) {
    for (const int rank : communicators.groups[index].members) {
      if (ranks_[rank].process == control_->process()) communicators.group_of_own_rank[rank] = index;
    }
  }
  const auto unique_ids = ask([&](Device& device, int rank) {
    const Group* group = communicators.group_of(rank);
    return Json(group != nullptr ? device.unique_id(rank == group->members.front()) : "");
  });
  ask([&](Device& device, int rank) {
    const Group* group = communicators.group_of(rank);
    if (group == nullptr) return Json();
    Membership membership{.communicator = communicators.id, .members = group->members};
    for (const int member : group->members) {
      if (member == rank) membership.rank = static_cast<int>(membership.unique_ids.size());
      membership.unique_ids.push_back(unique_ids[member].get<std::string>());
    }
    device.connect(membership);
    return Json();
  });
  return communicators;
}

void DeviceSet::disconnect(const CommunicatorSet& communicators) {
  ask([&](Device& device, int rank) {
    if (communicators.group_of(rank) != nullptr) device.disconnect(communicators.id);
    return Json();
  });
}

Statement describe_wrong_data(const WrongData& wrong, DataType type) {
  const Lanes lanes = lanes_of(type);
  const auto show = [&](std::uint64_t bits) {
    const bool poisoned = bits == lanes.mask();
    return Statement{Code::element_bits,
                     {{"bits", fmt::format("{:#0{}x}", bits, lanes.bits / 4 + 2)},
                      {"poisoned", poisoned},
                      {"value", lanes.is_float() && !poisoned ? lanes.decode(bits) : Value()}}};
  };
  return {Code::wrong_elements,
          {{"count", wrong.elements},
           {"offset", wrong.offset},
           {"expected", show(wrong.expected)},
           {"actual", show(wrong.actual)}}};
}

RoundSample DeviceSet::time(const CommunicatorSet& communicators, Batch batch) {
  batch.communicator = communicators.id;
  const auto start = std::chrono::steady_clock::now();
  std::vector<BatchResult> own(devices_.size());
  std::vector<Seconds> waits(devices_.size());
  const auto failures = on_own_devices([&](Device& device, int rank) {
    const Group* group = communicators.group_of(rank);
    if (group == nullptr) return;
    const Operation& operation = batch.operation;
    if (shape_of(operation.collective, operation.type, batch.bytes, group->size(), batch.traffic).bytes == 0)
      return;
    own[rank - first_rank_] = device.time(batch);
    waits[rank - first_rank_] = std::chrono::steady_clock::now() - start;
  });

  // The usual sample needs one small reduction: each group's time, then the cost, then whether there is more
  // to tell.
  std::vector<double> figures(communicators.groups.size());
  bool has_details = !failures.empty();
  for (const auto& [rank, group] : communicators.group_of_own_rank) {
    const BatchResult& result = own[rank - first_rank_];
    figures[group] = std::max(figures[group], result.time.count());
    has_details = has_details || result.wrong || result.selection != NcclSelection{};
  }
  figures.push_back(Seconds(std::chrono::steady_clock::now() - start).count());
  figures.push_back(has_details ? 1 : 0);
  control_->maximum(figures);

  RoundSample sample{.elapsed = Seconds(figures[communicators.groups.size()]), .own_waits = std::move(waits)};
  const auto details = figures.back() > 0 ? share({own.begin(), own.end()}, failures) : std::vector<Json>{};
  for (std::size_t index = 0; index < communicators.groups.size(); ++index) {
    sample.groups.push_back(details.empty()
                                ? GroupSample{.time = Seconds(figures[index])}
                                : sample_of_group(communicators.groups[index], batch, details, ranks_));
  }
  sample.own_results = std::move(own);
  return sample;
}

}  // namespace busgauge::measure
