// The fill and check kernels beside the device's own copy, and the link probe beside a plain pinned copy.

#include <benchmark/benchmark.h>

#include "core/statistics.hpp"
#include "gpu/checker.hpp"
#include "gpu/link_copy.hpp"
#include "kernels/pattern_kernels.hpp"

namespace busgauge {
namespace {

constexpr Bytes kernel_bytes = gib;  // far beyond any L2 cache
constexpr Bytes pinned_bytes = 256 * mib;

bool skipped_without_gpu(benchmark::State& state) {
  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) state.SkipWithError("no GPU");
  return gpus == 0;
}

template <class Enqueue>
void time_on_device(benchmark::State& state, Bytes traffic, Enqueue enqueue) {
  const gpu::Event start = gpu::make_event();
  const gpu::Event end = gpu::make_event();
  for ([[maybe_unused]] auto iteration : state) {
    enqueue();  // keeps the device busy while the timed launch is queued
    gpu::record(start, nullptr);
    enqueue();
    gpu::record(end, nullptr);
    gpu::check_cuda(cudaDeviceSynchronize(), "benchmarking");
    state.SetIterationTime(gpu::time_between(start, end).count());
  }
  state.counters["GB/s"] = {static_cast<double>(traffic) / 1e9,
                            benchmark::Counter::kIsIterationInvariantRate};
}

BatchLayout benchmark_layout(const benchmark::State& state, Collective collective, DataType type) {
  Operation operation = default_operation(collective);
  operation.type = type;
  return layout_of({.operation = operation, .bytes = kernel_bytes}, 1, static_cast<int>(state.range(0)));
}

// Counts the bytes read and the bytes written.
void device_copy(benchmark::State& state) {
  if (skipped_without_gpu(state)) return;
  const gpu::DeviceMemory source = gpu::allocate_on_device(kernel_bytes);
  const gpu::DeviceMemory target = gpu::allocate_on_device(kernel_bytes);
  time_on_device(state, 2 * kernel_bytes,
                 [&] { cudaMemcpyAsync(target.get(), source.get(), kernel_bytes, cudaMemcpyDefault); });
}

void fill_kernel(benchmark::State& state, Collective collective, DataType type) {
  if (skipped_without_gpu(state)) return;
  const BatchLayout layout = benchmark_layout(state, collective, type);
  const gpu::DeviceMemory buffer = gpu::allocate_on_device(kernel_bytes);
  time_on_device(state, layout.shape.send_bytes,
                 [&] { launch_fill(buffer.get(), layout.inputs[0], layout.input_pattern, nullptr); });
}

void check_kernel(benchmark::State& state, Collective collective, DataType type) {
  if (skipped_without_gpu(state)) return;
  const BatchLayout layout = benchmark_layout(state, collective, type);
  const gpu::DeviceMemory buffer = gpu::allocate_on_device(kernel_bytes);
  const gpu::DeviceMemory mismatches = gpu::allocate_on_device(sizeof(Mismatches));
  launch_fill(buffer.get(), layout.output, layout.expectation.pattern, nullptr);
  time_on_device(state, layout.shape.receive_bytes, [&] {
    launch_check(buffer.get(), layout.output, layout.expectation,
                 reinterpret_cast<Mismatches*>(mismatches.get()), nullptr);
  });
}

void plain_pinned_copy(benchmark::State& state, CopyDirection direction) {
  if (skipped_without_gpu(state)) return;
  const gpu::PinnedMemory host = gpu::allocate_pinned(pinned_bytes);
  const gpu::DeviceMemory device = gpu::allocate_on_device(pinned_bytes);
  const bool inward = direction == CopyDirection::host_to_gpu;
  time_on_device(state, pinned_bytes, [&] {
    cudaMemcpyAsync(inward ? device.get() : host.get(), inward ? host.get() : device.get(), pinned_bytes,
                    cudaMemcpyDefault);
  });
}

void link_probe(benchmark::State& state, CopyDirection direction) {
  if (skipped_without_gpu(state)) return;
  const CopyRequest request{.direction = direction, .bytes = 64 * mib, .samples = 7};
  gpu::LinkCopier copier;
  for ([[maybe_unused]] auto iteration : state) {
    state.SetIterationTime(summarize(copier.copy(request, [] {}).times).median.count());
  }
  state.counters["GB/s"] = {static_cast<double>(request.bytes) / 1e9,
                            benchmark::Counter::kIsIterationInvariantRate};
}

void few_and_many_ranks(benchmark::internal::Benchmark* entry) {
  entry->ArgName("ranks")->Arg(2)->Arg(8192)->UseManualTime()->Iterations(50);
}

BENCHMARK(device_copy)->UseManualTime()->Iterations(50);
BENCHMARK_CAPTURE(fill_kernel, fp32, Collective::all_reduce, DataType::fp32)->Apply(few_and_many_ranks);
BENCHMARK_CAPTURE(fill_kernel, bf16, Collective::all_reduce, DataType::bf16)->Apply(few_and_many_ranks);
BENCHMARK_CAPTURE(check_kernel, fp32, Collective::all_reduce, DataType::fp32)->Apply(few_and_many_ranks);
BENCHMARK_CAPTURE(check_kernel, bf16, Collective::all_reduce, DataType::bf16)->Apply(few_and_many_ranks);
BENCHMARK_CAPTURE(check_kernel, all_to_all, Collective::all_to_all, DataType::bf16)
    ->Apply(few_and_many_ranks);
BENCHMARK_CAPTURE(plain_pinned_copy, host_to_gpu, CopyDirection::host_to_gpu)
    ->UseManualTime()
    ->Iterations(20);
BENCHMARK_CAPTURE(plain_pinned_copy, gpu_to_host, CopyDirection::gpu_to_host)
    ->UseManualTime()
    ->Iterations(20);
BENCHMARK_CAPTURE(link_probe, host_to_gpu, CopyDirection::host_to_gpu)->UseManualTime()->Iterations(5);
BENCHMARK_CAPTURE(link_probe, gpu_to_host, CopyDirection::gpu_to_host)->UseManualTime()->Iterations(5);

}  // namespace
}  // namespace busgauge
