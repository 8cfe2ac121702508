#include "gpu/communicator.hpp"

#include <bit>
#include <functional>
#include <thread>

#include "core/json.hpp"
#include "core/timed_loop.hpp"

namespace busgauge::gpu {
namespace {

constexpr int symmetric_window = 1;  // NCCL_WIN_COLL_SYMMETRIC

using UniqueIdWords = std::array<std::uint64_t, sizeof(ncclUniqueId) / sizeof(std::uint64_t)>;

std::shared_ptr<Vector> allocate_for_nccl(const NcclLibrary& nccl, Bytes bytes) {
  if (nccl.allocate == nullptr) return allocate_on_device(bytes);
  void* memory = nullptr;
  nccl.check(nccl.allocate(&memory, bytes), fmt::format("allocating {}", format_bytes(bytes)));
  return {static_cast<Vector*>(memory), nccl.free};
}

GraphExecutable capture_graph(cudaStream_t stream, const std::function<void()>& enqueue) {
  check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "capturing a graph");
  enqueue();
  cudaGraph_t captured = nullptr;
  check_cuda(cudaStreamEndCapture(stream, &captured), "capturing a graph");
  const Owned<cudaGraph_t, cudaGraphDestroy> graph(captured);
  cudaGraphExec_t executable = nullptr;
  check_cuda(cudaGraphInstantiate(&executable, captured, 0), "building a graph");
  return GraphExecutable(executable);
}

}  // namespace

Buffers::Buffers(const NcclLibrary& nccl, Bytes bytes)
    : bytes_(slice_bytes(bytes)),
      send_(allocate_for_nccl(nccl, bytes_)),
      receive_(allocate_for_nccl(nccl, bytes_)) {}

std::string make_unique_id(const NcclLibrary& nccl) {
  ncclUniqueId id{};
  nccl.check(nccl.unique_id(&id), "finding a network interface");
  return json_text(std::bit_cast<UniqueIdWords>(id));
}

Communicator::Communicator(const NcclLibrary& nccl, const Membership& membership)
    : nccl_(nccl), rank_(membership.rank), ranks_(static_cast<int>(membership.members.size())) {
  const auto id =
      std::bit_cast<ncclUniqueId>(Json::parse(membership.unique_ids.front()).get<UniqueIdWords>());
  nccl_.check(nccl_.init_rank(&handle_, ranks_, id, rank_), "starting a communicator");
}

Communicator::~Communicator() {
  graphs_.clear();  // NCCL waits for every graph that captured the communicator
  for (void* registration : registrations_) {
    (registration_ == Registration::local ? nccl_.deregister_buffer : nccl_.deregister_window)(handle_,
                                                                                               registration);
  }
  nccl_.destroy(handle_);
}

void Communicator::prepare(const Batch& batch, const Buffers& buffers, cudaStream_t stream) {
  if (batch.operation.registration != registration_) register_buffers(batch.operation.registration, buffers);
  const GraphKey key{batch.operation, batch.bytes, batch.operations, batch.warm_up};
  if (!batch.operation.graph || batch.loop || graphs_.contains(key)) return;

  enqueue_operations(batch, 0, batch.operations, buffers, stream);  // connects outside the capture
  wait(stream);
  graphs_[key] = capture_graph(
      stream, [&] { enqueue_operations(batch, batch.warm_up, batch.operations, buffers, stream); });
  check_cuda(cudaGraphUpload(graphs_[key].get(), stream), "uploading a graph");
}

void Communicator::register_buffers(Registration registration, const Buffers& buffers) {
  if (registration_ != Registration::none)
    throw InputError("one communicator takes one kind of registration");
  registration_ = registration;
  for (Vector* buffer : {buffers.send(false), buffers.receive()}) {
    void* handle = nullptr;
    nccl_.check(registration == Registration::local
                    ? nccl_.register_buffer(handle_, buffer, buffers.bytes(), &handle)
                    : nccl_.register_window(handle_, buffer, buffers.bytes(), &handle, symmetric_window),
                "registering a buffer");
    if (handle != nullptr) registrations_.push_back(handle);
  }
}

void Communicator::enqueue_warm_up(const Batch& batch, const Buffers& buffers, cudaStream_t stream) {
  barrier(stream);
  enqueue_operations(batch, 0, batch.warm_up, buffers, stream);
}

void Communicator::enqueue(const Batch& batch, const Buffers& buffers, cudaStream_t stream) {
  if (!batch.operation.graph)
    return enqueue_operations(batch, batch.warm_up, batch.operations, buffers, stream);
  check_cuda(cudaGraphLaunch(
                 graphs_.at({batch.operation, batch.bytes, batch.operations, batch.warm_up}).get(), stream),
             "launching a graph");
}

BatchResult Communicator::time_loop(const Batch& batch, const Buffers& buffers, cudaStream_t stream) {
  const TimedLoop& loop = batch.loop.value();
  const BatchLayout where = layout(batch);
  const auto enqueue_iteration = [&](int iteration) {
    if (loop.aggregated > 1) nccl_.check(nccl_.group_start(), "starting a group");
    for (int part = 0; part < loop.aggregated; ++part)
      enqueue_operation(batch.operation, where, slice_in_loop(batch, iteration, part), buffers, stream);
    if (loop.aggregated > 1) nccl_.check(nccl_.group_end(), "starting a group");
  };
  LoopSteps steps{
      .launch = enqueue_iteration, .wait = [&] { wait(stream); }, .barrier = [&] { barrier(stream); }};

  enqueue_operation(batch.operation, where, 0, buffers, stream);
  wait(stream);
  GraphExecutable graph;
  if (loop.graph_launches > 0) {
    graph = capture_graph(stream, [&] {
      for (int iteration = 0; iteration < loop.iterations; ++iteration) enqueue_iteration(iteration);
    });
    steps.launch = [&](int) { check_cuda(cudaGraphLaunch(graph.get(), stream), "launching a graph"); };
  }
  return run_loop(loop, steps);
}

