#pragma once

#include <filesystem>

namespace busgauge::test {

// A GPU test starts with: if (!test::has_gpu()) GTEST_SKIP() << "no GPU";
inline bool has_gpu() {
  return std::filesystem::exists("/dev/nvidiactl") &&
         std::filesystem::exists(
             std::filesystem::read_symlink("/proc/self/exe").replace_filename("busgauge-gpu"));
}

}  // namespace busgauge::test
