#include "gpu/nccl_library.hpp"

#include <dlfcn.h>

#include <filesystem>

#include "core/device.hpp"
#include "core/settings.hpp"

namespace busgauge::gpu {
namespace {

constexpr int oldest_nccl = NCCL_VERSION(2, 18, 0);
constexpr int first_with_fp8 = NCCL_VERSION(2, 24, 0);
constexpr int first_fp8_gpu = 90;
constexpr int first_with_shared_gpus = NCCL_VERSION(2, 30, 0);

SharedLibrary load_nccl(const std::string& path) {
  if (!path.empty()) return SharedLibrary(std::filesystem::absolute(path));
  if (const auto library = SharedLibrary::if_present("libnccl.so.2")) return *library;
  throw InputError("cannot load NCCL: {}. Add its folder to LD_LIBRARY_PATH, or name the file with --nccl",
                   ::dlerror());
}

}  // namespace

NcclLibrary::NcclLibrary(const std::string& path) : library_(load_nccl(path)) {
  check(get_version(&version_), "reading its version");
  if (version_ < oldest_nccl)
    throw InputError("{} is NCCL {}; 2.18 or later is needed", this->path(), version());
}

std::string NcclLibrary::version() const {
  return fmt::format("{}.{}.{}", version_ / 10000, version_ / 100 % 100, version_ % 100);
}

std::string NcclLibrary::path() const {
  Dl_info found{};
  ::dladdr(reinterpret_cast<void*>(get_version), &found);
  return std::filesystem::weakly_canonical(found.dli_fname);
}

void NcclLibrary::check(ncclResult_t status, std::string_view what) const {
  if (status == ncclSuccess) return;
  const std::string message =
      fmt::format("NCCL failed while {}: {}. {}", what, error_string(status), trim(last_error(nullptr)));
  if (status == ncclRemoteError) throw PeerError("{}", message);
  if (status == ncclInvalidUsage)
    throw InputError("{}", message);  // such as an NCCL_ALGO that lacks this collective
  throw RunError("{}", message);
}

bool NcclLibrary::has_fp8(int compute_capability) const {
  return version_ >= first_with_fp8 && compute_capability >= first_fp8_gpu;
}

bool NcclLibrary::lets_ranks_share_gpu() const {
  return version_ >= first_with_shared_gpus && environment_variable("NCCL_MULTI_RANK_GPU_ENABLE") != "0";
}

void NcclLibrary::require_support(const Operation& operation) const {
  const auto require = [&](bool present, std::string_view feature, std::string_view since) {
    if (!present) throw InputError("{} needs NCCL {} or later, and this is {}", feature, since, version());
  };
  if (operation.registration == Registration::local)
    require(register_buffer != nullptr, "--register local", "2.19");
  if (operation.registration == Registration::symmetric) {
    require(register_window != nullptr, "--register symmetric", "2.27");
  }
}

ncclDataType_t nccl_type_of(DataType type) {
  // DataType keeps NCCL's order, whose older headers lack the last two.
  static_assert(static_cast<int>(DataType::fp16) == ncclFloat16 &&
                static_cast<int>(DataType::bf16) == ncclBfloat16);
  return static_cast<ncclDataType_t>(type);
}

}  // namespace busgauge::gpu
