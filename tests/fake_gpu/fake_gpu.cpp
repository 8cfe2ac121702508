// Stands in for busgauge-gpu. It moves no data: its times are made up, and FAKE_FAULT names what goes wrong.
// FAKE_GPUS is the number of GPUs that a process sees, from the one numbered FAKE_FIRST_GPU, as under a
// cgroup. With FAKE_BRIDGES the driver lists them, and NVLink joins them in pairs.

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <map>
#include <thread>

#include "core/text.hpp"
#include "core/worker_protocol.hpp"
#include "tests/fake_gpu/scripted_device.hpp"

namespace busgauge {
namespace {

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

void hang_if(bool condition) {
  if (condition) ::pause();
}

int visible_count() { return parse_count(variable("FAKE_GPUS"), "FAKE_GPUS"); }
int first_visible() { return whole_number<int>(variable("FAKE_FIRST_GPU")).value_or(0); }
std::string fake_bus_id(int gpu) { return fmt::format("ffff:{:02x}:00.0", gpu); }

HostGpus fake_survey() {
  HostGpus host;
  if (variable("FAKE_BRIDGES").empty()) return host;
  for (int gpu = first_visible(); gpu < first_visible() + visible_count(); ++gpu) {
    host.gpus.push_back({.name = "Fake GPU", .bus_id = fake_bus_id(gpu)});
    host.statuses.push_back({.bus_id = fake_bus_id(gpu), .pcie_replays = 0});
    host.nvlink_ends.emplace_back(std::vector<NvlinkEnd>(4, {.bus_id = fake_bus_id(gpu ^ 1)}));
  }
  wire_over_nvlink(host.gpus, host.nvlink_ends);
  return host;
}

std::string fake_uuid(int gpu) {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  return fmt::format("GPU-{}-{}", host.data(), gpu);
}

class FakeGpu final : public test::ScriptedDevice {
 public:
  void open(int ordinal) override { gpu_ = first_visible() + ordinal; }

  HostGpus survey_host() override {
    hang_if(fault_ == "stalled_driver");
    return fake_survey();
  }

  DeviceInfo describe() override {
    return {.name = "Fake GPU",
            .uuid = fake_uuid(gpu_),
            .bus_id = fake_bus_id(gpu_),
            .free_memory = fault_ == "held_memory" && gpu_ == 1 ? 3 * gib : 79 * gib,
            .total_memory = 80 * gib,
            .compute_capability = 90,
            .versions = {{"nccl", "2.28.9"}}};
  }

  GpuSensors read_sensors() override {
    if (fault_ != "fails_under_load" || gpu_ != 1) return {1980, 55, 600, {}, std::vector<int>()};
    return {900, 92, 400, {Seconds(0), Seconds(5)}, std::vector{48}};
  }

  void connect(const Membership& membership) override {
    constexpr int missing_rank = 2;
    hang_if(fault_ == "missing_rank" && communicators_ > 0 &&
            std::ranges::count(membership.members, missing_rank) > 0);
    hang_if(fault_ == "dead_interface" && variable("NCCL_SOCKET_IFNAME") != "=eth1");
    hang_if(fault_ == "hung_start_up");
    // The other ranks wait for GPU 0 in silence.
    for (int step = 0; fault_ == "slow_start_up" && communicators_ == 0 && step < 12; ++step) {
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
      if (gpu_ == 0) send_packet(worker_socket, Json::array({WorkerStatus::working}));
    }
    // NCCL 2.31 hangs where hosts have unequal numbers of ranks. Here each has FAKE_GPUS of them.
    std::map<int, int> on_host;
    for (const int member : membership.members) ++on_host[member / visible_count()];
    hang_if(fault_ == "uneven_hosts" && on_host.begin()->second != on_host.rbegin()->second);
    ++communicators_;
  }

  std::vector<Seconds> play(const std::vector<StreamTask>& tasks, CommunicatorId /*world*/) override {
    hang_if(fault_ == "deadlock");
    std::map<int, Seconds> streams;
    std::vector<Seconds> ends;
    for (const StreamTask& task : tasks) {
      Seconds& now = streams[task.stream];
      for (const int earlier : task.after) now = std::max(now, ends[earlier]);
      now += task.transfer ? time(*task.transfer).time : task.compute;
      ends.push_back(now);
    }
    return ends;
  }

  BatchResult time(const Batch& batch) override {
    hang_if(fault_ == "p2p_hang" && variable("NCCL_P2P_DISABLE") != "1");
    if (fault_ == "one_crash" && gpu_ == 1 && !std::ifstream("crashed")) {
      std::ofstream("crashed").flush();
      std::_Exit(9);
    }
    const bool through_cpu = variable("NCCL_P2P_LEVEL") == "SYS";
    BatchResult result{
        .time = Bandwidth::from_gbs(through_cpu ? 40 : 20).time_for(static_cast<double>(batch.bytes))};
    if (fault_ == "high_latency") result.time += from_us(5000);
    if (fault_ == "uneven") result.time *= gpu_ + 1;
    // The GPUs take turns at being late, by 100 us.
    for (int i = 0; batch.loop && batch.loop->blocking == Blocking::all_ranks && i < batch.loop->iterations;
         ++i)
      result.iterations.push_back(result.time + from_us(i % visible_count() == gpu_ ? 100 : 0));
    if (fault_ == "corrupt_loop" && batch.loop && gpu_ > 0) result.wrong = WrongData{.elements = 5};
    if (batch.trace) result.selection = {"RING", "SIMPLE", 2, {Transport::host_memory}};
    if (fault_ == "fails_under_load" && batch.gemm > Seconds(0)) result.wrong = WrongData{.elements = 1};
    if (fault_ == "corrupt_through_cpu" && through_cpu) result.wrong = WrongData{.elements = 1};
    return result;
  }

  CopyResult copy(const CopyRequest& request) override {
    CopyResult result{.times = std::vector<Seconds>(static_cast<std::size_t>(request.samples), from_us(200))};
    if (fault_ == "corrupt_copy" && gpu_ == 1 && !request.peer_bus_id.empty())
      result.wrong = WrongData{.elements = 1};
    return result;
  }

 private:
  std::string fault_ = variable("FAKE_FAULT");
  int gpu_ = 0;
  int communicators_ = 0;
};

}  // namespace
}  // namespace busgauge

int main() {
  using namespace busgauge;
  std::vector<std::string> uuids(visible_count());
  for (int gpu = 0; gpu < std::ssize(uuids); ++gpu) uuids[gpu] = fake_uuid(first_visible() + gpu);
  FakeGpu device;
  test::serve_as_worker(device, uuids);
}
