// predict --profile, on made-up steps whose answers are known, and on recorded ones.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>

#include "core/error.hpp"
#include "formats/training/profiler_trace.hpp"
#include "support/process.hpp"
#include "support/staged_traces.hpp"

namespace busgauge::test {
namespace {

using testing::HasSubstr;

// A forward pass of 10 ms, and four layers of backward pass of 10 ms, each followed by an all_reduce of 2 MiB
// that takes `transfer`. Compute waits for all four at the end. This rank reaches each `early` before the
// other.
StagedTrace staged_ddp(double transfer, double early = 0) {
  StagedTrace trace;
  trace.kernel("nvjet_gemm", 7, 0, 0, 10'000 - early, StagedTrace::main_thread);
  double computed = 10'000 - early;
  double reduced = 0;
  for (int layer = 0; layer < 4; ++layer) {
    trace.kernel("nvjet_gemm", 7, 10 + 20 * layer, computed, 10'000, StagedTrace::backward_thread);
    computed += 10'000;
    const double start = std::max(computed, reduced);
    reduced = std::max(computed + early, reduced) + transfer;
    trace.all_reduce(20 + 20 * layer, start, reduced - start, StagedTrace::backward_thread, 1 << 20);
  }
  for (int wait = 0; wait < 4; ++wait)
    trace.host_event("cuda_runtime", "cudaStreamWaitEvent", 100 + wait, 1, StagedTrace::backward_thread);
  trace.kernel("adam", 7, 110, reduced, 1000, StagedTrace::main_thread);
  trace.host_event("cuda_runtime", "cudaStreamSynchronize", 120, reduced + 880);
  trace.host_event("user_annotation", "ProfilerStep#1", 0, reduced + 1000);
  return trace;
}

class Profile : public testing::Test {
 protected:
  // On a link on which that all_reduce takes this long.
  Json predicted(const StagedTrace& trace, double transfer_us) const {
    scratch.write("trace.json", trace.text());
    scratch.write(
        "link.csv",
        fmt::format("collective,ranks,bytes,time_us\nall_reduce,2,2097152,{}\nall_reduce,2,4194304,{}\n",
                    transfer_us, 2 * transfer_us));
    const Outcome outcome =
        scratch.shell("busgauge predict --profile trace.json --system link.csv --format json");
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome.json()["predictions"][0];
  }

  Scratch scratch;
};

TEST_F(Profile, OverlapIsCarriedBetweenFastAndSlowLinks) {
  for (const double recorded : {2000.0, 30'000.0}) {
    const Json fast = predicted(staged_ddp(recorded), 2000);
    EXPECT_NEAR(fast["step_s"], 0.053, 1e-4) << recorded;
    EXPECT_NEAR(fast["grad_sync_s"], 0.008, 1e-4);
    EXPECT_NEAR(fast["exposed_grad_sync_s"], 0.002, 1e-4);
    const Json slow = predicted(staged_ddp(recorded), 30'000);
    EXPECT_NEAR(slow["step_s"], 0.141, 1e-4) << recorded;
    EXPECT_NEAR(slow["exposed_grad_sync_s"], 0.090, 1e-4);
  }
}

TEST_F(Profile, TheStragglerIsTheRankThatWaitsLeast) {
  scratch.write("0.json", staged_ddp(2000, 5000).text(0));
  scratch.write("1.json", staged_ddp(2000).text(1));
  const Json recorded = scratch.shell("busgauge predict --profile . --format json").json()["profile"];
  EXPECT_EQ(recorded["straggler"]["rank"], 1);
  EXPECT_NEAR(recorded["straggler"]["wait_s"], 0.020, 1e-4);
  EXPECT_NEAR(recorded["grad_sync_s"], 0.008, 1e-4);
  EXPECT_THAT(scratch.shell("busgauge predict --profile 0.json 0.json").err,
              HasSubstr("second trace of rank 0"));
  const Outcome damaged = scratch.shell("truncate -s 900 1.json; busgauge predict --profile .");
  EXPECT_EQ(damaged.status, 0) << damaged;
  EXPECT_THAT(damaged.out, HasSubstr("1.json: it is cut off"));
}

TEST_F(Profile, ReplicasAreAddedAndOtherGpusAreModelled) {
  scratch.write("trace.json", staged_ddp(2000).text());
  const Json rows =
      scratch
          .shell("busgauge predict --profile trace.json --system h200-sxm a100-sxm --gpus 2,16 --format json")
          .json()["predictions"];
  ASSERT_EQ(rows.size(), 4U);
  EXPECT_EQ(rows[0]["gpus"], 16);
  EXPECT_EQ(rows[0]["compute_basis"], "measured");
  EXPECT_EQ(rows[1]["compute_basis"], "modelled");
  EXPECT_NEAR(rows[1]["compute_s"].get<double>() / rows[0]["compute_s"].get<double>(), 3.15, 0.1);
  EXPECT_GT(rows[0]["grad_sync_s"], rows[2]["grad_sync_s"]);
  EXPECT_THAT(scratch.shell("busgauge predict --profile trace.json --system h200-sxm a100-sxm").out,
              HasSubstr("Modelled kernels"));
}

TEST_F(Profile, QuotesAreRankedAndPricedAsForAModel) {
  scratch.write("trace.json", staged_ddp(2000).text());
  scratch.write("fast.yaml", "name: Fast\ngpu: h200-sxm\ngpus_per_node: 8\nprice_per_hour: 100 EUR\n");
  scratch.write("cheap.yaml", "name: Cheap\ngpu: a100-sxm\ngpus_per_node: 8\nprice_per_hour: 10 EUR\n");
  const std::string predict = "busgauge predict --format json --system fast.yaml cheap.yaml ";
  const Json answer =
      scratch.shell(predict + "--profile trace.json --gpus 8 --step-tokens 1000 --tokens 4B").json();
  const Json& fast = answer["predictions"][0];
  EXPECT_EQ(fast["tokens_per_step"], 4000);
  EXPECT_NEAR(fast["run_cost"], 1e6 * fast["step_s"].get<double>() / 3600 * 100, 1e-6);
  EXPECT_EQ(fast["parameters"], nullptr);
  EXPECT_EQ(answer["recommendations"][0]["system"], "Cheap");
  const Json of_model = scratch.shell(predict + "--model 1B --strategy ddp").json()["predictions"][0];
  ASSERT_TRUE(of_model.contains("step_s"));
  for (const auto& member : of_model.items()) EXPECT_TRUE(fast.contains(member.key())) << member.key();
  EXPECT_THAT(scratch.shell(predict + "--profile trace.json --tokens 1B").err,
              HasSubstr("needs --step-tokens"));
}

TEST_F(Profile, AStepThatWaitsForLaunchesSaysSo) {
  StagedTrace trace;
  for (int kernel = 0; kernel < 10; ++kernel)
    trace.kernel("gemm", 7, 1000 * kernel, 1000 * kernel + 5, 100, StagedTrace::main_thread);
  trace.all_reduce(9010, 9105, 100, StagedTrace::main_thread, 1 << 20);
  trace.host_event("user_annotation", "ProfilerStep#1", 0, 10'000);
  const Json row = predicted(trace, 100);
  EXPECT_EQ(row["bottleneck"], "launches");
  EXPECT_LT(row["step_s_low"], 0.0073);
}

TEST_F(Profile, ATensorAxisDoesNotGrow) {
  StagedTrace trace;
  trace.kernel("gemm", 7, 0, 0, 100, StagedTrace::main_thread);
  trace.all_reduce(10, 100, 500, StagedTrace::main_thread, 1 << 20);
  trace.host_event("user_annotation", "ProfilerStep#1", 0, 600);
  scratch.write("trace.json", trace.text());
  EXPECT_THAT(scratch.shell("busgauge predict --profile trace.json --system h200-sxm --gpus 8").err,
              HasSubstr("no data-parallel axis"));
  EXPECT_THAT(scratch.shell("busgauge predict --profile trace.json --tp 2").err,
              HasSubstr("--tp does not go with --profile"));
}

TEST(Traces, ThoseThatCannotBeUsedAreRefusedWithTheCause) {
  StagedTrace without_nccl;
  without_nccl.kernel("gemm", 7, 0, 0, 100, StagedTrace::main_thread);
  StagedTrace without_step = without_nccl;
  without_step.all_reduce(10, 100, 500, StagedTrace::main_thread, 8);
  const std::string whole = staged_ddp(2000).text();
  const std::vector<std::pair<std::string, std::string>> cases{
      {without_nccl.text(), "no NCCL kernel with its collective and size. Record it with"},
      {without_step.text(), "no whole step. Record it with"},
      {whole.substr(0, whole.size() / 2), "cut off"},
      {"step 1 loss 0.3", "not a profiler's trace"},
      {StagedTrace::opening(0) + std::string(100, '['), "nested deeper"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { formats::parse_profiler_trace(each.first, "t.json"); },
                testing::ThrowsMessage<InputError>(HasSubstr(each.second)));
  }
}

TEST(RecordedProfiles, PredictTheStepOnTheOtherLink) {
  if (!corpus_folder()) GTEST_SKIP() << "BUSGAUGE_CORPUS is not set";
  const std::filesystem::path folder = *corpus_folder() / "profiles";
  std::vector<double> errors;
  for (const auto& [from, to] : {std::pair("3gbit", "10gbit"), std::pair("10gbit", "3gbit")}) {
    std::ifstream steps(folder / to / "steps.jsonl");
    for (std::string line; std::getline(steps, line);) {
      const Json measured = Json::parse(line);
      const Outcome outcome = Scratch().shell(fmt::format(
          "cd {} && busgauge predict --profile {}/{}.rank*.gz --system {}/links.jsonl --format json",
          shell_quote(folder.string()), from, measured["job"].get<std::string>(), to));
      ASSERT_EQ(outcome.status, 0) << outcome;
      errors.push_back(std::abs(
          outcome.json()["predictions"][0]["step_s"].get<double>() / measured["step_s"].get<double>() - 1));
      EXPECT_LT(errors.back(), 0.06) << line;
    }
  }
  ASSERT_GE(errors.size(), 6U);
  EXPECT_LT(std::accumulate(errors.begin(), errors.end(), 0.0) / static_cast<double>(errors.size()), 0.03);
}

}  // namespace
}  // namespace busgauge::test
