#include <gtest/gtest.h>

#include <cstdlib>

#include "support/gpu.hpp"
#include "support/launch_faults.hpp"

namespace busgauge::test {
namespace {

const std::string two_ranks_on_one_gpu = "mpirun -np 2 $RUN --share-gpu";
constexpr int timeout_for_nccl_start = 8;

class WorkerFault : public testing::TestWithParam<LaunchFault> {};

TEST_P(WorkerFault, NamesTheRankAndEnds) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  if (std::getenv("CUDA_MPS_PIPE_DIRECTORY") != nullptr) GTEST_SKIP() << "killing a client can wedge MPS";
  expect_orderly_end(GetParam());
}

INSTANTIATE_TEST_SUITE_P(
    Nccl, WorkerFault,
    testing::Values(LaunchFault{"killed", two_ranks_on_one_gpu, "kill -9 $(pid_of 1 busgauge-gpu)", "HOST",
                                "^Rank 1: the GPU worker died", "3", timeout_for_nccl_start},
                    LaunchFault{"stopped", two_ranks_on_one_gpu, "kill -STOP $(pid_of 1 busgauge-gpu)",
                                "HOST", "^Rank 1 on .* has a stopped worker", "3", timeout_for_nccl_start}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace busgauge::test
