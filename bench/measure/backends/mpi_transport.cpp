#include <algorithm>
#include <array>

#include "measure/backends/host_device.hpp"
#include "runtime/mpi_library.hpp"
#include "runtime/mpi_world.hpp"

namespace busgauge::measure {
namespace {

using runtime::MpiLibrary;

// MPI hands a user's reduction no context, and only the main thread calls MPI.
Operation operation_in_progress;

void reduce_for_mpi(void* part, void* total, int* count, MpiLibrary::Datatype* /*type*/) {
  reduce_into(static_cast<std::byte*>(total), static_cast<const std::byte*>(part), *count,
              operation_in_progress.type, operation_in_progress.reduction);
}

// Floating types that MPI lacks travel as unsigned integers of their width.
MpiLibrary::Datatype mpi_type_of(DataType type) {
  const MpiLibrary& mpi = runtime::mpi_library();
  const std::array<MpiLibrary::Datatype, enum_names<DataType>.size()> types{
      mpi.int8,   mpi.uint8, mpi.int32, mpi.uint32, mpi.int64, mpi.uint64,
      mpi.uint16, mpi.fp32,  mpi.fp64,  mpi.uint16, mpi.uint8, mpi.uint8};
  return types[static_cast<std::size_t>(type)];
}

void check_mpi(int status, std::string_view what) {
  if (status == MpiLibrary::success) return;
  throw RunError("{} failed: {}", what, runtime::mpi_error_text(status));
}

// Handles are freed on request and not by a destructor: freeing is collective, and after a failure or
// MPI_Finalize it would hang or crash.
class MpiTransport final : public HostTransport {
 public:
  std::map<std::string, std::string> versions() const override {
    return {{"mpi", runtime::mpi_library_version()}};
  }

  std::string unique_id(bool /*leader*/) override { return {}; }

  void connect(const Membership& membership) override {
    const int size = static_cast<int>(membership.members.size());
    MpiLibrary::Group world = nullptr;
    MpiLibrary::Group group = nullptr;
    mpi_.comm_group(mpi_.world, &world);
    mpi_.group_incl(world, size, membership.members.data(), &group);
    Link link{.rank = membership.rank, .counts = std::vector<int>(size)};
    check_mpi(mpi_.comm_create_group(mpi_.world, group, 0, &link.handle), "MPI_Comm_create_group");
    mpi_.comm_set_errhandler(link.handle, mpi_.errors_return);
    mpi_.group_free(&group);
    mpi_.group_free(&world);
    links_[membership.communicator] = std::move(link);
  }

  void disconnect(CommunicatorId communicator) override {
    mpi_.comm_free(&links_.at(communicator).handle);
    links_.erase(communicator);
  }

  void move(const HostTransfer& transfer) override {
    check_mpi(call(transfer, links_.at(transfer.communicator)), name_of(transfer.operation.collective));
  }

  void exchange(CommunicatorId communicator, const PeerExchange& step, const std::byte* send,
                std::byte* receive) override {
    const auto peer_of = [](const PeerChunk& chunk) {
      return chunk.bytes > 0 ? chunk.peer : MpiLibrary::proc_null;
    };
    MpiLibrary::Datatype type = mpi_type_of(DataType::uint8);
    check_mpi(
        mpi_.sendrecv(send + step.send.offset, static_cast<int>(step.send.bytes), type, peer_of(step.send), 0,
                      receive + step.receive.offset, static_cast<int>(step.receive.bytes), type,
                      peer_of(step.receive), 0, links_.at(communicator).handle, nullptr),
        "MPI_Sendrecv");
  }

 private:
  struct Link {
    MpiLibrary::Comm handle = nullptr;
    int rank = 0;
    std::vector<int> counts;  // one a rank
  };

  MpiLibrary::Op mpi_reduction(const Operation& operation) {
    const bool native = operation.type == DataType::fp32 || operation.type == DataType::fp64;
    if (native && operation.reduction == Reduction::sum) return mpi_.sum;
    if (own_reduction_ == nullptr) mpi_.op_create(reduce_for_mpi, 1, &own_reduction_);
    operation_in_progress = operation;
    return own_reduction_;
  }

  int call(const HostTransfer& transfer, Link& link) {
    const Operation& operation = transfer.operation;
    const int count = static_cast<int>(transfer.shape.count);
    MpiLibrary::Datatype type = mpi_type_of(operation.type);
    const void* const send = operation.in_place ? MpiLibrary::in_place() : transfer.send;
    std::byte* const receive = transfer.receive;
    const bool is_root = link.rank == operation.root;
    switch (operation.collective) {
      case Collective::all_reduce:
        return mpi_.allreduce(send, receive, count, type, mpi_reduction(operation), link.handle);
      case Collective::all_gather:
        return mpi_.allgather(send, count, type, receive, count, type, link.handle);
      case Collective::reduce_scatter:
        return reduce_scatter(transfer, link);
      case Collective::all_to_all:
        return mpi_.alltoall(send, count, type, receive, count, type, link.handle);
      case Collective::broadcast:
        if (is_root && !operation.in_place) std::copy_n(transfer.send, transfer.shape.bytes, receive);
        return mpi_.bcast(receive, count, type, operation.root, link.handle);
      case Collective::reduce:
        return mpi_.reduce(is_root ? send : transfer.send, is_root ? receive : nullptr, count, type,
                           mpi_reduction(operation), operation.root, link.handle);
      default:
        throw RunError("MPI has no {}", operation.collective);
    }
  }

  // Open MPI has a ring for this call but not for MPI_Reduce_scatter_block.
  int reduce_scatter(const HostTransfer& transfer, Link& link) {
    const Operation& operation = transfer.operation;
    std::fill(link.counts.begin(), link.counts.end(), static_cast<int>(transfer.shape.count));
    const Bytes chunk = transfer.shape.receive_bytes;
    // In place, MPI leaves the result at the start of the buffer and NCCL in the rank's own chunk.
    std::byte* const result = operation.in_place ? transfer.receive - link.rank * chunk : transfer.receive;
    const int status = mpi_.reduce_scatter(operation.in_place ? MpiLibrary::in_place() : transfer.send,
                                           result, link.counts.data(), mpi_type_of(operation.type),
                                           mpi_reduction(operation), link.handle);
    if (result != transfer.receive) std::copy_n(result, chunk, transfer.receive);
    return status;
  }

  const MpiLibrary& mpi_ = runtime::mpi_library();
  std::map<CommunicatorId, Link> links_;
  MpiLibrary::Op own_reduction_ = nullptr;
};

}  // namespace

std::unique_ptr<HostTransport> make_mpi_transport() { return std::make_unique<MpiTransport>(); }

}  // namespace busgauge::measure
