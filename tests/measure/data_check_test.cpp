// The data check against collectives that are worked out here, element by element, from every rank's input.

#include <gmock/gmock.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "core/batch_layout.hpp"
#include "core/lists.hpp"
#include "measure/backends/host_device.hpp"

namespace busgauge {
namespace {

using ByteBuffer = std::vector<Vector>;

std::byte* bytes_of(ByteBuffer& buffer) { return reinterpret_cast<std::byte*>(buffer.data()); }

ByteBuffer input_of(const Batch& batch, int rank, int ranks) {
  const BatchLayout layout = layout_of(batch, rank, ranks);
  ByteBuffer input(batch.operations * layout.slice / sizeof(Vector));
  measure::fill_on_host(input.data(), layout.inputs[0], layout.input_pattern);
  return input;
}

// Like NCCL, scales each input before it is summed; the host backend scales the sum.
ByteBuffer reduce_in_shuffled_order(const Batch& batch, int ranks) {
  const Operation& operation = batch.operation;
  std::vector<int> order(ranks);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937(ranks));
  ByteBuffer total;
  for (const int rank : order) {
    ByteBuffer part = input_of(batch, rank, ranks);
    const std::uint64_t count = part.size() * sizeof(Vector) / element_bytes(operation.type);
    measure::finish_reduction(bytes_of(part), count, operation.type, operation.reduction, ranks);
    if (total.empty()) {
      total = std::move(part);
    } else {
      measure::reduce_into(bytes_of(total), bytes_of(part), count, operation.type,
                           measure::reduction_in_transit(operation.reduction));
    }
  }
  return total;
}

TEST(DataCheck, EveryTypeAndReductionIsExactAtAnyRankCount) {
  for (const int ranks : {1, 2, 3, 257, 8192}) {
    for (const DataType type : all_values<DataType>()) {
      for (const Reduction reduction : all_values<Reduction>()) {
        if (reduction == Reduction::none) continue;
        SCOPED_TRACE(fmt::format("{} {} on {} ranks", type, reduction, ranks));
        const Batch batch{.operation = {.type = type, .reduction = reduction},
                          .bytes = ranks > 257 ? 64U : 1024U,
                          .sample = 5};
        const BatchLayout layout = layout_of(batch, 0, ranks);
        ByteBuffer total = reduce_in_shuffled_order(batch, ranks);
        EXPECT_EQ(measure::check_on_host(total.data(), layout.output, layout.expectation).elements, 0);
        bytes_of(total)[32] ^= std::byte{4};
        EXPECT_EQ(measure::check_on_host(total.data(), layout.output, layout.expectation).elements, 1);
      }
    }
  }
}

TEST(DataCheck, EveryRanksInputMatters) {
  const Batch batch{.operation = {.type = DataType::fp8e5m2}, .bytes = 64 * kib};
  const BatchLayout layout = layout_of(batch, 0, 257);
  const ByteBuffer total = reduce_in_shuffled_order(batch, 257);
  for (const int rank : {0, 100, 256}) {
    ByteBuffer twice = total;
    ByteBuffer again = input_of(batch, rank, 257);
    measure::reduce_into(bytes_of(twice), bytes_of(again), batch.bytes, DataType::fp8e5m2, Reduction::sum);
    EXPECT_GT(measure::check_on_host(twice.data(), layout.output, layout.expectation).elements, 0) << rank;
  }
}

// Plays every rank's exchanges, each receive against the send that its peer makes to it.
void play_exchanges(const std::vector<BatchLayout>& layouts, int operation, std::vector<ByteBuffer>& inputs,
                    std::vector<ByteBuffer>& outputs) {
  const auto output_of = [&](int rank) {
    return bytes_of(outputs[rank]) + layouts[rank].receive_offset(operation);
  };
  for (std::size_t step = 0; step < layouts.size(); ++step) {
    for (int rank = 0; rank < std::ssize(layouts); ++rank) {
      if (step >= layouts[rank].exchanges.size()) continue;
      const PeerChunk& in = layouts[rank].exchanges[step].receive;
      if (in.bytes == 0) continue;
      const BatchLayout& peer = layouts[in.peer];
      const auto out =
          std::ranges::find(peer.exchanges, rank, [](const PeerExchange& each) { return each.send.peer; });
      ASSERT_NE(out, peer.exchanges.end());
      ASSERT_EQ(out->send.bytes, in.bytes);
      const std::byte* const source =
          out->forwards ? output_of(in.peer) : bytes_of(inputs[in.peer]) + peer.send_offset(operation);
      std::memcpy(output_of(rank) + in.offset, source + out->send.offset, in.bytes);
    }
  }
}

TEST(DataCheck, ExchangesDeliverWhatEachRankExpects) {
  constexpr int ranks = 8;
  UnevenTraffic sparse{.matrix = std::vector(ranks, std::vector<Bytes>(ranks))};
  sparse.matrix[0][7] = sparse.matrix[3][7] = 1000;
  sparse.matrix[3][3] = sparse.matrix[7][2] = 48;
  const std::vector<std::pair<Collective, UnevenTraffic>> cases{
      {Collective::all_to_all, {}},      {Collective::sendrecv, {}},
      {Collective::gather, {}},          {Collective::scatter, {}},
      {Collective::hypercube, {}},       {Collective::bisection, {}},
      {Collective::all_to_all_v, {}},    {Collective::all_to_all_v, {.spread = 0.3}},
      {Collective::all_to_all_v, sparse}};
  for (const auto& [collective, traffic] : cases) {
    Batch batch{
        .operation = default_operation(collective), .bytes = 5000, .operations = 2, .traffic = traffic};
    batch.operation.root = 5;
    std::vector<BatchLayout> layouts;
    for (int rank = 0; rank < ranks; ++rank) layouts.push_back(layout_of(batch, rank, ranks));
    std::vector inputs(ranks, ByteBuffer(batch.operations * layouts[0].slice / sizeof(Vector)));
    std::vector outputs = inputs;
    const auto wrong_elements = [&] {
      std::uint64_t wrong = 0;
      for (int rank = 0; rank < ranks; ++rank)
        wrong += measure::check_on_host(outputs[rank].data(), layouts[rank].output, layouts[rank].expectation)
                     .elements;
      return wrong;
    };
    for (int rank = 0; rank < ranks; ++rank) {
      for (const Region& input : layouts[rank].inputs)
        measure::fill_on_host(inputs[rank].data(), input, layouts[rank].input_pattern);
    }
    play_exchanges(layouts, 0, inputs, outputs);
    EXPECT_GT(wrong_elements(), 0) << name_of(collective);
    play_exchanges(layouts, 1, inputs, outputs);
    EXPECT_EQ(wrong_elements(), 0) << name_of(collective);
  }
}

TEST(UnevenTraffic, SharesGrowWithDistance) {
  const auto shares = [](double spread) {
    return mapped(first_numbers(4), [&](int to) { return UnevenTraffic{spread}.between(1, to, 4, 960); });
  };
  EXPECT_THAT(shares(1), testing::ElementsAre(480, 0, 160, 320));
  EXPECT_THAT(shares(0), testing::Each(240));
  EXPECT_THAT(shares(0.5), testing::ElementsAre(352, 112, 192, 272));
}

TEST(SmallFloats, MatchKnownEncodingsAndRoundToEven) {
  EXPECT_EQ(lanes_of(DataType::fp16).encode(-1.5), 0xBE00);
  EXPECT_EQ(lanes_of(DataType::fp16).decode(0x0001), 0x1p-24);
  EXPECT_EQ(lanes_of(DataType::bf16).encode(257), 0x4380);
  EXPECT_EQ(lanes_of(DataType::bf16).encode(259), 0x4382);
  EXPECT_EQ(lanes_of(DataType::fp8e4m3).decode(0x7E), 448);
  EXPECT_EQ(lanes_of(DataType::fp8e5m2).decode(0x7B), 57344);
  EXPECT_EQ(lanes_of(DataType::fp32).encode(0.1), std::bit_cast<std::uint32_t>(0.1F));
}

// Plays the other ranks of an all_gather, then damages the output.
class CorruptingTransport final : public measure::HostTransport {
 public:
  using Damage = std::function<void(std::byte* output, const std::byte* before, Bytes chunk)>;
  static constexpr int ranks = 3;
  static constexpr int damaged_operation = 1;

