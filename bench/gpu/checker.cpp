#include "gpu/checker.hpp"

#include <bit>

#include "kernels/pattern_kernels.hpp"

namespace busgauge::gpu {

void Checker::enqueue(const Vector* buffer, const BatchLayout& layout, cudaStream_t stream) {
  const auto copy = [&](Vector* target, const Vector* source) {
    check_cuda(cudaMemcpyAsync(target, source, sizeof(Mismatches), cudaMemcpyDefault, stream),
               "checking data");
  };
  *on_host_ = std::bit_cast<Vector>(Mismatches{});
  copy(on_device_.get(), on_host_.get());
  check_cuda(launch_check(buffer, layout.output, layout.expectation,
                          reinterpret_cast<Mismatches*>(on_device_.get()), stream),
             "checking data");
  copy(on_host_.get(), on_device_.get());
}

std::optional<WrongData> Checker::verdict(const Vector* buffer, const BatchLayout& layout) const {
  const auto mismatches = std::bit_cast<Mismatches>(*on_host_);
  if (mismatches.elements == 0) return std::nullopt;
  Vector actual{};
  check_cuda(cudaMemcpy(&actual, buffer + mismatches.first_vector, sizeof actual, cudaMemcpyDefault),
             "reading wrong data");
  return layout.describe(mismatches, actual);
}

void enqueue_inputs(Vector* send, Vector* receive, const BatchLayout& layout, cudaStream_t stream) {
  check_cuda(launch_fill(receive, layout.output, poison, stream), "poisoning an output");
  for (const Region& input : layout.inputs)
    check_cuda(launch_fill(send, input, layout.input_pattern, stream), "filling an input");
}

}  // namespace busgauge::gpu
