#include <gmock/gmock.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "gpu/checker.hpp"
#include "gpu/link_copy.hpp"
#include "gpu/stream_hold.hpp"
#include "kernels/pattern_kernels.hpp"
#include "measure/backends/host_device.hpp"
#include "support/gpu.hpp"

namespace busgauge {
namespace {

class Kernels : public testing::Test {
 protected:
  void SetUp() override {
    if (!test::has_gpu()) GTEST_SKIP() << "no GPU";
  }

  // The buffer is no larger than the batch, so that compute-sanitizer sees any access beyond it.
  static std::optional<WrongData> check_on_gpu(const std::vector<Vector>& output, const BatchLayout& layout) {
    const Bytes bytes = output.size() * sizeof(Vector);
    const gpu::DeviceMemory buffer = gpu::allocate_on_device(bytes);
    gpu::check_cuda(cudaMemcpy(buffer.get(), output.data(), bytes, cudaMemcpyDefault), "uploading");
    gpu::Checker checker;
    checker.enqueue(buffer.get(), layout, nullptr);
    gpu::check_cuda(cudaDeviceSynchronize(), "checking");
    return checker.verdict(buffer.get(), layout);
  }

  static std::vector<Vector> right_output(const Batch& batch, const BatchLayout& layout, int ranks) {
    std::vector<Vector> output(batch.operations * layout.slice / sizeof(Vector));
    measure::fill_on_host(output.data(), layout.output, layout.expectation.pattern);
    if (batch.operation.reduction == Reduction::avg) {
      measure::finish_reduction(reinterpret_cast<std::byte*>(output.data()),
                                output.size() * sizeof(Vector) / element_bytes(batch.operation.type),
                                batch.operation.type, Reduction::avg, ranks);
    }
    return output;
  }
};

TEST_F(Kernels, FillWritesWhatTheHostDoes) {
  for (const Collective collective : all_values<Collective>()) {
    const Batch batch{
        .operation = default_operation(collective), .bytes = 100'004, .operations = 3, .sample = 7};
    const BatchLayout layout = layout_of(batch, 2, 5);
    std::vector<Vector> wanted(batch.operations * layout.slice / sizeof(Vector));
    measure::fill_on_host(wanted.data(), layout.inputs[0], layout.input_pattern);

    const Bytes bytes = wanted.size() * sizeof(Vector);
    const gpu::DeviceMemory buffer = gpu::allocate_on_device(bytes);
    gpu::check_cuda(cudaMemset(buffer.get(), 0, bytes), "clearing");
    gpu::check_cuda(launch_fill(buffer.get(), layout.inputs[0], layout.input_pattern, nullptr), "filling");
    std::vector<Vector> filled(wanted.size());
    gpu::check_cuda(cudaMemcpy(filled.data(), buffer.get(), bytes, cudaMemcpyDefault), "downloading");
    EXPECT_EQ(std::memcmp(filled.data(), wanted.data(), bytes), 0) << name_of(collective);
  }
}

TEST_F(Kernels, CheckPassesRightDataAndPlacesOneFlippedBit) {
  for (const DataType type : all_values<DataType>()) {
    for (const Reduction reduction : {Reduction::sum, Reduction::avg}) {
      const Batch batch{
          .operation = {.type = type, .reduction = reduction}, .bytes = 70'008, .operations = 2};
      const BatchLayout layout = layout_of(batch, 1, 3);
      std::vector<Vector> output = right_output(batch, layout, 3);
      EXPECT_FALSE(check_on_gpu(output, layout)) << name_of(type);

      const Bytes last = layout.shape.bytes - element_bytes(type);
      reinterpret_cast<std::uint8_t*>(output.data())[layout.slice + last] ^= 8;
      const auto wrong = check_on_gpu(output, layout);
      ASSERT_TRUE(wrong) << name_of(type);
      EXPECT_EQ(wrong->elements, 1);
      EXPECT_EQ(wrong->offset, last);
      EXPECT_EQ(wrong->expected ^ wrong->actual, 8);
    }
  }
}

TEST_F(Kernels, CheckCoversMorePiecesThanAGridHasRows) {
  const Batch batch{
      .operation = default_operation(Collective::all_to_all), .bytes = 8192 * 16, .operations = 9};
  const BatchLayout layout = layout_of(batch, 4000, 8192);
  std::vector<Vector> output = right_output(batch, layout, 8192);
  EXPECT_FALSE(check_on_gpu(output, layout));
  output.back() = poison.at(0);
  EXPECT_EQ(check_on_gpu(output, layout).value_or(WrongData{}).elements, 4);
}

TEST_F(Kernels, LinkProbesCopyIntactInEveryDirection) {
  std::array<char, 32> own{};
  gpu::check_cuda(cudaDeviceGetPCIBusId(own.data(), own.size(), 0), "naming the GPU");
  gpu::LinkCopier copier;
  for (const CopyDirection direction : all_values<CopyDirection>()) {
    for (const CopyEngine engine : all_values<CopyEngine>()) {
      const CopyResult result = copier.copy({direction, engine, own.data(), mib, 2}, [] {});
      EXPECT_THAT(result.times, testing::ElementsAre(testing::Gt(Seconds(0)), testing::Gt(Seconds(0))));
      EXPECT_FALSE(result.wrong);
    }
  }
  EXPECT_THAT(copier.copy({CopyDirection::gpu_to_gpu, CopyEngine::kernel, "ffff:ff:1f.0", mib}, [] {}).times,
              testing::IsEmpty());
}

TEST(StreamHold, KeepsWorkBackUntilItEndsOrItsLimitPasses) {
  if (!test::has_gpu()) GTEST_SKIP() << "no GPU";
  const gpu::Stream stream = gpu::make_stream();
  const gpu::PinnedMemory flag = gpu::allocate_pinned(sizeof(Vector));
  const gpu::Event start = gpu::make_event();
  const gpu::Event end = gpu::make_event();
  const auto time_held = [&](bool released) {
    gpu::record(start, stream.get());
    std::optional<gpu::StreamHold> hold(std::in_place, flag, stream.get());
    gpu::record(end, stream.get());
    if (released) hold.reset();
    EXPECT_EQ(cudaStreamSynchronize(stream.get()), cudaSuccess);
    return gpu::time_between(start, end);
  };
  EXPECT_GT(time_held(false), Seconds(0.019));
  EXPECT_LT(std::min({time_held(true), time_held(true), time_held(true)}), Seconds(0.015));
}

}  // namespace
}  // namespace busgauge
