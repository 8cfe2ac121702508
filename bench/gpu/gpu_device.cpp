#include "gpu/gpu_device.hpp"

#include <fmt/ranges.h>

#include <fstream>
#include <optional>
#include <thread>

#include "core/process_limits.hpp"
#include "core/timed_loop.hpp"
#include "gpu/checker.hpp"
#include "gpu/communicator.hpp"
#include "gpu/gemm_load.hpp"
#include "gpu/link_copy.hpp"
#include "gpu/nccl_library.hpp"
#include "gpu/nvml.hpp"
#include "gpu/sensor_watch.hpp"
#include "gpu/stream_hold.hpp"

namespace busgauge::gpu {
namespace {

// CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, which the runtime's enum leaves unnamed.
constexpr int dma_buf_attribute = 124;

cudaDeviceProp properties_of(int ordinal) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, ordinal), "describing a GPU");
  return properties;
}

// As nvidia-smi writes it.
std::string uuid_of(const cudaDeviceProp& properties) {
  const auto bytes = std::bit_cast<std::array<std::uint8_t, 16>>(properties.uuid);
  std::string text = fmt::format("{:02x}", fmt::join(bytes, ""));
  for (const std::size_t dash : {20, 16, 12, 8}) text.insert(dash, 1, '-');
  return "GPU-" + text;
}

DeviceInfo identify_gpu(const NcclLibrary& nccl, int ordinal) {
  const cudaDeviceProp properties = properties_of(ordinal);
  const int capability = properties.major * 10 + properties.minor;
  int dma_buf = 0;
  if (cudaDeviceGetAttribute(&dma_buf, static_cast<cudaDeviceAttr>(dma_buf_attribute), ordinal) !=
      cudaSuccess) {
    cudaGetLastError();
  }
  return {.name = properties.name,
          .uuid = uuid_of(properties),
          .bus_id = fmt::format("{:04x}:{:02x}:{:02x}.0", properties.pciDomainID, properties.pciBusID,
                                properties.pciDeviceID),
          .compute_capability = capability,
          .host_memory = properties.integrated != 0,
          .dma_buf = dma_buf != 0,
          .fp8 = nccl.has_fp8(capability),
          .versions = {{"nccl", nccl.version()},
                       {"nccl_library", nccl.path()},
                       {"cuda", fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION / 10 % 100)}}};
}

class GpuDevice final : public Device {
 public:
  GpuDevice(const NcclLibrary& nccl, NcclLogTap& log, DeviceInfo info)
      : nccl_(nccl), info_(std::move(info)), log_(log) {}

