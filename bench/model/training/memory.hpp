#pragma once

#include "model/training/workload.hpp"

namespace busgauge {

// Bytes on one GPU.
struct MemoryUse {
  double states = 0;       // weights, gradients and optimizer state
  double updated = 0;      // the part of them that its optimizer step touches
  double activations = 0;  // kept when forward ends
  double peak = 0;         // of all tensors
};

MemoryUse memory_use(const Job& job, const Workload& workload);

// With room for the CUDA context, NCCL's buffers and what the allocator cannot reuse.
double needed_memory(const MemoryUse& use);

}  // namespace busgauge
