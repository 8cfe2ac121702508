#include "core/collectives.hpp"

#include <algorithm>
#include <bit>

#include "core/error.hpp"

namespace busgauge {
namespace {

// clang-format off
constexpr std::array<CollectiveTraits, enum_names<Collective>.size()> collective_table{{
    // reduces chunked sends_all receives_all rooted in place ring passes
    {true,     false,  true,     true,        false, true,    2},  // all_reduce
    {false,    true,   false,    true,        false, true,    1},  // all_gather
    {true,     true,   true,     false,       false, true,    1},  // reduce_scatter
    {false,    true,   true,     true,        false, false,   1},  // all_to_all
    {false,    false,  true,     true,        true,  true,    0},  // broadcast
    {true,     false,  true,     true,        true,  true,    0},  // reduce
    {false,    false,  true,     true,        false, false,   0},  // sendrecv
    {false,    true,   false,    true,        true,  true,    1},  // gather
    {false,    true,   true,     false,       true,  true,    1},  // scatter
    {false,    true,   false,    true,        false, true,    1},  // hypercube
    {false,    true,   true,     true,        false, false,   1},  // all_to_all_v
    {false,    false,  true,     true,        false, false,   0},  // bisection
}};
// clang-format on

constexpr Bytes chunk_alignment = 16;

Bytes aligned_chunk(Bytes bytes) { return bytes / chunk_alignment * chunk_alignment; }

Bytes busiest_rank_bytes(const UnevenTraffic& traffic, int ranks, Bytes requested) {
  Bytes most = 0;
  // Without a matrix, all ranks are equally busy.
  for (int rank = 0; rank < (traffic.matrix.empty() ? 1 : ranks); ++rank) {
    most = std::max(
        {most, traffic.sent_by(rank, ranks, requested), traffic.received_by(rank, ranks, requested)});
  }
  return most;
}

}  // namespace

const CollectiveTraits& traits_of(Collective collective) {
  return collective_table[static_cast<std::size_t>(collective)];
}

void require_group_size(const Operation& operation, int ranks) {
  if (operation.root >= ranks)
    throw InputError("the root is rank {}, but the group has {}", operation.root, counted(ranks, "rank"));
  if (operation.collective == Collective::hypercube && !std::has_single_bit(static_cast<unsigned>(ranks)))
    throw InputError("hypercube needs a number of ranks that is a power of two, not {}", ranks);
  if (operation.collective == Collective::bisection && ranks % 2 != 0)
    throw InputError("bisection needs an even number of ranks, not {}", ranks);
}

bool is_main_collective(Collective collective) {
  return std::ranges::count(main_collectives, collective) > 0;
}

Operation default_operation(Collective collective) {
  return {.collective = collective,
          .reduction = traits_of(collective).reduces ? Reduction::sum : Reduction::none};
}

std::string operation_label(const Operation& operation) {
  const Operation usual = default_operation(operation.collective);
  std::string label(name_of(operation.collective));
  if (operation.type != usual.type) label += fmt::format(" {}", operation.type);
  if (operation.reduction != usual.reduction) label += fmt::format(" {}", operation.reduction);
  if (operation.root > 0) label += fmt::format(" root {}", operation.root);
  if (operation.in_place) label += " in place";
  if (operation.graph) label += " graph";
  if (operation.registration != usual.registration) label += fmt::format(" {}", operation.registration);
  return label;
}

Bytes element_bytes(DataType type) {
  static constexpr std::array<Bytes, enum_names<DataType>.size()> widths{1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
  return widths[static_cast<std::size_t>(type)];
}

Bytes UnevenTraffic::between(int from, int to, int ranks, Bytes requested) const {
  if (!matrix.empty()) return aligned_chunk(matrix[from][to]);
  const Bytes chunk = aligned_chunk(requested / ranks);
  if (ranks == 1) return chunk;
  const int distance = (to - from + ranks) % ranks;
  const auto even = static_cast<double>(chunk);
  const double by_distance = 2 * even * distance / (ranks - 1);  // the mean distance is (ranks - 1) / 2
  return aligned_chunk(static_cast<Bytes>((1 - spread) * even + spread * by_distance));
}

Bytes UnevenTraffic::sent_by(int rank, int ranks, Bytes requested) const {
  Bytes total = 0;
  for (int peer = 0; peer < ranks; ++peer) total += between(rank, peer, ranks, requested);
  return total;
}

Bytes UnevenTraffic::received_by(int rank, int ranks, Bytes requested) const {
  Bytes total = 0;
  for (int peer = 0; peer < ranks; ++peer) total += between(peer, rank, ranks, requested);
  return total;
}

BufferShape shape_of(Collective collective, DataType type, Bytes requested, int ranks,
                     const UnevenTraffic& traffic) {
  const CollectiveTraits& traits = traits_of(collective);
  const Bytes width = element_bytes(type);
  const Bytes chunks = traits.chunked ? static_cast<Bytes>(ranks) : 1;
  const Bytes alignment = traits.chunked ? chunk_alignment : width;
  const Bytes chunk = requested / chunks / alignment * alignment;
  const bool uneven = collective == Collective::all_to_all_v;
  const Bytes whole = uneven ? busiest_rank_bytes(traffic, ranks, requested) : chunk * chunks;
  return {.count = uneven && !traffic.matrix.empty() ? 0 : chunk / width,
          .bytes = whole,
          .send_bytes = traits.sends_all ? whole : chunk,
          .receive_bytes = traits.receives_all ? whole : chunk};
}

double bus_factor(Collective collective, int ranks) {
  const int passes = traits_of(collective).ring_passes;
  return passes == 0 ? 1.0 : passes * (ranks - 1.0) / ranks;
}

Bandwidth bus_bandwidth(Collective collective, Bytes bytes, int ranks, Seconds time) {
  return {static_cast<double>(bytes) * bus_factor(collective, ranks), time};
}

}  // namespace busgauge
