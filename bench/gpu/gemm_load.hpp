#pragma once

#include <cublasLt.h>

#include <filesystem>
#include <memory>

#include "core/handles.hpp"
#include "gpu/cuda.hpp"

namespace busgauge::gpu {

// bf16 matrix GEMMs, which stand in for a layer's compute. cuBLASLt is large, so it is loaded only here.
class GemmLoad {
 public:
  // cuBLASLt is looked for beside an NCCL that pip installed, and then by the dynamic linker.
  GemmLoad(cudaStream_t stream, const std::filesystem::path& nccl_library);

  // Measures a GEMM's sustained time. Needed before enqueue().
  void calibrate(cudaStream_t stream);

  // Whole GEMMs only: what is rounded off is carried into the next call.
  void enqueue(Seconds duration, cudaStream_t stream);

 private:
  void enqueue_gemms(long count, cudaStream_t stream);

  SharedLibrary library_;
  decltype(&cublasLtMatmul) multiply_;
  std::shared_ptr<cublasLtContext> handle_;
  std::shared_ptr<cublasLtMatmulDescOpaque_t> gemm_;
  std::shared_ptr<cublasLtMatrixLayoutOpaque_t> square_;
  DeviceMemory memory_;
  Seconds gemm_time_{};
  Seconds carried_{};
};

}  // namespace busgauge::gpu