void Communicator::enqueue_operations(const Batch& batch, int first, int end, const Buffers& buffers,
                                      cudaStream_t stream) {
  const BatchLayout where = layout(batch);
  for (int slice = first; slice < end; ++slice)
    enqueue_operation(batch.operation, where, slice, buffers, stream);
}

void Communicator::enqueue_operation(const Operation& operation, const BatchLayout& where, int slice,
                                     const Buffers& buffers, cudaStream_t stream) {
  const auto* const send = reinterpret_cast<const char*>(buffers.send(operation.in_place));
  auto* const receive = reinterpret_cast<char*>(buffers.receive());
  nccl_.check(
      call(operation, where, send + where.send_offset(slice), receive + where.receive_offset(slice), stream),
      "starting a collective");
}

ncclResult_t Communicator::call(const Operation& operation, const BatchLayout& where, const char* send,
                                char* receive, cudaStream_t stream) {
  const ncclDataType_t type = nccl_type_of(operation.type);
  const std::size_t count = where.shape.count;
  switch (operation.collective) {
    case Collective::all_reduce:
      return nccl_.all_reduce(send, receive, count, type, reduction_of(operation), handle_, stream);
    case Collective::all_gather:
      return nccl_.all_gather(send, receive, count, type, handle_, stream);
    case Collective::reduce_scatter:
      return nccl_.reduce_scatter(send, receive, count, type, reduction_of(operation), handle_, stream);
    case Collective::broadcast:
      return nccl_.broadcast(send, receive, count, type, operation.root, handle_, stream);
    case Collective::reduce:
      return nccl_.reduce(send, receive, count, type, reduction_of(operation), operation.root, handle_,
                          stream);
    // NCCL has calls for these three from 2.28 on, and nccl-tests uses them. Only they can use the copy
    // engines.
    case Collective::all_to_all:
      if (nccl_.all_to_all == nullptr) break;
      return nccl_.all_to_all(send, receive, count, type, handle_, stream);
    case Collective::gather:
      if (nccl_.gather == nullptr) break;
      return nccl_.gather(send, receive, count, type, operation.root, handle_, stream);
    case Collective::scatter:
      if (nccl_.scatter == nullptr) break;
      return nccl_.scatter(send, receive, count, type, operation.root, handle_, stream);
    case Collective::hypercube:
      for (const PeerExchange& step : where.exchanges) {
        if (step.forwards) {
          nccl_.check(exchange({&step, 1}, operation.type, receive, receive, stream), "starting a group");
        } else if (!operation.in_place) {
          check_cuda(cudaMemcpyAsync(receive + step.receive.offset, send, step.send.bytes,
                                     cudaMemcpyDeviceToDevice, stream),
                     "copying a chunk");
        }
      }
      return ncclSuccess;
    case Collective::sendrecv:
    case Collective::all_to_all_v:
    case Collective::bisection:
      break;
  }
  return exchange(where.exchanges, operation.type, send, receive, stream);
}

ncclResult_t Communicator::exchange(std::span<const PeerExchange> exchanges, DataType type, const char* send,
                                    char* receive, cudaStream_t stream) {
  const ncclDataType_t element = nccl_type_of(type);
  const Bytes width = element_bytes(type);
  nccl_.check(nccl_.group_start(), "starting a group");
  for (const PeerExchange& each : exchanges) {
    if (const PeerChunk& out = each.send; out.bytes > 0)
      nccl_.check(nccl_.send(send + out.offset, out.bytes / width, element, out.peer, handle_, stream),
                  "sending");
    if (const PeerChunk& in = each.receive; in.bytes > 0) {
      nccl_.check(nccl_.receive(receive + in.offset, in.bytes / width, element, in.peer, handle_, stream),
                  "receiving");
    }
  }
  return nccl_.group_end();
}

ncclRedOp_t Communicator::reduction_of(const Operation& operation) {
  static_assert(static_cast<int>(Reduction::max) == ncclMax && static_cast<int>(Reduction::avg) == ncclAvg);
  if (operation.reduction != Reduction::mulsum) return static_cast<ncclRedOp_t>(operation.reduction);
  const auto [entry, added] = mulsums_.try_emplace(operation.type);
  if (added) {
    const Lanes lanes = lanes_of(operation.type);
    std::uint64_t factor = lanes.is_float() ? lanes.encode(mulsum_factor) : mulsum_factor;
    nccl_.check(nccl_.create_mulsum(&entry->second, &factor, nccl_type_of(operation.type),
                                    ncclScalarHostImmediate, handle_),
                "making a scaled sum");
  }
  return entry->second;
}

void Communicator::barrier(cudaStream_t stream) {
  nccl_.check(nccl_.all_reduce(token_.get(), token_.get(), 1, ncclFloat32, ncclSum, handle_, stream),
              "lining the ranks up");
}

void Communicator::wait(cudaStream_t stream) const {
  cudaError_t state = cudaSuccess;
  while ((state = cudaStreamQuery(stream)) == cudaErrorNotReady) {
    ncclResult_t network = ncclSuccess;
    nccl_.check(nccl_.async_error(handle_, &network), "polling");
    nccl_.check(network, "running a collective");
    std::this_thread::yield();  // NCCL's proxy thread may need this core
  }
  check_cuda(state, "running a collective");
  cudaGetLastError();  // so that no launch is blamed for "not ready"
}

}  // namespace busgauge::gpu
