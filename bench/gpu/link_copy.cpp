#include "gpu/link_copy.hpp"

#include "gpu/checker.hpp"
#include "kernels/pattern_kernels.hpp"

namespace busgauge::gpu {
namespace {

// Nothing if the peer is hidden from this process or closed to it, or the driver offers no direct access.
std::optional<int> reach_peer(int own, const std::string& bus_id) {
  int peer = 0;
  if (cudaDeviceGetByPCIBusId(&peer, bus_id.c_str()) != cudaSuccess) {
    cudaGetLastError();
    return std::nullopt;
  }
  if (peer == own) return peer;
  int reachable = 0;
  check_cuda(cudaDeviceCanAccessPeer(&reachable, own, peer), "asking for peer access");
  int mode = cudaComputeModeDefault;
  check_cuda(cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, peer), "asking for the compute mode");
  if (reachable == 0 || mode != cudaComputeModeDefault) return std::nullopt;
  const cudaError_t status = cudaDeviceEnablePeerAccess(peer, 0);
  cudaGetLastError();
  // It fails on healthy machines too: when the peer is out of memory, or has too many peers.
  return status == cudaSuccess || status == cudaErrorPeerAccessAlreadyEnabled ? std::optional(peer)
                                                                              : std::nullopt;
}

// One end of a copy, which is written and read by the device that owns it and so never over a peer link.
class CopyEnd {
 public:
  // Without `on_host`, it allocates on the device.
  CopyEnd(int device, const std::shared_ptr<Vector>& on_host, Bytes bytes) : device_(device) {
    const DeviceScope scope(device);
    memory_ = on_host ? on_host : allocate_on_device(bytes);
    stream_ = make_stream();
    checker_.emplace();
  }

  Vector* data() const { return memory_.get(); }
  cudaStream_t stream() const { return stream_.get(); }

  void fill(const Region& region, const Pattern& pattern) const {
    const DeviceScope scope(device_);
    check_cuda(launch_fill(data(), region, pattern, stream()), "filling a buffer");
    wait();
  }

  std::optional<WrongData> check(const BatchLayout& layout) {
    const DeviceScope scope(device_);
    checker_->enqueue(data(), layout, stream());
    wait();
    return checker_->verdict(data(), layout);
  }

  void wait() const { check_cuda(cudaStreamSynchronize(stream()), "copying"); }

 private:
  int device_;
  std::shared_ptr<Vector> memory_;
  Stream stream_;
  std::optional<Checker> checker_;
};

}  // namespace

CopyResult LinkCopier::copy(const CopyRequest& request, const std::function<void()>& while_busy) {
  int own = 0;
  check_cuda(cudaGetDevice(&own), "finding the current GPU");
  const auto receiver =
      request.direction == CopyDirection::gpu_to_gpu ? reach_peer(own, request.peer_bus_id) : own;
  if (request.direction != CopyDirection::gpu_to_gpu && request.bytes > pinned_bytes_) {
    pinned_ = allocate_pinned(request.bytes);
    pinned_bytes_ = request.bytes;
  }
  if (!receiver || request.samples == 0) return {};
  const CopyEnd source(own, request.direction == CopyDirection::host_to_gpu ? pinned_ : nullptr,
                       request.bytes);
  CopyEnd target(*receiver, request.direction == CopyDirection::gpu_to_host ? pinned_ : nullptr,
                 request.bytes);

  // A copy carries what a broadcast's root sends.
  Operation operation = default_operation(Collective::broadcast);
  operation.type = DataType::uint32;
  const BatchLayout layout = layout_of({.operation = operation, .bytes = request.bytes, .sample = 1}, 0, 1);
  const auto enqueue_copy = [&] {
    check_cuda(
        request.engine == CopyEngine::kernel
            ? launch_copy(target.data(), source.data(), layout.inputs[0].piece_vectors(), source.stream())
            : cudaMemcpyAsync(target.data(), source.data(), request.bytes, cudaMemcpyDefault,
                              source.stream()),
        "starting a copy");
  };
  source.fill(layout.inputs[0], layout.input_pattern);
  enqueue_copy();  // wakes the link from its idle state
  source.wait();
  target.fill(layout.output, poison);

  // Back to back behind an untimed copy, so that no sample includes a launch.
  std::vector<Event> marks;
  for (int i = 0; i <= request.samples; ++i) {
    enqueue_copy();
    record(marks.emplace_back(make_event()), source.stream());
  }
  enqueue_copy();
  check_cuda(cudaEventSynchronize(marks.back().get()), "copying");
  while_busy();
  source.wait();

  CopyResult result{.wrong = target.check(layout)};
  for (int i = 0; i < request.samples; ++i) result.times.push_back(time_between(marks[i], marks[i + 1]));
  return result;
}

}  // namespace busgauge::gpu