  CorruptingTransport(const Batch& batch, Damage damage) : batch_(batch), damage_(std::move(damage)) {}

  std::map<std::string, std::string> versions() const override { return {}; }
  std::string unique_id(bool /*leader*/) override { return {}; }
  void connect(const Membership& /*membership*/) override {}
  void disconnect(CommunicatorId /*communicator*/) override {}
  void exchange(CommunicatorId /*communicator*/, const PeerExchange& /*step*/, const std::byte* /*send*/,
                std::byte* /*receive*/) override {}

  void move(const measure::HostTransfer& transfer) override {
    if (transfer.operation.collective != Collective::all_gather) return;
    const Bytes chunk = transfer.shape.send_bytes;
    const std::vector<std::byte> before(transfer.receive, transfer.receive + transfer.shape.bytes);
    for (int rank = 0; rank < ranks; ++rank) {
      ByteBuffer input = input_of(batch_, rank, ranks);
      const Bytes offset = layout_of(batch_, rank, ranks).send_offset(operation_);
      std::memcpy(transfer.receive + rank * chunk, bytes_of(input) + offset, chunk);
    }
    if (operation_++ == damaged_operation) damage_(transfer.receive, before.data(), chunk);
  }

 private:
  Batch batch_;
  Damage damage_;
  int operation_ = 0;
};

std::optional<WrongData> all_gather_with(const CorruptingTransport::Damage& damage) {
  const Batch batch{
      .operation = default_operation(Collective::all_gather), .bytes = 3 * kib, .operations = 4};
  const auto device = measure::make_host_device(std::make_unique<CorruptingTransport>(batch, damage));
  device->reserve(batch.operations * batch.bytes);
  device->connect({.members = {0, 1, 2}});
  return device->time(batch).wrong;
}

TEST(CorruptingBackend, AnHonestCollectivePasses) {
  EXPECT_FALSE(all_gather_with([](std::byte*, const std::byte*, Bytes) {}));
}

TEST(CorruptingBackend, OneFlippedBitIsPlaced) {
  const auto wrong =
      all_gather_with([](std::byte* output, const std::byte*, Bytes) { output[2053] ^= std::byte{1}; });
  ASSERT_TRUE(wrong);
  EXPECT_EQ(wrong->elements, 1);
  EXPECT_EQ(wrong->offset, 2052);
  EXPECT_EQ(wrong->expected ^ wrong->actual, 0x100);
}

TEST(CorruptingBackend, SwappedChunksAreCaught) {
  const auto wrong = all_gather_with([](std::byte* output, const std::byte*, Bytes chunk) {
    std::swap_ranges(output + chunk, output + 2 * chunk, output + 2 * chunk);
  });
  ASSERT_TRUE(wrong);
  EXPECT_EQ(wrong->elements, 2 * kib / 4);
  EXPECT_EQ(wrong->offset, kib);
}

TEST(CorruptingBackend, ACollectiveThatDidNothingIsCaught) {
  const auto wrong = all_gather_with([](std::byte* output, const std::byte* before, Bytes chunk) {
    std::memcpy(output, before, 3 * chunk);
  });
  ASSERT_TRUE(wrong);
  EXPECT_EQ(wrong->elements, 3 * kib / 4);
  EXPECT_EQ(wrong->actual, 0xFFFFFFFF);
}

}  // namespace
}  // namespace busgauge
