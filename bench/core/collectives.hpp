#pragma once

// The table of collectives. Sizes, counts and bus bandwidth follow nccl-tests, so that numbers compare.

#include <cstdint>
#include <vector>

#include "core/names.hpp"
#include "core/units.hpp"

namespace busgauge {

// `hypercube` is an all_gather by recursive doubling. In `bisection` each rank exchanges its buffer with the
// rank that is half the group away.
BUSGAUGE_ENUM(Collective, all_reduce, all_gather, reduce_scatter, all_to_all, broadcast, reduce, sendrecv,
              gather, scatter, hypercube, all_to_all_v, bisection)

// The others can be measured and read, but the cost model does not price them.
constexpr bool is_modelled(Collective collective) { return collective <= Collective::sendrecv; }

inline constexpr std::array main_collectives{Collective::all_reduce, Collective::all_gather,
                                             Collective::reduce_scatter};
bool is_main_collective(Collective collective);

BUSGAUGE_ENUM(DataType, int8, uint8, int32, uint32, int64, uint64, fp16, fp32, fp64, bf16, fp8e4m3, fp8e5m2)
// nccl-tests' names for the same types, in the same order.
inline constexpr auto nccl_tests_type_names =
    name_list("int8", "uint8", "int32", "uint32", "int64", "uint64", "half", "float", "double", "bfloat16",
              "f8e4m3", "f8e5m2");

// `mulsum` multiplies each rank's input by a scalar before summing. `none` goes with collectives that only
// move data.
BUSGAUGE_ENUM(Reduction, sum, prod, max, min, avg, mulsum, none)

BUSGAUGE_ENUM(Registration, none, local, symmetric)

// What is timed, apart from its size and its ranks.
struct Operation {
  Collective collective = Collective::all_reduce;
  DataType type = DataType::fp32;
  Reduction reduction = Reduction::sum;
  bool in_place = false;
  bool graph = false;
  Registration registration = Registration::none;
  int root = 0;  // of a rooted collective

  auto operator<=>(const Operation&) const = default;
};

struct CollectiveTraits {
  bool reduces;
  bool chunked;       // the buffer is one chunk a rank
  bool sends_all;     // the input is the whole buffer, not one chunk
  bool receives_all;  // likewise the output
  bool rooted;
  bool can_be_in_place;
  int ring_passes;  // times that (n-1)/n of the buffer crosses a link; 0: the whole buffer crosses once
};

const CollectiveTraits& traits_of(Collective collective);

// Throws InputError if the operation cannot run on a group of this size.
void require_group_size(const Operation& operation, int ranks);

// Out of place, fp32, and summing where the collective reduces.
Operation default_operation(Collective collective);

// "all_reduce", "all_reduce bf16 in place".
std::string operation_label(const Operation& operation);

Bytes element_bytes(DataType type);

// How all_to_all_v divides its data. The default is that of nccl-tests' alltoallv_perf.
struct UnevenTraffic {
  // At 0 all peers get equal shares. At 1 the share of the peer that is d places further on grows with d.
  double spread = 1;
  std::vector<std::vector<Bytes>> matrix;  // bytes from row to column, in place of `spread` and the size

  // Multiples of 16.
  Bytes between(int from, int to, int ranks, Bytes requested) const;
  Bytes sent_by(int rank, int ranks, Bytes requested) const;
  Bytes received_by(int rank, int ranks, Bytes requested) const;
};

// One operation's buffers on one rank. For all_to_all_v they are those of the busiest rank.
struct BufferShape {
  std::uint64_t count = 0;  // elements, as NCCL takes them: per rank where the buffer is chunked
  Bytes bytes = 0;          // the size that is reported: the request, rounded down. 0: too small to run
  Bytes send_bytes = 0;
  Bytes receive_bytes = 0;
};

BufferShape shape_of(Collective collective, DataType type, Bytes requested, int ranks,
                     const UnevenTraffic& traffic = {});

// Bus bandwidth over algorithm bandwidth.
double bus_factor(Collective collective, int ranks);
Bandwidth bus_bandwidth(Collective collective, Bytes bytes, int ranks, Seconds time);

}  // namespace busgauge
