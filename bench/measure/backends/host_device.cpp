#include "measure/backends/host_device.hpp"

#include <algorithm>
#include <cstring>
#include <thread>

#include "core/batch_layout.hpp"
#include "core/process_limits.hpp"
#include "core/timed_loop.hpp"

namespace busgauge::measure {
namespace {

class HostDevice final : public Device {
 public:
  explicit HostDevice(std::unique_ptr<HostTransport> transport) : transport_(std::move(transport)) {}

  DeviceInfo describe() override {
    return {.free_memory = available_host_memory(),
            .host_memory = true,
            .cpus = allowed_cpus(),
            .versions = transport_->versions()};
  }

  HostGpus survey_host() override { return {}; }
  CopyResult copy(const CopyRequest& /*request*/) override { return {}; }

  // Zeroing touches every page, which keeps page faults out of the samples.
  void reserve(Bytes bytes) override {
    send_.assign(slice_bytes(bytes) / sizeof(Vector), {});
    receive_.assign(send_.size(), {});
  }

  std::string unique_id(bool leader) override { return transport_->unique_id(leader); }

  void connect(const Membership& membership) override {
    transport_->connect(membership);
    places_[membership.communicator] = {membership.rank, static_cast<int>(membership.members.size())};
  }

  void disconnect(CommunicatorId communicator) override {
    transport_->disconnect(communicator);
    places_.erase(communicator);
  }

  BatchResult time(const Batch& batch) override {
    const BatchLayout layout = layout_for(batch);
    fill_on_host(receive_.data(), layout.output, poison);
    for (const Region& input : layout.inputs) fill_on_host(input_of(batch), input, layout.input_pattern);

    BatchResult result = batch.loop ? time_loop(batch, layout) : time_operations(batch, layout);
    // Ranks may share cores, and an early rank's check would slow a late one's last operation.
    barrier(batch.communicator);
    if (!leaves_known_output(batch)) return result;

    const Mismatches mismatches = check_on_host(receive_.data(), layout.output, layout.expectation);
    if (mismatches.elements > 0)
      result.wrong = layout.describe(mismatches, receive_[mismatches.first_vector]);
    return result;
  }

  // Compute only takes time, so its ends are arithmetic, and one thread serves all streams in issue order.
  std::vector<Seconds> play(const std::vector<StreamTask>& tasks, CommunicatorId world) override {
    barrier(world);
    const auto start = Clock::now();
    std::vector<Seconds> ends;
    std::map<int, Seconds> stream_ends;
    for (const StreamTask& task : tasks) {
      Seconds& end = stream_ends[task.stream];
      for (const int earlier : task.after) end = std::max(end, ends[earlier]);
      if (task.transfer) {
        std::this_thread::sleep_until(start + end);
        run(*task.transfer, layout_for(*task.transfer), 0);
        end = Clock::now() - start;
      } else {
        end += task.compute;
      }
      ends.push_back(end);
    }
    return ends;
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Place {
    int rank = 0;
    int ranks = 0;
  };

  BatchLayout layout_for(const Batch& batch) const {
    const Place place = places_.at(batch.communicator);
    return layout_of(batch, place.rank, place.ranks);
  }

  Vector* input_of(const Batch& batch) { return batch.operation.in_place ? receive_.data() : send_.data(); }

  void barrier(CommunicatorId communicator) {
    const Operation operation = default_operation(Collective::all_reduce);
    std::array<float, 2> token{};
    auto* const bytes = reinterpret_cast<std::byte*>(token.data());
    transport_->move(
        {communicator, operation,
         shape_of(operation.collective, operation.type, sizeof(float), places_.at(communicator).ranks), bytes,
         bytes + sizeof(float)});
  }

  BatchResult time_operations(const Batch& batch, const BatchLayout& layout) {
    barrier(batch.communicator);
    int operation = 0;
    while (operation < batch.warm_up) run(batch, layout, operation++);
    const auto start = Clock::now();
    while (operation < batch.operations) run(batch, layout, operation++);
    return {.time = Seconds(Clock::now() - start) / batch.timed()};
  }

  // An operation has ended when its call returns, so there is nothing to wait for or to aggregate.
  BatchResult time_loop(const Batch& batch, const BatchLayout& layout) {
    const TimedLoop& loop = batch.loop.value();
    const auto launch = [&](int iteration) {
      for (int part = 0; part < loop.aggregated; ++part)
        run(batch, layout, slice_in_loop(batch, iteration, part));
    };
    run(batch, layout, 0);
    return run_loop(loop, {.launch = launch, .wait = [] {}, .barrier = [&] { barrier(batch.communicator); }});
  }

  void run_exchanges(const HostTransfer& transfer, const BatchLayout& layout) {
    const int rank = places_.at(transfer.communicator).rank;
    for (const PeerExchange& step : layout.exchanges) {
      const std::byte* const source = step.forwards ? transfer.receive : transfer.send;
      if (step.send.peer != rank) {
        transport_->exchange(transfer.communicator, step, source, transfer.receive);
      } else if (!transfer.operation.in_place) {
        std::memcpy(transfer.receive + step.receive.offset, source + step.send.offset, step.send.bytes);
      }
    }
  }

  void run(const Batch& batch, const BatchLayout& layout, int operation) {
    HostTransfer transfer{batch.communicator, batch.operation, layout.shape,
                          reinterpret_cast<std::byte*>(input_of(batch)) + layout.send_offset(operation),
                          reinterpret_cast<std::byte*>(receive_.data()) + layout.receive_offset(operation)};
    if (batch.operation.collective > Collective::reduce) return run_exchanges(transfer, layout);
    transfer.operation.reduction = reduction_in_transit(batch.operation.reduction);
    transport_->move(transfer);
    if (transfer.operation.reduction != batch.operation.reduction && layout.output.pieces > 0) {
      finish_reduction(transfer.receive, layout.shape.count, batch.operation.type, batch.operation.reduction,
                       places_.at(batch.communicator).ranks);
    }
  }

  std::unique_ptr<HostTransport> transport_;
  std::map<CommunicatorId, Place> places_;
  std::vector<Vector> send_;
  std::vector<Vector> receive_;
};

}  // namespace

std::unique_ptr<Device> make_host_device(std::unique_ptr<HostTransport> transport) {
  return std::make_unique<HostDevice>(std::move(transport));
}

}  // namespace busgauge::measure
