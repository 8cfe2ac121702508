#include <gmock/gmock.h>

#include "support/gpu.hpp"
#include "support/process.hpp"

namespace busgauge {
namespace {

TEST(GpuNcclTestsMode, OneProcessDrivesSeveralRanksWithOrWithoutALauncher) {
  if (!test::has_gpu()) GTEST_SKIP() << "no GPU";
  for (const auto& [launcher, ranks] : {std::pair("", 2), std::pair("mpirun -np 2", 4)}) {
    const test::Outcome shown = test::Scratch().shell(fmt::format(
        "CUDA_VISIBLE_DEVICES=0 {} \"$(dirname \"$(command -v busgauge)\")\"/nccl-tests/all_reduce_perf "
        "-b 1K -e 4K -f 4 -g 2 --share-gpu >log && busgauge show log --format json",
        launcher));
    ASSERT_EQ(shown.status, 0) << shown;
    EXPECT_EQ(shown.json()["shared_gpu"], true);
    EXPECT_EQ(shown.json()["points"].size(), 2);
    EXPECT_EQ(shown.json()["points"][1]["ranks"], ranks);
    EXPECT_EQ(shown.json()["points"][1]["check"], "passed");
  }
}

}  // namespace
}  // namespace busgauge
