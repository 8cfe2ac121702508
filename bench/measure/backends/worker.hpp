#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <utility>

#include "core/device.hpp"
#include "core/handles.hpp"
#include "core/json.hpp"
#include "core/worker_protocol.hpp"
#include "measure/backends/pip_nccl.hpp"

namespace busgauge::measure {

class WorkerTimeout : public RunError {
 public:
  using RunError::RunError;
};

// Whether the machine has an NVIDIA GPU, usable or not.
bool machine_has_gpu();

// Signs of progress inside a call. A worker may wait in silence while another rank's gets further.
struct WorkerProgress {
  std::function<void()> note;          // this worker has shown one
  std::function<Seconds()> since_any;  // how long ago any worker of the job did; if set, it defers deadlines
};

// What lets NCCL run several ranks on one GPU. The worker chooses, since only it knows NCCL's version.
struct SharingSettings {
  Environment over_p2p;  // from NCCL 2.30, unless NCCL_MULTI_RANK_GPU_ENABLE is 0
  Environment over_tcp;  // otherwise each rank must seem to be a host of its own
};

// A busgauge-gpu process, seen as the device that it drives. It dies with this object or this process.
class Worker final : public Device {
 public:
  // Returns at once, so that CUDA starts while the ranks find each other. An empty value in `environment`
  // unsets the variable. A worker that keeps a call waiting past `deadline` is killed.
  Worker(const std::string& nccl_library, const Environment& environment, std::optional<Seconds> deadline);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() override;

  pid_t pid() const { return pid_; }
  void set_deadline(std::optional<Seconds> deadline) { deadline_ = deadline; }
  void set_progress(WorkerProgress progress) { progress_ = std::move(progress); }

  // Lets the process end in the background; the destructor waits for it.
  void dismiss() { socket_ = {}; }

  // The UUIDs of the GPUs that CUDA shows the worker.
  const std::vector<std::string>& visible_gpus();

  // Must come before the calls below, survey_host() excepted. The settings are made before NCCL reads any.
  void open(int gpu, const SharingSettings& sharing);

  DeviceInfo describe() override;
  HostGpus survey_host() override;
  GpuSensors read_sensors() override;
  void reserve(Bytes bytes) override;
  std::string unique_id(bool leader) override;
  void connect(const Membership& membership) override;
  void disconnect(CommunicatorId communicator) override;
  BatchResult time(const Batch& batch) override;
  CopyResult copy(const CopyRequest& request) override;
  std::vector<Seconds> play(const std::vector<StreamTask>& tasks, CommunicatorId world) override;

 private:
  template <class... Arguments>
  Json call(WorkerCall name, const Arguments&... arguments);
  bool speaks_in_time() const;
  Json await_packet();
  Json await_reply();
  std::string reap();

  pid_t pid_ = -1;
  Descriptor socket_;
  std::optional<Seconds> deadline_;
  std::optional<PipNccl> pip_nccl_;  // if that is what the worker was given
  WorkerProgress progress_;
  std::optional<std::vector<std::string>> visible_gpus_;
};

}  // namespace busgauge::measure
