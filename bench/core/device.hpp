#pragma once

// One rank's means of running collectives: a GPU behind its worker, or host memory in process.

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/measurements.hpp"
#include "core/topology.hpp"

namespace busgauge {

// This rank only saw another one fail, so it must not be named as the cause.
class PeerError : public RunError {
 public:
  using RunError::RunError;
};

struct DeviceInfo {
  std::string name;  // these three are empty on a host backend
  std::string uuid;
  std::string bus_id;
  Bytes free_memory = 0;
  Bytes total_memory = 0;
  int compute_capability = 0;  // 90 for sm_90
  bool host_memory = false;    // its buffers are the host's memory: a host backend, or GB10
  bool dma_buf = false;
  bool fp8 = true;   // it can reduce the 8-bit floating types
  std::string cpus;  // that it may run on: "0-15,64-79"
  std::map<std::string, std::string> versions;
};

enum class CommunicatorId : int {};

struct Membership {
  CommunicatorId communicator{};
  int rank = 0;                         // in the communicator
  std::vector<int> members;             // as ranks of the run
  std::vector<std::string> unique_ids;  // each member's, from Device::unique_id
};

// What a TimedLoop does after each iteration, in the order of nccl-tests' -z: nothing; wait for all ranks;
// wait for its own; wait for its own, and for the others with the clock stopped.
BUSGAUGE_ENUM(Blocking, none, all_ranks, own_rank, untimed_barrier)

// How nccl-tests times: by the CPU's clock, from the first launch until the last operation has ended.
struct TimedLoop {
  int iterations = 1;
  int aggregated = 1;  // operations in each iteration, launched as one NCCL group
  Blocking blocking = Blocking::none;
  int graph_launches = 0;  // above 0, the iterations are one CUDA graph, which is launched this often

  std::int64_t operations() const {
    return std::int64_t{iterations} * aggregated * std::max(graph_launches, 1);
  }
};

// Operations back to back, each on its own slice of the buffers, timed as one and all checked.
struct Batch {
  CommunicatorId communicator{};
  Operation operation;
  Bytes bytes = 0;  // as requested; shape_of() rounds it
  int operations = 1;
  std::uint64_t sample = 0;  // varies the data
  bool trace = false;        // find the selection as well
  int warm_up = 0;           // how many of the operations, the first ones, are not timed
  Seconds gemm{};            // matrix work to run beside them, as long as this on an idle GPU
  UnevenTraffic traffic;     // of all_to_all_v
  // If given, one untimed operation is followed by the loop's, which take the `operations` slices in turn.
  std::optional<TimedLoop> loop;

  int timed() const { return operations - warm_up; }
};

struct WrongData {
  std::uint64_t elements = 0;  // wrong in the whole batch
  Bytes offset = 0;            // of the first, in its operation's output
  std::uint64_t expected = 0;  // bit patterns
  std::uint64_t actual = 0;
};

struct BatchResult {
  Seconds time{};  // of one operation
  std::optional<WrongData> wrong;
  NcclSelection selection;          // the transport is what this rank has used on the communicator so far
  std::vector<Seconds> iterations;  // the time of each, in a loop with Blocking::all_ranks
};

struct CopyRequest {
  CopyDirection direction = CopyDirection::host_to_gpu;
  CopyEngine engine = CopyEngine::copy_engine;
  std::string peer_bus_id;  // of gpu_to_gpu
  Bytes bytes = 0;
  int samples = 1;
};

struct CopyResult {
  std::vector<Seconds> times;  // empty: this process cannot reach the peer
  std::optional<WrongData> wrong;
  GpuStatus under_load;
};

// One entry of a program that keeps several streams busy. A stream runs its tasks in order.
struct StreamTask {
  int stream = 0;
  std::vector<int> after;         // earlier tasks, on other streams, that must have ended
  Seconds compute{};              // matrix work that takes this long on an idle device, or else:
  std::optional<Batch> transfer;  // one operation, unchecked
};

// What the driver says of the whole host.
struct HostGpus {
  std::vector<Gpu> gpus;
  std::vector<GpuStatus> statuses;
  // For each GPU, to join the views of ranks that see only their own.
  std::vector<std::optional<std::vector<NvlinkEnd>>> nvlink_ends;
};

// One GPU since the last reading. What the driver does not tell is empty.
struct GpuSensors {
  std::optional<double> sm_clock_mhz;   // the mean
  std::optional<double> temperature_c;  // the highest
  std::optional<double> power_w;        // the mean
  std::array<Seconds, enum_names<ThrottleReason>.size()> throttled{};
  std::optional<std::vector<int>> xids;
};

// Failures are RunError, PeerError, or InputError for what the device or its library does not offer.
class Device {
 public:
  virtual ~Device() = default;

  virtual DeviceInfo describe() = 0;
  virtual HostGpus survey_host() = 0;
  // The first call starts the watch.
  virtual GpuSensors read_sensors() { return {}; }

  // Allocates the send and the receive buffer, of this size each.
  virtual void reserve(Bytes bytes) = 0;

  // What the other members need in order to reach this one. The leader is a communicator's rank 0.
  virtual std::string unique_id(bool leader) = 0;
  virtual void connect(const Membership& membership) = 0;
  virtual void disconnect(CommunicatorId communicator) = 0;

  virtual BatchResult time(const Batch& batch) = 0;
  virtual CopyResult copy(const CopyRequest& request) = 0;

  // When each task ended, counted from a start at which the `world` communicator lined the ranks up.
  virtual std::vector<Seconds> play(const std::vector<StreamTask>& tasks, CommunicatorId world) = 0;
};

}  // namespace busgauge
