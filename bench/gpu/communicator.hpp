#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/batch_layout.hpp"
#include "gpu/cuda.hpp"
#include "gpu/nccl_library.hpp"

namespace busgauge::gpu {

// The send and the receive buffer, from NCCL's allocator as in nccl-tests: registration needs that.
class Buffers {
 public:
  Buffers(const NcclLibrary& nccl, Bytes bytes);

  Bytes bytes() const { return bytes_; }
  Vector* receive() const { return receive_.get(); }
  Vector* send(bool in_place) const { return in_place ? receive_.get() : send_.get(); }

 private:
  Bytes bytes_;
  std::shared_ptr<Vector> send_;
  std::shared_ptr<Vector> receive_;
};

// Text that carries a new communicator's id to its other members.
std::string make_unique_id(const NcclLibrary& nccl);

// One NCCL communicator. It blocks: a non-blocking one starts a thread for every call, which would be timed.
class Communicator {
 public:
  Communicator(const NcclLibrary& nccl, const Membership& membership);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  BatchLayout layout(const Batch& batch) const { return layout_of(batch, rank_, ranks_); }

  // Registers the buffers and captures the graph that the batch needs. Collective; it overwrites the buffers.
  void prepare(const Batch& batch, const Buffers& buffers, cudaStream_t stream);

  // What comes before the timed operations, and then those.
  void enqueue_warm_up(const Batch& batch, const Buffers& buffers, cudaStream_t stream);
  void enqueue(const Batch& batch, const Buffers& buffers, cudaStream_t stream);

  // In place of those two, for a batch with a loop. It returns when the operations have ended.
  BatchResult time_loop(const Batch& batch, const Buffers& buffers, cudaStream_t stream);

  // A tiny collective, which all ranks leave at about the same moment.
  void barrier(cudaStream_t stream);

  // As cudaStreamSynchronize, but throws if the network fails meanwhile.
  void wait(cudaStream_t stream) const;

  Transports transport;  // what it has been seen to connect

 private:
  using GraphKey = std::tuple<Operation, Bytes, int, int>;
  void enqueue_operations(const Batch& batch, int first, int end, const Buffers& buffers,
                          cudaStream_t stream);
  void enqueue_operation(const Operation& operation, const BatchLayout& where, int slice,
                         const Buffers& buffers, cudaStream_t stream);
  ncclResult_t call(const Operation& operation, const BatchLayout& where, const char* send, char* receive,
                    cudaStream_t stream);
  ncclResult_t exchange(std::span<const PeerExchange> exchanges, DataType type, const char* send,
                        char* receive, cudaStream_t stream);
  ncclRedOp_t reduction_of(const Operation& operation);
  void register_buffers(Registration registration, const Buffers& buffers);

  const NcclLibrary& nccl_;
  int rank_;
  int ranks_;
  ncclComm_t handle_ = nullptr;
  DeviceMemory token_ = allocate_on_device(sizeof(Vector));
  Registration registration_ = Registration::none;
  std::vector<void*> registrations_;
  std::map<DataType, ncclRedOp_t> mulsums_;
  std::map<GraphKey, GraphExecutable> graphs_;
};

}  // namespace busgauge::gpu
