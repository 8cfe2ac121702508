// The constants belong to kinds of kernel, never to a model. Those without a source were fitted to the steps
// in tests/data/training.

#include "model/training/kernel_model.hpp"

#include <algorithm>
#include <cmath>

namespace busgauge::model {
namespace {

constexpr double streaming_share = 0.88;  // of the datasheet's memory bandwidth
constexpr double tile_setup_depth = 128;  // filling and draining a tile, as a depth of GEMM

constexpr double fp32_tile_waste = 32;  // added to the narrow side of an adapter's GEMM

// In one cycle of one multiprocessor.
constexpr double general_elements_a_cycle = 1.8;
constexpr double fp32_flops_a_cycle = 200;
constexpr double unaligned_flops_per_cycle = 450;  // a side that is no multiple of 8 rules out fast kernels
constexpr double flash2_flops_a_cycle = 1200;      // it has none of Hopper's instructions
constexpr double softmax_flops_a_cycle = 4620;  // of attention's GEMMs, for which the softmax takes one cycle
constexpr double streamed_bytes_a_cycle = 18;
constexpr double optimizer_bytes_a_cycle = 10.3;

constexpr Seconds gap_between_kernels = from_us(3);
// With its share of Python, dispatch and autograd. Measured on a virtual Xeon; it depends on the host.
constexpr Seconds launch_from_python = from_us(30);

// Multiprocessors times boost clock, for the generation's largest chip.
double sm_cycles_of(const GpuSpec& gpu) {
  switch (gpu.architecture) {
    case Architecture::volta:
    case Architecture::turing:
      return 80 * 1.5e9;
    case Architecture::ampere:
      return 108 * 1.41e9;
    case Architecture::hopper:
      return 132 * 1.9e9;
    case Architecture::ada:
      return 128 * 2.5e9;
    case Architecture::blackwell:
      break;
  }
  return gpu.module ? 148 * 1.85e9 : 170 * 2.4e9;
}

// Of the datasheet's rate, in a long run. Power sets it, except on GeForce cards, whose rate is capped far
// below their power limit and whose clocks pass the datasheet's. The shares of Ampere and of Hopper's modules
// are nine tenths of the best in stas00/ml-engineering, and the others are fitted to published steps.
double sustained_gemm_share(const GpuSpec& gpu) {
  const bool blackwell = gpu.architecture == Architecture::blackwell;
  if (!gpu.p2p && !gpu.integrated) return blackwell ? 1.08 : 0.97;
  if (gpu.architecture <= Architecture::ampere) return gpu.module ? 0.78 : 0.73;
  if (blackwell) return gpu.module ? 0.56 : 0.82;
  return gpu.module ? 0.72 : 0.63;
}

}  // namespace

KernelModel::KernelModel(const GpuSpec& gpu)
    : memory_(std::min(gpu.memory_bandwidth * streaming_share,
                       Bandwidth(streamed_bytes_a_cycle * sm_cycles_of(gpu), Seconds(1)))),
      gemm_flops_(gpu.bf16_tflops * 1e12 * sustained_gemm_share(gpu)),
      narrower_type_gain_(gpu.module ? 1.85 : 2),
      sm_cycles_(sm_cycles_of(gpu)) {}

KernelTime KernelModel::kernel(Seconds arithmetic, double bytes) const {
  return {std::max(arithmetic, memory_.time_for(bytes)) + gap_between_kernels, launch_from_python};
}

KernelTime KernelModel::gemm(double rows, double columns, double depth, double batch) const {
  return gemm(GemmType::bf16, rows, columns, depth, batch);
}

KernelTime KernelModel::gemm(GemmType type, double rows, double columns, double depth, double batch) const {
  const int halvings = static_cast<int>(type);
  const bool aligned = std::fmod(columns, 8) == 0 && std::fmod(depth, 8) == 0;
  const double rate = aligned ? gemm_flops_ * std::pow(narrower_type_gain_, halvings)
                              : std::min(gemm_flops_, unaligned_flops_per_cycle * sm_cycles_);
  const double inputs = std::ldexp(rows * depth + depth * columns, -halvings);
  return kernel(Seconds(2 * batch * rows * columns * (depth + tile_setup_depth) / rate),
                2 * batch * (inputs + rows * columns));
}

KernelTime KernelModel::fp32_gemm(double rows, double columns, double depth) const {
  const double padding = 1 + fp32_tile_waste / std::min({rows, columns, depth});
  return kernel(Seconds(2 * rows * columns * depth * padding / (fp32_flops_a_cycle * sm_cycles_)),
                4 * (rows * depth + depth * columns + rows * columns));
}

KernelTime KernelModel::attention(double flops, AttentionKernel version) const {
  // The softmax between the two GEMMs runs on the other cores, so it weighs most beside fast tensor cores.
  double rate = 1 / (1 / gemm_flops_ + 1 / (softmax_flops_a_cycle * sm_cycles_));
  if (version == AttentionKernel::flash2 || version == AttentionKernel::flash1)
    rate = std::min(rate, flash2_flops_a_cycle * sm_cycles_);
  if (version == AttentionKernel::flash1) rate /= 2;  // as the FlashAttention-2 paper measures
  return kernel(Seconds(flops / rate), 0);
}

KernelTime KernelModel::vectorised(double elements, std::initializer_list<double> bytes) const {
  KernelTime total;
  for (const double each : bytes) total += kernel({}, elements * each);
  return total;
}

KernelTime KernelModel::general(double elements, std::initializer_list<double> bytes) const {
  KernelTime total;
  for (const double each : bytes) {
    total += kernel(Seconds(elements / (general_elements_a_cycle * sm_cycles_)), elements * each);
  }
  return total;
}

Seconds KernelModel::optimizer(double state_bytes) const {
  constexpr double traffic_share = 1.75;    // all is read, and all but the gradient written
  constexpr double bandwidth_share = 0.60;  // of the datasheet's, with seven streams at once
  const double bytes = traffic_share * state_bytes;
  return kernel(Seconds(bytes / (optimizer_bytes_a_cycle * sm_cycles_)),
                bytes * streaming_share / bandwidth_share)
      .gpu;
}

}  // namespace busgauge::model
