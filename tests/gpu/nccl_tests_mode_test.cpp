#include <gmock/gmock.h>

#include "shared_gpu.hpp"
#include "support/process.hpp"

namespace busgauge {
namespace {

using GpuNcclTestsMode = test::SharedGpu;
BUSGAUGE_ON_BOTH_TRANSPORTS(GpuNcclTestsMode);

TEST(GpuStandIn, AHostIdDoesNotAllowSharing) {
  if (!test::has_gpu()) GTEST_SKIP() << "no GPU";
  const test::Outcome outcome = test::Scratch().shell(
      "NCCL_HOSTID=a CUDA_VISIBLE_DEVICES=0 \"$(dirname \"$(command -v "
      "busgauge)\")\"/nccl-tests/all_reduce_perf -g 2");
  EXPECT_EQ(outcome.status, 2) << outcome;
  EXPECT_THAT(outcome.err, testing::HasSubstr("--share-gpu"));
}

TEST_P(GpuNcclTestsMode, OneProcessDrivesSeveralRanksWithOrWithoutALauncher) {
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

const std::string with_gpu_stand_ins =
    "export CUDA_VISIBLE_DEVICES=0 PATH=$(dirname \"$(command -v busgauge)\")/nccl-tests:$PATH; ";

// Status 0 and a 0 under #wrong say that the timed loops left the right data.
TEST_P(GpuNcclTestsMode, EveryProgramAndWayOfLaunchingChecksOut) {
  for (const char* command :
       {"gather_perf -g 2 -r -1 -z 1", "scatter_perf -g 3 -r 2 -G 2", "hypercube_perf_mpi -g 4 -z 3",
        "alltoallv_perf -g 3 -m 2", "bisection_perf -t 2 -z 2"}) {
    const test::Outcome shown = test::Scratch().shell(fmt::format(
        "{}{} -b 1K -e 1M -f 1024 -n 3 --share-gpu -J log.json >&2 && busgauge show log.json --format json",
        with_gpu_stand_ins, command));
    ASSERT_EQ(shown.status, 0) << shown;
    const Json points = shown.json()["points"];
    EXPECT_GE(points.size(), 2) << command;
    for (const Json& point : points) EXPECT_EQ(point["check"], "passed") << command;
  }
}

TEST(GpuStandIn, OneRankPassesWithoutFlags) {
  if (!test::has_gpu()) GTEST_SKIP() << "no GPU";
  const test::Outcome outcome = test::Scratch().shell(
      with_gpu_stand_ins + "all_reduce_perf && reduce_scatter_perf -d half -o all -b 1K -e 1K");
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, testing::HasSubstr("# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 0 "));
}

}  // namespace
}  // namespace busgauge
