// Jobs from trainers' files, priced by the command.

#include <gmock/gmock.h>

#include "support/process.hpp"

namespace busgauge::test {
namespace {

using testing::Contains;
using testing::DoubleNear;
using testing::Not;

class TrainerJobs : public testing::Test {
 protected:
  Json price(const std::string& flags) const {
    const Outcome outcome =
        scratch_.shell(fmt::format("D={}; HF_HUB_OFFLINE=1 busgauge predict --format json {}",
                                   (source_folder() / "tests/data/training/cases").string(), flags));
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome.json();
  }

  Json price_text(const std::string& text, const std::string& flags) const {
    scratch_.write("job.yml", text);
    return price("--system hgx-h100 --config job.yml " + flags);
  }

  static double number(const Json& answer, const char* key) { return answer.at("predictions").at(0).at(key); }
  static double states_gb(const Json& answer) { return number(answer, "state_bytes_per_gpu") / 1e9; }
  static double peak_gb(const Json& answer) { return number(answer, "peak_bytes_per_gpu") / 1e9; }
  static bool fits(const Json& answer) { return answer.at("predictions").at(0).at("fits"); }

  static std::vector<std::string> codes(const Json& answer) {
    std::vector<std::string> found;
    for (const Json& finding : answer.at("findings")) found.push_back(finding.at("code"));
    return found;
  }

