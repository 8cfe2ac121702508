#include "gpu/gemm_load.hpp"

#include <cmath>
#include <vector>

#include "core/batch_layout.hpp"
#include "kernels/pattern_kernels.hpp"

namespace busgauge::gpu {
namespace {

// Fills every multiprocessor, and takes a fraction of a millisecond to a few.
constexpr std::uint64_t matrix_side = 4096;
constexpr Bytes matrix_bytes = matrix_side * matrix_side * 2;
constexpr std::uint64_t matrix_vectors = matrix_bytes / sizeof(Vector);

// Clocks fall under sustained load, and replay's load is sustained.
constexpr Seconds calibration_time{0.2};

void check_cublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw RunError("cuBLASLt failed with status {}", static_cast<int>(status));
}

// Each version brings its own CUDA runtime, so it need not be this program's.
SharedLibrary load_cublas(const std::filesystem::path& nccl_library) {
  const std::filesystem::path packages = nccl_library.parent_path() / "../..";  // site-packages/nvidia
  const std::vector<std::filesystem::path> names{
      packages / "cublas/lib/libcublasLt.so.12", packages / "cu13/lib/libcublasLt.so.13",
      fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR), "libcublasLt.so.12", "libcublasLt.so.13"};
  for (const std::filesystem::path& name : names) {
    if (const auto library = SharedLibrary::if_present(name)) return *library;
  }
  throw InputError(
      "matrix products need libcublasLt.so.12 or .13, and neither was found. Add its folder to "
      "LD_LIBRARY_PATH");
}

}  // namespace

#define BUSGAUGE_CUBLAS(symbol) library_.require<decltype(symbol)>(#symbol)

GemmLoad::GemmLoad(cudaStream_t stream, const std::filesystem::path& nccl_library)
    : library_(load_cublas(nccl_library)),
      multiply_(BUSGAUGE_CUBLAS(cublasLtMatmul)),
      memory_(allocate_on_device(4 * matrix_bytes)) {  // two inputs, the output and a workspace
  cublasLtHandle_t handle = nullptr;
  check_cublas(BUSGAUGE_CUBLAS(cublasLtCreate)(&handle));
  handle_.reset(handle, BUSGAUGE_CUBLAS(cublasLtDestroy));
  // The library allocates these, since their sizes depend on its version.
  cublasLtMatmulDesc_t gemm = nullptr;
  check_cublas(BUSGAUGE_CUBLAS(cublasLtMatmulDescCreate)(&gemm, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  gemm_.reset(gemm, BUSGAUGE_CUBLAS(cublasLtMatmulDescDestroy));
  cublasLtMatrixLayout_t square = nullptr;
  check_cublas(BUSGAUGE_CUBLAS(cublasLtMatrixLayoutCreate)(&square, CUDA_R_16BF, matrix_side, matrix_side,
                                                           matrix_side));
  square_.reset(square, BUSGAUGE_CUBLAS(cublasLtMatrixLayoutDestroy));

  // Random inputs: zeros draw less power and run faster than training does.
  const BatchLayout inputs =
      layout_of({.operation = {.type = DataType::bf16}, .bytes = 2 * matrix_bytes}, 0, 1);
  check_cuda(launch_fill(memory_.get(), inputs.inputs[0], inputs.input_pattern, stream), "filling matrices");
  enqueue_gemms(1, stream);  // loads the kernel
}

#undef BUSGAUGE_CUBLAS

void GemmLoad::calibrate(cudaStream_t stream) {
  const Event start = make_event();
  const Event end = make_event();
  for (int pass = 0; pass < 3; ++pass) {
    const long count = pass == 0 ? 8 : std::lround(calibration_time / gemm_time_) + 1;
    record(start, stream);
    enqueue_gemms(count, stream);
    record(end, stream);
    check_cuda(cudaStreamSynchronize(stream), "timing a matrix product");
    gemm_time_ = time_between(start, end) / count;
  }
}

void GemmLoad::enqueue(Seconds duration, cudaStream_t stream) {
  carried_ += duration;
  const long count = std::lround(carried_ / gemm_time_);
  carried_ -= gemm_time_ * count;
  enqueue_gemms(count, stream);
}

void GemmLoad::enqueue_gemms(long count, cudaStream_t stream) {
  const float one = 1;
  const float zero = 0;
  const auto matrix = [&](int index) { return memory_.get() + index * matrix_vectors; };
  for (long i = 0; i < count; ++i) {
    check_cublas(multiply_(handle_.get(), gemm_.get(), &one, matrix(0), square_.get(), matrix(1),
                           square_.get(), &zero, matrix(2), square_.get(), matrix(2), square_.get(), nullptr,
                           matrix(3), matrix_bytes, stream));
  }
}

}  // namespace busgauge::gpu
