#include "gpu/nccl_log_tap.hpp"

#include <fmt/ranges.h>
#include <sys/mman.h>

#include <array>
#include <cstdlib>

#include "core/text.hpp"

namespace busgauge {

NcclLogTap::NcclLogTap() {
  if (std::getenv("NCCL_DEBUG_FILE") != nullptr) return;
  log_ = Descriptor(::memfd_create("nccl-log", MFD_CLOEXEC));
  if (!log_) return;
  const char* level = std::getenv("NCCL_DEBUG");
  wanted_level_ = lower_case(level != nullptr ? level : "");
  ::setenv("NCCL_DEBUG_FILE", fmt::format("/proc/self/fd/{}", log_.get()).c_str(), 1);
  if (wanted_level_ == "info" || wanted_level_ == "trace") return;
  ::setenv("NCCL_DEBUG", "INFO", 1);
  ::setenv("NCCL_DEBUG_SUBSYS", "INIT", 1);  // says nothing once the ranks are connected
}

std::string NcclLogTap::drain() {
  std::string text = std::move(partial_line_);
  std::array<char, 4096> block;
  for (ssize_t got = 0; (got = ::read(log_.get(), block.data(), block.size())) > 0;)
    text.append(block.data(), got);
  const std::size_t whole = text.rfind('\n') + 1;
  partial_line_ = text.substr(whole);
  text.resize(whole);

  for (const std::string_view line : split(text, '\n')) {
    const bool warning = line.find(" NCCL WARN ") != std::string_view::npos;
    const bool wanted =
        wanted_level_ == "info" || wanted_level_ == "trace" || (warning && wanted_level_ == "warn");
    if (wanted && !line.empty()) fmt::print(stderr, "{}\n", line);
  }
  return fmt::format("{}", fmt::join(reader_.read(text), "+"));
}

}  // namespace busgauge