 private:
  Scratch scratch_;
};

TEST_F(TrainerJobs, QuantizedWeightsTakeTheirOwnBytes) {
  // 31.2B weights in the layers at half a byte with scales, and 1.56B outside at two.
  EXPECT_THAT(states_gb(price("--system rtx-5090 --gpus 1 --config $D/axolotl-4bit-optimizer.yml")),
              DoubleNear(20.1, 0.5));
  // 6.98B at one byte, 1.05B at two, and 84M adapter weights at ten.
  EXPECT_THAT(states_gb(price("--system rtx-4090 --gpus 1 --config $D/axolotl-8bit-base.yml")),
              DoubleNear(9.9, 0.2));
}

TEST_F(TrainerJobs, SwitchingOffBf16GivesFp32) {
  const Json wide = price("--system hgx-h100 --config $D/axolotl-fp32.yml");
  EXPECT_THAT(states_gb(wide), DoubleNear(4 * 8.03 + 16 * 0.042, 0.1));
  EXPECT_THAT(codes(wide), Contains("fp32_priced_as_bf16"));
}

TEST_F(TrainerJobs, AMasterCopyIsChargedOnlyWhereTheTrainerKeepsOne) {
  const Json axolotl = price("--system h100-sxm --gpus 1 --config $D/full-finetune-memory.yml");
  EXPECT_THAT(states_gb(axolotl), DoubleNear(56.5, 0.2));
  const std::string trl = "model_name_or_path: llama-3.2-1b\n";
  const std::string factory = trl + "finetuning_type: full\n";
  const std::pair<std::string, double> bytes_a_weight[] = {
      {trl, 16},
      {trl + "dtype: bfloat16", 8},
      {trl + "dtype: bfloat16\nfsdp: true", 16},
      {factory + "bf16: true", 16},
      {factory + "pure_bf16: true", 8},
      {"model: {_component_: torchtune.models.llama3_2.llama3_2_1b}\noptimizer: {_component_: "
       "torch.optim.AdamW}",
       8}};
  for (const auto& [text, bytes] : bytes_a_weight)
    EXPECT_THAT(states_gb(price_text(text, "--gpus 1")), DoubleNear(1.236 * bytes, 0.05)) << text;
}

// accelerate has deferred FSDP2's reduction since September 2025. The published figure is from August.
TEST_F(TrainerJobs, AccumulationUnderFsdp2KeepsWholeGradientsAndSaysSo) {
  const std::string job = "--system hgx-h100 --gpus 4 --config $D/fsdp2-accumulation-memory.yml";
  const Json deferred = price(job);
  EXPECT_THAT(codes(deferred), Contains("gradients_kept_whole"));
  const Json synced = price(job + " --sync-each-batch on");
  EXPECT_TRUE(fits(synced));
  EXPECT_THAT(peak_gb(synced), DoubleNear(49, 0.15 * 49));
  EXPECT_THAT(states_gb(deferred) - states_gb(synced), DoubleNear(41.8 * 3 / 4, 0.2));
}

TEST_F(TrainerJobs, ALlamaFactoryFileIsTheJobThatItsFlagsDescribe) {
  const Json file = price("--system hgx-h100 --gpus 32 --config $D/llama-factory.yaml");
  const Json flags = price(
      "--system hgx-h100 --gpus 32 --model llama-3-70b --framework llama-factory --config $D/zero3.json "
      "--seq-len 8192");
  for (const char* key : {"step_s", "peak_bytes_per_gpu"}) EXPECT_EQ(number(file, key), number(flags, key));
}

TEST_F(TrainerJobs, QwenVlIsItsTextModelAndAStoredEncoder) {
  const double more =
      number(price("--system hgx-h200 --model Qwen/Qwen3-VL-8B-Instruct --strategy zero1"), "parameters") -
      8'190'735'360;
  EXPECT_THAT(more, DoubleNear(0.58e9, 0.01e9));
}

TEST_F(TrainerJobs, OnlyALossKernelSavesTheLogits) {
  const std::string job =
      "base_model: llama-3.2-1b\nsequence_len: 16384\ngradient_checkpointing: true\nadapter: lora\nlora_r: "
      "8\n";
  const double eager = peak_gb(price_text(job + "lora_mlp_kernel: false", ""));
  EXPECT_THAT(peak_gb(price_text(job, "")), DoubleNear(eager, 0.5));
  const double chunks = peak_gb(price_text(job + "chunked_cross_entropy: true", ""));
  EXPECT_LT(chunks, eager - 10);
  EXPECT_LT(peak_gb(price_text(job + "chunked_cross_entropy: true", "--kernels fused")), chunks - 3);
}

TEST_F(TrainerJobs, PackingStatesItsAssumptionUntilAFlagReplacesIt) {
  const std::string job =
      "base_model: llama-3.2-1b\nsequence_len: 32768\nflash_attention: true\nsample_packing: true";
  const Json packed = price_text(job, "");
  const Json whole = price_text(job, "--sample-len 32k");
  EXPECT_GT(number(whole, "step_s"), 1.3 * number(packed, "step_s"));
  EXPECT_THAT(codes(packed), Contains("sample_length_assumed"));
  EXPECT_THAT(codes(whole), Not(Contains("sample_length_assumed")));
}

TEST_F(TrainerJobs, WhatAFileStatesIsNotSearchedAndAxolotlIsNotOfferedFsdp1) {
  const Json answer = price_text(
      "base_model: llama-3.2-1b\nmicro_batch_size: 3\ngradient_checkpointing: false", "--strategy all");
  for (const Json& prediction : answer.at("predictions")) {
    EXPECT_NE(prediction.at("strategy"), "fsdp1");
    EXPECT_EQ(prediction.at("micro_batch"), 3);
    EXPECT_EQ(prediction.at("recompute"), "off");
  }
}

// The settings of axolotl's examples/llama-3/lora-1b.yml, for which gcube published these figures.
TEST_F(TrainerJobs, APublishedJobUnderZero2HasItsParametersAndPeak) {
  const Json answer = price_text(
      "base_model: NousResearch/Llama-3.2-1B\nadapter: lora\nlora_r: 16\nlora_target_linear: true\n"
      "sequence_len: 2048\nmicro_batch_size: 2\ngradient_accumulation_steps: 2\n"
      "gradient_checkpointing: true\ndeepspeed: deepspeed_configs/zero2.json",
      "--gpus 2");
  EXPECT_EQ(number(answer, "trainable_parameters"), 11'272'192);
  EXPECT_THAT(peak_gb(answer), DoubleNear(8.49 * 1.074, 0.4));
}

TEST_F(TrainerJobs, TargetsThatTheModelLacksAreNamedAndSkipped) {
  const Json answer = price_text(
      "base_model: llama-3.2-1b\nadapter: lora\nlora_r: 8\nlora_target_modules: [q_proj, x_proj]", "");
  EXPECT_EQ(number(answer, "trainable_parameters"), 16 * 8 * 2 * 2048);
  EXPECT_THAT(codes(answer), Contains("lora_targets_unmatched"));
}

}  // namespace
}  // namespace busgauge::test
