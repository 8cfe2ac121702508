#include "core/batch_layout.hpp"

#include <utility>

namespace busgauge {
namespace {

// One element's forms, before they are repeated across a word.
struct Recipe {
  Form first;
  Form second;
  Form other;
  Form result;
};

// Values v below an eighth of the range, so that doubling twice overflows no signed type.
Recipe integer_recipe(Lanes lanes, Reduction reduction) {
  const std::uint64_t v = lanes.mask() >> 3;
  const Form plain{v};
  const Form raised{v, v + 1};
  switch (reduction) {
    case Reduction::sum:
      return {{v, 1}, plain, {}, {v, 1, 1}};
    case Reduction::mulsum:
      return {{v, 1}, plain, {}, {v, 2, 2}};
    case Reduction::prod:
      return {plain, {0, 2}, {0, 1}, {v, 0, 1}};
    case Reduction::max:
      return {raised, plain, plain, raised};
    case Reduction::min:
      return {plain, raised, raised, plain};
    default:
      return {{v, 0, 2}, {}, {}, {v, 0, 2}};
  }
}

// Values v from 2 to 32 with random sign and mantissa. Adding `twice` to the bits doubles a value, and
// v + (v + 2 ulp) is exactly 2 (v + 1 ulp) because the mantissa's second bit is clear.
Recipe float_recipe(Lanes lanes, Reduction reduction) {
  const std::uint64_t twice = std::uint64_t{1} << lanes.mantissa_bits;
  const std::uint64_t two = lanes.encode(2);
  const std::uint64_t positive = (4 * twice - 1) & ~std::uint64_t{2};
  const std::uint64_t v = positive | lanes.sign();
  const Form plain{positive, two};
  const Form raised{positive, two + twice};
  switch (reduction) {
    case Reduction::sum:
      return {{v, two + 2}, {v, two}, {}, {v, two + twice + 1}};
    case Reduction::mulsum:
      return {{v, two + 2}, {v, two}, {}, {v, two + 2 * twice + 1}};
    case Reduction::prod:
      return {{v, two}, {0, two}, {0, two - twice}, {v, two + twice}};
    case Reduction::max:
      return {raised, plain, plain, raised};
    case Reduction::min:
      return {plain, raised, raised, plain};
    // An average has one contributor: a second would add a rounding and could leave the tolerance.
    default:
      return {plain, {}, {}, plain};
  }
}

// A single rank gets its own input back, scaled if the reduction scales.
Form result_of_one_rank(Form input, Lanes lanes, Reduction reduction) {
  static_assert(mulsum_factor == 2);
  if (reduction != Reduction::mulsum) return input;
  if (!lanes.is_float()) return {input.mask, 2 * input.base, input.shift + 1};
  return {input.mask, input.base + (std::uint64_t{1} << lanes.mantissa_bits)};
}

Recipe recipe_for(const Operation& operation, int ranks) {
  if (!traits_of(operation.collective).reduces) {
    const Form random{~std::uint64_t{1}};  // one clear bit tells even a single byte from poison
    return {random, random, random, random};
  }
  const Lanes lanes = lanes_of(operation.type);
  Recipe recipe = (lanes.is_float() ? float_recipe : integer_recipe)(lanes, operation.reduction);
  if (ranks == 1) recipe.result = result_of_one_rank(recipe.first, lanes, operation.reduction);
  for (Form* form : {&recipe.first, &recipe.second, &recipe.other, &recipe.result}) {
    *form = {lanes.repeated(form->mask), lanes.repeated(form->base), form->shift};
  }
  return recipe;
}

// How many places round the group sendrecv and bisection move a buffer.
int shift_of(Collective collective, int ranks) { return collective == Collective::bisection ? ranks / 2 : 1; }

// Chunks lie in the order of their peers. Each rank's output is numbered as one run, and the inputs follow.
void number_uneven_regions(BatchLayout& layout, const Batch& batch, int rank, int ranks) {
  const auto vectors = [&](int from, int to) {
    return batch.traffic.between(from, to, ranks, batch.bytes) / sizeof(Vector);
  };
  const std::uint64_t whole = layout.output.stride;
  layout.output.piece_bytes = batch.traffic.received_by(rank, ranks, batch.bytes);
  layout.output.first_index = rank * whole;
  layout.output.index_stride = ranks * whole;
  layout.inputs.assign(ranks, layout.output);
  std::uint64_t offset = 0;
  for (int peer = 0; peer < ranks; ++peer) {
    Region& input = layout.inputs[peer];
    input.offset = std::exchange(offset, offset + vectors(rank, peer));
    input.piece_bytes = vectors(rank, peer) * sizeof(Vector);
    input.first_index = peer * whole;
    for (int earlier = 0; earlier < rank; ++earlier) input.first_index += vectors(earlier, peer);
    if (input.piece_bytes == 0) input.pieces = 0;
  }
  if (layout.output.piece_bytes == 0) layout.output.pieces = 0;
}

// Numbers the vectors so that data keeps its index on the way from an input to an output.
void number_regions(BatchLayout& layout, const Batch& batch, int rank, int ranks) {
  const Operation& operation = batch.operation;
  Region& input = layout.inputs.front();
  Region& output = layout.output;
  const std::uint64_t whole = input.stride;
  const std::uint64_t chunk = whole / ranks;
  switch (operation.collective) {
    case Collective::all_gather:
    case Collective::gather:
    case Collective::hypercube:
      input.first_index = rank * chunk;
      input.offset = operation.in_place ? rank * chunk : 0;
      break;
    case Collective::reduce_scatter:
    case Collective::scatter:
      output.first_index = rank * chunk;
      output.offset = operation.in_place ? rank * chunk : 0;
      break;
    case Collective::sendrecv:
    case Collective::bisection:
      input.first_index = rank * whole;
      output.first_index = (rank + ranks - shift_of(operation.collective, ranks)) % ranks * whole;
      input.index_stride = output.index_stride = ranks * whole;
      break;
    case Collective::all_to_all:
      input.first_index = rank * whole;
      input.index_stride = ranks * whole;
      output = {.pieces = output.pieces * ranks,
                .piece_bytes = chunk * sizeof(Vector),
                .stride = chunk,
                .first_index = rank * chunk,
                .index_stride = whole};
      break;
    case Collective::all_to_all_v:
      number_uneven_regions(layout, batch, rank, ranks);
      break;
    default:
      break;
  }
}

// In step d every rank sends to the one d places on. `bytes_between(from, to)` may be 0.
template <class BytesBetween>
std::vector<PeerExchange> exchanges_by_distance(int rank, int ranks, BytesBetween bytes_between) {
  std::vector<PeerExchange> steps(ranks);
  Bytes sent = 0;
  Bytes received = 0;
  for (int peer = 0; peer < ranks; ++peer) {
    if (const Bytes bytes = bytes_between(rank, peer); bytes > 0)
      steps[(peer - rank + ranks) % ranks].send = {peer, std::exchange(sent, sent + bytes), bytes};
    if (const Bytes bytes = bytes_between(peer, rank); bytes > 0)
      steps[(rank - peer + ranks) % ranks].receive = {peer, std::exchange(received, received + bytes), bytes};
  }
  std::erase_if(steps, [](const PeerExchange& step) { return step.send.bytes + step.receive.bytes == 0; });
  return steps;
}

// A rank places its own chunk, and then swaps all that it has with a partner that is twice as far each time.
std::vector<PeerExchange> hypercube_exchanges(int rank, int ranks, Bytes chunk) {
  std::vector<PeerExchange> steps{{{rank, 0, chunk}, {rank, rank * chunk, chunk}}};
  for (int held = 1; held < ranks; held *= 2) {
    const int partner = rank ^ held;
    const auto chunks_of = [&](int holder) {
      return PeerChunk{partner, holder / held * held * chunk, held * chunk};
    };
    steps.push_back({chunks_of(rank), chunks_of(partner), true});
  }
  return steps;
}

std::vector<PeerExchange> exchanges_of(const Batch& batch, Bytes whole, int rank, int ranks) {
  const Operation& operation = batch.operation;
  const Bytes chunk = whole / ranks;
  const auto by_distance = [&](auto bytes_between) {
    return exchanges_by_distance(rank, ranks, bytes_between);
  };
  switch (operation.collective) {
    case Collective::all_to_all:
      return by_distance([&](int, int) { return chunk; });
    case Collective::all_to_all_v:
      return by_distance(
          [&](int from, int to) { return batch.traffic.between(from, to, ranks, batch.bytes); });
    case Collective::gather:
      return by_distance([&](int, int to) { return to == operation.root ? chunk : 0; });
    case Collective::scatter:
      return by_distance([&](int from, int) { return from == operation.root ? chunk : 0; });
    case Collective::sendrecv:
    case Collective::bisection:
      return by_distance([&](int from, int to) {
        return to == (from + shift_of(operation.collective, ranks)) % ranks ? whole : 0;
      });
    case Collective::hypercube:
      return hypercube_exchanges(rank, ranks, chunk);
    default:
      return {};
  }
}

}  // namespace

Lanes lanes_of(DataType type) {
  static constexpr std::array<int, enum_names<DataType>.size()> mantissa{0,  0,  0,  0, 0, 0,
                                                                         10, 23, 52, 7, 3, 2};
  return {static_cast<int>(element_bytes(type)) * 8, mantissa[static_cast<std::size_t>(type)]};
}

Bytes slice_bytes(Bytes operation_bytes) {
  return divide_up(operation_bytes, sizeof(Vector)) * sizeof(Vector);
}

BatchLayout layout_of(const Batch& batch, int rank, int ranks) {
  const Operation& operation = batch.operation;
  BatchLayout layout{.shape =
                         shape_of(operation.collective, operation.type, batch.bytes, ranks, batch.traffic)};
  layout.slice = slice_bytes(layout.shape.bytes);
  const auto slices = [&](Bytes bytes) {
    const std::uint64_t stride = layout.slice / sizeof(Vector);
    return Region{.pieces = static_cast<std::uint64_t>(batch.operations),
                  .piece_bytes = bytes,
                  .stride = stride,
                  .index_stride = stride};
  };
  layout.inputs = {slices(layout.shape.send_bytes)};
  layout.output = slices(layout.shape.receive_bytes);
  number_regions(layout, batch, rank, ranks);
  layout.exchanges = exchanges_of(batch, layout.shape.bytes, rank, ranks);

  const Recipe recipe = recipe_for(operation, ranks);
  // The seed is added to the index, so neighbouring samples must lie far apart.
  const std::uint64_t seed = batch.sample * 0xD1342543DE82EF95;
  layout.input_pattern = {seed,
                          recipe.first,
                          recipe.second,
                          recipe.other,
                          static_cast<std::uint32_t>(ranks),
                          static_cast<std::uint32_t>(rank)};
  const bool averages = traits_of(operation.collective).reduces && operation.reduction == Reduction::avg;
  layout.expectation = {.pattern = {.seed = seed, .first = recipe.result},
                        .lanes = lanes_of(operation.type),
                        .averaged_over = averages ? ranks : 0};
  if (rank != operation.root) {
    const Collective collective = operation.collective;
    if (collective == Collective::broadcast || collective == Collective::scatter)
      layout.input_pattern = poison;
    if (collective == Collective::reduce || collective == Collective::gather) layout.output.pieces = 0;
  }
  return layout;
}

WrongData BatchLayout::describe(const Mismatches& mismatches, const Vector& actual) const {
  const std::uint64_t position = mismatches.first_vector - output.offset;
  const Vector value =
      expectation.pattern.at(output.index_of(position / output.stride) + position % output.stride);
  const int element_size = expectation.lanes.bits / 8;
  int lane = 0;
  while ((lane + 1) * element_size < static_cast<int>(sizeof(Vector)) &&
         !expectation.is_wrong(value, actual, lane)) {
    ++lane;
  }
  return {.elements = mismatches.elements,
          .offset = position * sizeof(Vector) % slice + static_cast<Bytes>(lane) * element_size,
          .expected = expectation.element(value, lane),
          .actual = expectation.element_of(actual, lane)};
}

}  // namespace busgauge
