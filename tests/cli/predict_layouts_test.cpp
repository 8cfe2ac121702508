// Jobs whose real time or memory others have published, and what the report says of a layout.

#include <gmock/gmock.h>

#include <string>
#include <utility>

#include "support/process.hpp"

namespace busgauge::test {
namespace {

using testing::HasSubstr;

Json layout_answer(const Scratch& scratch, const std::string& flags) {
  const Outcome outcome = scratch.shell("busgauge predict --format json " + flags);
  EXPECT_EQ(outcome.status, 0) << outcome;
  return outcome.json();
}

Json best_layout(const Scratch& scratch, const std::string& flags) {
  return layout_answer(scratch, flags).at("predictions").at(0);
}

// https://huggingface.co/docs/trl/en/long_context_training. On two GPUs there is no room for fp32 master
// weights, and the guide's own figures for memory have none.
TEST(PublishedLayouts, ContextParallelismInTrlsGuide) {
  for (const auto& [gpus, seconds] : {std::pair{2, 34.6}, {4, 17.8}, {8, 9.5}}) {
    const Json job = best_layout(
        Scratch(), fmt::format("--system hgx-h100 --model qwen3-8b --framework trl --strategy fsdp2 "
                               "--seq-len 128k --master-weights off --gpus {0} --cp {0}",
                               gpus));
    EXPECT_NEAR(job.at("step_s").get<double>() / seconds, 1, 0.15) << gpus;
    EXPECT_EQ(job.at("fits"), true) << gpus;
    EXPECT_EQ(job.at("tokens_per_step"), 131072);
  }
}

TEST(PublishedLayouts, Qlora70bFitsTwo24GbCardsOnlyWithOffload) {
  const Scratch scratch;
  const std::string job =
      "--model llama-2-70b --lora-rank 64 --qlora --checkpointing --strategy fsdp1 --system cards.yaml ";
  scratch.write("cards.yaml", "{gpu: rtx-3090, gpus_per_node: 2, host_memory_gb: 128}");
  EXPECT_EQ(best_layout(scratch, job).at("fits"), false);
  EXPECT_EQ(best_layout(scratch, job + "--offload parameters").at("fits"), true);
  scratch.write("cards.yaml", "{gpu: rtx-3090, gpus_per_node: 2, host_memory_gb: 32}");
  EXPECT_THAT(scratch.shell("busgauge predict --format markdown --offload parameters " + job).out,
              HasSubstr("of host memory, and has 32.0 GB"));
}

// The settings of examples/qwen3.5 and examples/gpt-oss in github.com/axolotl-ai-cloud/axolotl.
TEST(PublishedLayouts, AxolotlKeepsNoMasterWeightsAndNamesItsWholeGradients) {
  const Scratch scratch;
  const std::string common =
      "--system hgx-h100 --framework axolotl --optimizer adamw-8bit --seq-len 4k --checkpointing ";
  const Json alone = best_layout(scratch, common + "--model 9.4B --strategy ddp --gpus 1 --grad-accum 4");
  EXPECT_NEAR(alone.at("state_bytes_per_gpu").get<double>() / alone.at("parameters").get<double>(), 6, 1e-6);
  EXPECT_EQ(alone.at("fits"), true);

  const std::string sharded =
      common + "--model gpt-oss-20b --strategy fsdp2 --gpus 4 --grad-accum 2 --kernels fused-loss";
  const Json answer = layout_answer(scratch, sharded);
  EXPECT_EQ(answer.at("predictions").at(0).at("fits"), true);
  EXPECT_THAT(answer.at("findings").dump(), HasSubstr("--sync-each-batch on"));
  EXPECT_NEAR(best_layout(scratch, sharded + " --sync-each-batch on").at("peak_bytes_per_gpu").get<double>(),
              49e9, 10e9);
}

TEST(LayoutSearchCommand, SearchesOnlyWhatIsNotGivenAndPrintsTheSettings) {
  const Scratch scratch;
  const std::string job =
      "--system hgx-h100 --model qwen3-32b --framework megatron --global-batch 16 --pp 2 --micro-batch 1";
  const Json answer = layout_answer(scratch, job);
  for (const Json& prediction : answer.at("predictions")) {
    EXPECT_EQ(prediction.at("pp"), 2);
    EXPECT_EQ(prediction.at("micro_batch"), 1);
    EXPECT_EQ(prediction.at("peak_bytes_by_stage").size(), 2U);
  }
  const int tensor = answer.at("predictions").at(0).at("tp");
  EXPECT_GT(tensor, 1);
  EXPECT_THAT(
      answer.at("best_by_system").at(0).at("framework_settings").get<std::string>(),
      HasSubstr(fmt::format("--tensor-model-parallel-size {} --pipeline-model-parallel-size 2", tensor)));
  EXPECT_EQ(best_layout(scratch, job + " --strategy zero1").at("tp"), 1);
}

TEST(LayoutSearchCommand, AnswersForEachSequenceLengthAndSaysWhatIsUnvalidated) {
  const Scratch scratch;
  const std::string job =
      "--system hgx-h100 --model llama-3.2-1b --strategy fsdp2 --seq-len 1k,2048 --micro-batch 1,2";
  EXPECT_EQ(layout_answer(scratch, job).at("predictions").size(), 4U);
  const Outcome outcome = scratch.shell("busgauge predict --format markdown --offload optimizer " + job);
  for (const char* text : {"at 1024 tokens", "fsdp2, micro-batch 2", "at 2048 tokens", "Unvalidated: offload",
                           "to have that checked"})
    EXPECT_THAT(outcome.out, HasSubstr(text));
}

}  // namespace
}  // namespace busgauge::test
