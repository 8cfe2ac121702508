#pragma once

#include <cstddef>
#include <memory>

#include "core/batch_layout.hpp"
#include "core/collectives.hpp"
#include "core/device.hpp"
#include "core/pattern.hpp"

namespace busgauge::measure {

struct HostTransfer {
  CommunicatorId communicator{};
  Operation operation;  // its reduction is sum, prod, max, min or none
  BufferShape shape;
  // In place they overlap as in NCCL: the same address, or for a chunk the rank's place in the whole buffer.
  const std::byte* send = nullptr;
  std::byte* receive = nullptr;
};

// Moves host memory between ranks. The calls mean what Device's do.
class HostTransport {
 public:
  virtual ~HostTransport() = default;

  virtual std::map<std::string, std::string> versions() const = 0;
  virtual std::string unique_id(bool leader) = 0;
  virtual void connect(const Membership& membership) = 0;
  virtual void disconnect(CommunicatorId communicator) = 0;
  // Runs a collective up to Collective::reduce. The device makes the others from exchanges.
  virtual void move(const HostTransfer& transfer) = 0;
  // The step's offsets count from the two pointers. Its peers are other ranks.
  virtual void exchange(CommunicatorId communicator, const PeerExchange& step, const std::byte* send,
                        std::byte* receive) = 0;
};

// MPI's own collectives. MPI must be running by the first connect().
std::unique_ptr<HostTransport> make_mpi_transport();

// For launches that have no MPI.
std::unique_ptr<HostTransport> make_tcp_transport();

// Times and checks collectives on host memory. Compute tasks are waited out, not computed.
std::unique_ptr<Device> make_host_device(std::unique_ptr<HostTransport> transport);

// On the host, what kernels/ does on a GPU, and the arithmetic that NCCL does itself.
void fill_on_host(Vector* buffer, const Region& region, const Pattern& pattern);
Mismatches check_on_host(const Vector* buffer, const Region& region, const ExpectedData& expectation);

// total[i] = total[i] (sum, prod, max or min) part[i], rounded to the type.
void reduce_into(std::byte* total, const std::byte* part, std::uint64_t count, DataType type,
                 Reduction reduction);

// avg and mulsum travel as sums; finish_reduction() then turns the sum into the result.
Reduction reduction_in_transit(Reduction reduction);
void finish_reduction(std::byte* total, std::uint64_t count, DataType type, Reduction reduction, int ranks);

}  // namespace busgauge::measure
