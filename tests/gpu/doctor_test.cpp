// Two NCCL ranks on one GPU, by time slice.

#include "support/doctor.hpp"

#include "measure/backends/worker.hpp"
#include "shared_gpu.hpp"
#include "support/process.hpp"

namespace busgauge::test {
namespace {

const std::string two_ranks_on_gpu_0 =
    "CUDA_VISIBLE_DEVICES=0 CUDA_DEVICE_ORDER=PCI_BUS_ID mpirun --bind-to none -np 2 ";

class DoctorOnGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu()) GTEST_SKIP() << "no GPU";
  }
};

using DoctorOnSharedGpu = SharedGpu;
BUSGAUGE_ON_BOTH_TRANSPORTS(DoctorOnSharedGpu);

TEST_P(DoctorOnSharedGpu, ReachesEveryStage) {
  const Outcome outcome = Scratch().shell(two_ranks_on_gpu_0 + "busgauge doctor --share-gpu --format json");
  ASSERT_EQ(outcome.status, 0) << outcome;
  const Json answer = outcome.json();
  EXPECT_EQ(answer.at("backend"), "nccl");
  EXPECT_TRUE(answer.at("caveat").is_string());
  for (const Json& stage : answer.at("rungs")) EXPECT_NE(stage.at("state"), "not reached") << stage;
}

TEST_F(DoctorOnGpu, NamesTheGpuOfTwoRanks) {
  expect_diagnosis({"two ranks", two_ranks_on_gpu_0 + "busgauge doctor --format json", 1, "gpu 0",
                    "ranks 0-1 are on one GPU"});
}

TEST_F(DoctorOnGpu, NamesAGpuWhoseMemoryIsHeld) {
  measure::Worker holder("", {{"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}}, Seconds(30));
  holder.open(0, {});
  holder.reserve(holder.describe().free_memory / 3 / mib * mib);  // twice that
  expect_diagnosis({"held",
                    "CUDA_VISIBLE_DEVICES=0 CUDA_DEVICE_ORDER=PCI_BUS_ID busgauge doctor --format json", 1,
                    "gpu 0", "another process holds memory"});
}

// Rank 1's worker is stopped as the stage begins, so it never joins.
TEST_P(DoctorOnSharedGpu, NamesARankMissingFromASecondCommunicator) {
  const std::string stop_worker =
      "while read -r line; do echo \"$line\" >&2; [[ $line != *'second communicators'* ]] || kill -STOP $(ps "
      "-o pid= --ppid $(<pid.1)); done";
  const std::string command = two_ranks_on_gpu_0 +
                              "sh -c 'echo $$ >pid.$OMPI_COMM_WORLD_RANK; exec busgauge doctor --share-gpu "
                              "--timeout 20 --format json' 2> >(" +
                              stop_worker + ")";
  expect_diagnosis({"missing", command, 1, own_host_name(), "rank 1 on .*stopped"});
}

}  // namespace
}  // namespace busgauge::test