  DeviceInfo describe() override {
    std::size_t free = 0;
    std::size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "reading the free memory");
    info_.free_memory = info_.host_memory ? available_host_memory() : free;
    info_.total_memory = total;
    info_.cpus = allowed_cpus();
    info_.versions["driver"] = query_driver_version();
    return info_;
  }

  HostGpus survey_host() override { return survey_host_gpus(); }

  GpuSensors read_sensors() override {
    if (!sensors_) sensors_.emplace(info_.bus_id);
    return sensors_->take();
  }

  void reserve(Bytes bytes) override {
    buffers_.reset();
    buffers_.emplace(nccl_, bytes);
  }

  std::string unique_id(bool leader) override { return leader ? make_unique_id(nccl_) : ""; }

  void connect(const Membership& membership) override {
    note_transports(communicators_.try_emplace(membership.communicator, nccl_, membership).first->second);
  }

  void disconnect(CommunicatorId communicator) override { communicators_.erase(communicator); }

  BatchResult time(const Batch& batch) override {
    nccl_.require_support(batch.operation);
    Communicator& communicator = communicators_.at(batch.communicator);
    const BatchLayout layout = communicator.layout(batch);
    const Buffers& buffers = buffers_.value();
    cudaStream_t stream = stream_.get();

    communicator.prepare(batch, buffers, stream);
    if (batch.gemm > Seconds(0)) enqueue_load(batch.gemm);
    enqueue_inputs(buffers.send(batch.operation.in_place), buffers.receive(), layout, stream);
    if (batch.loop) {
      BatchResult result = communicator.time_loop(batch, buffers, stream);
      if (!leaves_known_output(batch)) return result;
      checker_.enqueue(buffers.receive(), layout, stream);
      communicator.wait(stream);
      result.wrong = checker_.verdict(buffers.receive(), layout);
      return result;
    }

    std::optional<StreamHold> hold;
    if (batch.operations > 1) hold.emplace(hold_flag_, stream);
    communicator.enqueue_warm_up(batch, buffers, stream);
    if (batch.trace) begin_trace();
    record(start_, stream);
    communicator.enqueue(batch, buffers, stream);
    record(end_, stream);
    hold.reset();
    checker_.enqueue(buffers.receive(), layout, stream);
    communicator.wait(stream);
    if (batch.gemm > Seconds(0)) communicator.wait(load_stream_.get());

    BatchResult result{.time = time_between(start_, end_) / batch.timed(),
                       .wrong = checker_.verdict(buffers.receive(), layout)};
    if (batch.trace) {
      result.selection = end_trace();
      result.selection.transport = note_transports(communicator);
    }
    return result;
  }

  CopyResult copy(const CopyRequest& request) override {
    GpuStatus under_load;
    CopyResult result = copier_.copy(request, [&] {
      if (request.direction == CopyDirection::host_to_gpu) under_load = query_gpu_status(info_.bus_id);
    });
    result.under_load = under_load;
    return result;
  }

  std::vector<Seconds> play(const std::vector<StreamTask>& tasks, CommunicatorId world) override {
    Communicator& everyone = communicators_.at(world);
    std::map<int, Stream> streams;
    std::vector<Event> ends;
    for (const StreamTask& task : tasks) {
      if (!streams.contains(task.stream)) streams[task.stream] = make_stream(task.transfer.has_value());
      if (task.compute > Seconds(0) && !load_) calibrate_load(everyone);
      ends.push_back(make_event());
    }

    everyone.barrier(stream_.get());
    record(start_, stream_.get());
    const auto hold = [](cudaStream_t stream, const Event& event) {
      check_cuda(cudaStreamWaitEvent(stream, event.get(), 0), "ordering streams");
    };
    for (const auto& [number, stream] : streams) hold(stream.get(), start_);
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      const StreamTask& task = tasks[i];
      cudaStream_t stream = streams[task.stream].get();
      for (const int earlier : task.after) hold(stream, ends[earlier]);
      if (task.transfer)
        communicators_.at(task.transfer->communicator).enqueue(*task.transfer, buffers_.value(), stream);
      if (task.compute > Seconds(0)) load_->enqueue(task.compute, stream);
      record(ends[i], stream);
    }
    for (const auto& [number, stream] : streams) everyone.wait(stream.get());

    std::vector<Seconds> times;
    times.reserve(ends.size());
    for (const Event& end : ends) times.push_back(time_between(start_, end));
    return times;
  }

 private:
  Transports note_transports(Communicator& communicator) {
    communicator.transport.add(log_.drain());
    return communicator.transport;
  }

  // All ranks at once, as they will compute: they may share a power supply, or even the GPU.
  void calibrate_load(Communicator& everyone) {
    load_.emplace(stream_.get(), nccl_.path());
    everyone.barrier(stream_.get());
    load_->calibrate(stream_.get());
  }

  void enqueue_load(Seconds duration) {
    if (!load_stream_) load_stream_ = make_stream();
    // Without a barrier, since the communicator's other ranks may have calibrated in an earlier round.
    if (!load_) load_.emplace(stream_.get(), nccl_.path()).calibrate(stream_.get());
    load_->enqueue(duration, load_stream_.get());
  }

  const NcclLibrary& nccl_;
  DeviceInfo info_;
  NcclLogTap& log_;
  Stream stream_ = make_stream();
  Event start_ = make_event();
  Event end_ = make_event();
  PinnedMemory hold_flag_ = allocate_pinned(sizeof(Vector));
  Checker checker_;
  LinkCopier copier_;
  std::optional<Buffers> buffers_;
  std::optional<GemmLoad> load_;
  Stream load_stream_;
  std::optional<SensorWatch> sensors_;
  std::map<CommunicatorId, Communicator> communicators_;
};

}  // namespace

std::vector<std::string> visible_gpu_uuids() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) {
    throw InputError(
        "CUDA finds no usable GPU: {} (error {}). To measure host memory instead, give --backend mpi",
        cudaGetErrorString(status), static_cast<int>(status));
  }
  std::vector<std::string> uuids;
  uuids.reserve(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) uuids.push_back(uuid_of(properties_of(ordinal)));
  return uuids;
}

std::unique_ptr<Device> open_gpu(const NcclLibrary& nccl, NcclLogTap& log, int ordinal) {
  DeviceInfo info = identify_gpu(nccl, ordinal);
  // Before the context exists, so that its threads and pinned memory land on the GPU's side of the machine.
  std::string local_cpus;
  std::ifstream("/sys/bus/pci/devices/" + info.bus_id + "/local_cpulist") >> local_cpus;
  allow_cpus(local_cpus);
  offer_profiler_plugin();  // sets a variable, so no thread may be reading the environment
  // NVML opens every GPU of the host when it starts, which need not wait for CUDA to make its context.
  const std::jthread nvml_start(query_driver_version);
  check_cuda(cudaSetDevice(ordinal), "opening the GPU");
  return std::make_unique<GpuDevice>(nccl, log, std::move(info));
}

}  // namespace busgauge::gpu
