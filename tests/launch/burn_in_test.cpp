// `run --duration` with real processes.

#include <gmock/gmock.h>

#include "support/doctor.hpp"
#include "support/process.hpp"

namespace busgauge::test {
namespace {

using testing::HasSubstr;

TEST(BurnInRun, SurvivesAStoppedRankAndItsFileCanBeReadMeanwhile) {
  const Scratch scratch;
  const Outcome outcome = scratch.shell(R"sh(
mpirun -np 2 --mca mpi_yield_when_idle 1 sh -c 'echo $$ >pid$OMPI_COMM_WORLD_RANK; exec "$@"' sh busgauge run --backend mpi --sizes 64K \
  --collectives all_reduce --budget 0.05 --duration 8s --out run.jsonl --format json &
for _ in {1..600}; do grep -qsw readings run.jsonl && break; sleep 0.1; done
sleep 0.2
kill -STOP $(<pid1); sleep 1.5; kill -CONT $(<pid1)
sleep 1
busgauge show run.jsonl --format json >meanwhile.json; echo $? >status
wait $!)sh");
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("burning in all 2 ranks"));
  EXPECT_EQ(scratch.read("status"), "3\n");
  for (const Json& answer : {outcome.json(), Json::parse(scratch.read("meanwhile.json"))}) {
    const auto longest = std::ranges::max_element(
        answer["stalls"], {}, [](const Json& stall) { return stall["duration_s"].get<double>(); });
    ASSERT_NE(longest, answer["stalls"].end()) << answer;
    EXPECT_NEAR((*longest)["duration_s"].get<double>(), 1.8, 0.7);
    EXPECT_EQ((*longest)["cause"], "paused");
    EXPECT_EQ((*longest)["hosts"], Json::array({own_host_name()}));
    EXPECT_THAT(answer["findings"].dump(), HasSubstr("host_paused"));
  }
  EXPECT_EQ(scratch.shell("busgauge show run.jsonl --format json").json()["burn_in"],
            outcome.json()["burn_in"]);
}

TEST(BurnInRun, AGpuThatOverheatsAndCorruptsDataUnderLoadFails) {
  const Outcome outcome = Scratch().shell(
      with_fake_gpus +
      "FAKE_GPUS=2 FAKE_FAULT=fails_under_load ./busgauge run --backend nccl --sizes 1M --budget "
      "0.05 --duration 2s --gemm --format json");
  ASSERT_EQ(outcome.status, 1) << outcome;
  const Json answer = outcome.json();
  std::vector<std::string> faults;
  for (const Json& finding : answer["findings"]) {
    if (finding["severity"] == "fault") faults.push_back(finding["code"]);
  }
  EXPECT_THAT(faults, testing::IsSupersetOf({"wrong_data", "throttled_in_burn_in", "gpu_xid"}));
  EXPECT_THAT(answer["burn_in"]["trends"].dump(), HasSubstr("temperature_c"));
}

TEST(BurnInRun, RefusesWhatItCannotDo) {
  for (const auto& [command, message] : std::vector<std::pair<std::string, std::string>>{
           {"busgauge run --duration 5x", "such as 90s, 30m, 8h"},
           {"busgauge run --duration 0", "above zero"},
           {"busgauge run --gemm", "needs --duration"},
           {"mpirun -np 2 busgauge run --backend mpi --duration 1s --gemm",
            "--gemm needs the nccl backend"}}) {
    const Outcome outcome = Scratch().shell(command);
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace busgauge::test
