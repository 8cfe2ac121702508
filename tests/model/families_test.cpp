// Architectures whose layers are not Llama's: their adapters, what they keep for backward, and their limits.

#include <gmock/gmock.h>

#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "formats/training/load_model.hpp"
#include "model/training/prediction.hpp"
#include "model/training/workload.hpp"

namespace busgauge {
namespace {

constexpr std::string_view small_falcon_h1 =
    R"("model_type": "falcon_h1", "mamba_n_heads": 12, "mamba_d_state": 10, "mamba_n_groups": 2, "mamba_d_ssm": 120,
       "head_dim": 20)";

model::Job small_job(std::string_view keys,
                     std::string_view sizes = R"("hidden_size": 96, "intermediate_size": 136,
    "num_hidden_layers": 7, "num_attention_heads": 16)") {
  const std::string config =
      fmt::format(R"({{{}, {}, "num_key_value_heads": 4, "vocab_size": 1000}})", keys, sizes);
  return {.model = formats::model_from_config(formats::parse_yaml(config, "config.json"))};
}

// The counts are peft 0.22's, at rank 4.
TEST(Families, AdaptersGoWherePeftPutsThem) {
  const std::tuple<std::string_view, std::vector<std::string>, model::Count> cases[] = {
      {R"("model_type": "gpt_neox")", {"query_key_value", "dense", "dense_h_to_4h", "dense_4h_to_h"}, 29'120},
      {R"("model_type": "phi")", {"q_proj", "k_proj", "v_proj", "dense", "fc1", "fc2"}, 30'464},
      {R"("model_type": "jamba")", {}, 42'336},
      {small_falcon_h1, {}, 63'504},
      {R"("model_type": "afmoe", "num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 40)",
       {},
       278'848}};
  for (const auto& [keys, targets, trained] : cases) {
    model::Job job = small_job(keys);
    job.lora = {4, targets};
    EXPECT_EQ(model::Workload(job, std::nullopt).trainable_parameters(), trained) << keys;
  }
}

TEST(Families, AMatrixIsKnownOnlyByItsOwnName) {
  for (const auto& [keys, target] :
       {std::pair(small_falcon_h1, "out_proj"), {R"("model_type": "phi")", "o_proj"}}) {
    model::Job job = small_job(keys);
    job.lora = {4, {target}};
    EXPECT_THROW(model::Workload(job, std::nullopt), InputError) << keys;
  }
}

// Bytes for each token and feature, counted with saved_tensors_hooks in transformers 5.27 on a CPU, in bf16.
TEST(Families, ALayerKeepsWhatAutogradSaves) {
  const std::pair<std::string_view, double> cases[] = {
      {R"("model_type": "cohere")", 54.1},     {R"("model_type": "gpt_neox")", 36.1},
      {R"("model_type": "starcoder2")", 32.1}, {R"("model_type": "arcee")", 40.1},
      {R"("model_type": "apertus")", 80.2},    {R"("model_type": "lfm2", "full_attn_idxs": [0])", 52.0}};
  for (const auto& [keys, measured] : cases) {
    const model::Job job = small_job(
        keys,
        R"("hidden_size": 256, "intermediate_size": 1024, "num_hidden_layers": 2, "num_attention_heads": 4)");
    const double kept = model::Workload(job, std::nullopt)[2].memory.kept;
    EXPECT_NEAR(kept / static_cast<double>(job.seq_len * job.model.hidden) / measured, 1, 0.01) << keys;
  }
}

TEST(Families, LayersThatWereNeverTimedAreUnvalidated) {
  using enum model::Unvalidated;
  const std::pair<std::string_view, std::vector<model::Unvalidated>> cases[] = {
      {small_falcon_h1, {state_space_layers}},
      {R"("model_type": "jamba")", {state_space_layers}},
      {R"("model_type": "lfm2", "full_attn_idxs": [0])", {short_convolutions}},
      {R"("model_type": "lfm2")", {}},  // all its layers have attention
      {R"("model_type": "kimi_linear", "num_experts": 4, "num_experts_per_token": 2, "moe_intermediate_size": 8)",
       {linear_attention}},
      {R"("model_type": "gemma3n_text", "num_kv_shared_layers": 0)", {streams}}};
  for (const auto& [keys, parts] : cases) {
    model::Job job = small_job(keys);
    const NodeSpec node{.gpus_per_node = 1, .nvlink = {.domain = 1}};
    EXPECT_EQ(model::unvalidated_parts(job, node), parts) << keys;
    job.compute = model::MeasuredCompute{};
    EXPECT_THAT(model::unvalidated_parts(job, node), testing::IsEmpty()) << keys;
  }
}

TEST(Families, AxesThatAreNotModelledForAMixerAreRefused) {
  model::Job job = small_job(small_falcon_h1);
  job.gpus = job.tensor = 2;
  EXPECT_THROW(model::check_mesh(job), InputError);
  std::swap(job.tensor, job.context);
  EXPECT_THROW(model::check_mesh(job), InputError);
  job.framework = model::Framework::axolotl;
  EXPECT_NO_THROW(model::check_mesh(job));
  job.model = small_job(R"("model_type": "jamba")").model;
  EXPECT_THROW(model::check_mesh(job), InputError);
}

TEST(Families, SettingsThatAreNotModelledAreRefused) {
  for (const std::string_view keys :
       {R"("model_type": "falcon", "alibi": true)", R"("model_type": "phi", "qk_layernorm": true)",
        R"("model_type": "phi", "tie_word_embeddings": true)",
        R"("model_type": "arcee", "hidden_act": "mish")",
        R"("model_type": "nemotron_h", "hybrid_override_pattern": "MX")",
        R"("model_type": "nemotron_h", "hybrid_override_pattern": "")",
        R"("model_type": "jamba", "attn_layer_offset": 8)",
        R"("model_type": "bamba", "attn_layer_indices": [7])"})
    EXPECT_THROW(small_job(keys), InputError) << keys;
}

}  // namespace
}  // namespace busgauge
