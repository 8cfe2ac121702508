// `run` and `replay` under a real mpirun, on host memory.

#include <gmock/gmock.h>

#include "support/process.hpp"

namespace busgauge {
namespace {

using testing::HasSubstr;

class HostRun : public testing::Test {
 protected:
  static std::string quick_run(const std::string& options) {
    return "busgauge run --backend mpi --scopes world --budget 0.01 --format json " + options;
  }
  test::Outcome on_ranks(int ranks, const std::string& command) const {
    return scratch.shell(fmt::format("mpirun -np {} {}", ranks, command));
  }

  test::Scratch scratch;
};

TEST_F(HostRun, MeasuresThreeCollectivesAndShowAndPredictReadTheResult) {
  const auto outcome = on_ranks(2, quick_run("--sizes 8:64K"));
  ASSERT_EQ(outcome.status, 0) << outcome;
  const Json result = outcome.json();
  EXPECT_EQ(result["complete"], true);
  ASSERT_EQ(result["points"].size(), 14 + 12 + 12);
  for (const Json& point : result["points"]) {
    const double passes = point["collective"] == "all_reduce" ? 1 : 0.5;
    const double expected = point["bytes"].get<double>() * passes / point["time_us"].get<double>() / 1e3;
    EXPECT_NEAR(point["busbw_gbs"].get<double>() / expected, 1, 1e-3);
  }
  EXPECT_THAT(outcome.out, HasSubstr("host memory"));
  // Nothing has been timed when the first line is printed, so it gives no time.
  EXPECT_THAT(outcome.err, HasSubstr("busgauge: measuring all 2 ranks together\n"));

  EXPECT_EQ(scratch.shell("busgauge show results/runs/*.jsonl --format json").json()["points"].size(), 38);
  const auto predicted =
      scratch.shell("busgauge predict --model gpt2 --strategy ddp --system results/runs --format json");
  EXPECT_GT(predicted.json()["predictions"][0]["grad_sync_s"], 0) << predicted;
  EXPECT_THAT(predicted.out, HasSubstr("host memory"));
}

TEST_F(HostRun, EveryCollectiveTypeAndReductionChecksOutOnThreeRanks) {
  const auto apart = on_ranks(3, quick_run("--collectives all --dtype all --op all --sizes 20000"));
  EXPECT_EQ(apart.status, 0) << apart;
  EXPECT_EQ(apart.json()["points"].size(), 12 * (3 * 6 + 4));
  const auto in_place = on_ranks(
      3, quick_run("--collectives all_reduce,all_gather,reduce_scatter,broadcast,reduce --dtype half,int8 "
                   "--op sum,avg --in-place --sizes 20000"));
  EXPECT_EQ(in_place.status, 0) << in_place;
  EXPECT_EQ(in_place.json()["points"].size(), 2 * (3 * 2 + 2));
}

TEST_F(HostRun, WrongDataIsAFaultWithRankOffsetAndValues) {
  const std::string run = quick_run("--collectives all_reduce --sizes 64K --out r.jsonl");
  const auto outcome = on_ranks(
      1,
      fmt::format("{0} : -np 1 env LD_PRELOAD=$(dirname $(command -v busgauge))/libcorrupt_mpi.so {0}", run));
  EXPECT_EQ(outcome.status, 1) << outcome;
  const Json finding = outcome.json()["findings"][0];
  EXPECT_EQ(finding["severity"], "fault");
  EXPECT_THAT(finding["message"], testing::ContainsRegex("rank 1.*offset 400, expected 0x.*actual 0x"));
  EXPECT_EQ(scratch.shell("busgauge show r.jsonl").status, 1);
}

TEST_F(HostRun, NeverOverwritesAResult) {
  scratch.write("old.jsonl", "precious");
  const auto outcome = on_ranks(2, quick_run("--sizes 1K --out old.jsonl"));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("old.jsonl"));
  EXPECT_EQ(scratch.read("old.jsonl"), "precious");
}

TEST_F(HostRun, RanksThatDisagreeMeasureNothing) {
  const auto outcome =
      on_ranks(1, quick_run("--sizes 1K") + " : -np 1 env NCCL_ALGO=tree " + quick_run("--sizes 2K"));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("--sizes differs"), HasSubstr("'tree' on rank 1")));
}

TEST_F(HostRun, OneRankIsToldHowToLaunch) {
  const auto outcome = scratch.shell("busgauge run --backend mpi");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("mpirun -np 2"));
  EXPECT_EQ(outcome.out, "");
}

// Compute is waited out and is most of this step, so a busy machine changes little. tests/cluster has a step
// that is mostly communication.
TEST_F(HostRun, ReplayRunsTheStepAndPrintsThePredictionBesideIt) {
  scratch.write("config.json", R"({"model_type": "llama", "hidden_size": 128, "intermediate_size": 256,
      "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 512})");
  for (const char* strategy : {"ddp", "hsdp --shard-size 2"}) {
    const auto outcome =
        on_ranks(4, fmt::format("busgauge replay --backend mpi --model config.json --strategy {} "
                                "--compute 0.3,0.6 --optimizer none --steps 2 --format json",
                                strategy));
    ASSERT_EQ(outcome.status, 0) << outcome;
    const Json replay = outcome.json()["replays"][0];
    EXPECT_GT(replay["step_s"], 0.9);
    EXPECT_NEAR(replay["predicted_step_s"].get<double>() / replay["best_step_s"].get<double>(), 1, 0.35)
        << outcome;
    EXPECT_EQ(replay["steps"], 2);
  }
}

TEST_F(HostRun, ReplayPlaysEveryAxisOfTheMesh) {
  scratch.write("config.json",
                R"({"model_type": "mixtral", "hidden_size": 64, "intermediate_size": 64, "vocab_size": 64,
      "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2, "num_local_experts": 2,
      "num_experts_per_tok": 1})");
  for (const auto& [layout, waits] : {std::pair{"fsdp2 --tp 2 --cp 2 --ep 2", false},
                                      {"zero1 --pp 2 --grad-accum 2 --offload activations", true}}) {
    const auto outcome = on_ranks(
        4, fmt::format("busgauge replay --backend mpi --model config.json --seq-len 64 --strategy {} "
                       "--compute 0.1,0.2 --steps 1 --format json",
                       layout));
    ASSERT_EQ(outcome.status, 0) << outcome;
    const Json replay = outcome.json()["replays"][0];
    const double modelled_wait = replay["modelled_wait_s"];
    EXPECT_EQ(modelled_wait > 0, waits);
    EXPECT_GT(replay["step_s"].get<double>(), replay["compute_s"].get<double>() + modelled_wait);
  }
}

}  // namespace
}  // namespace busgauge
