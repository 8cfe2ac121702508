#include <gmock/gmock.h>

#include "support/process.hpp"

namespace busgauge::test {
namespace {

using testing::HasSubstr;

Outcome predict_in(const Scratch& scratch, const std::string& flags) {
  return scratch.shell("busgauge predict --format json " + flags);
}

std::string resolved_job(const Outcome& outcome) {
  const Json answer = outcome.json();
  std::string text = " ";
  for (const Json& setting : answer.at("job")) {
    text += setting.at("setting").get<std::string>() + "=" + setting.at("value").get<std::string>() + " ";
  }
  return text;
}

struct PredictFileCase {
  const char* file;
  const char* flags;
  std::vector<const char*> expected;
};

TEST(PredictConfig, ReadsTrainersFiles) {
  const Scratch scratch;
  scratch.write("ds.json", R"({"zero_optimization": {"stage": 3, "stage3_max_live_parameters": 2e8,
      "reduce_bucket_size": "auto", "offload_optimizer": {"device": "none"}}, "bf16": {"enabled": "auto"},
      "gradient_accumulation_steps": "auto"})");
  const std::vector<PredictFileCase> cases{
      {"base_model: NousResearch/Meta-Llama-3.1-8B\nadapter: qlora\nlora_r: 8\nlora_target_modules: "
       "[q_proj]\n"
       "sequence_len: 512\nmicro_batch_size: 2\ngradient_checkpointing: true\noptimizer: paged_adamw_8bit\n"
       "load_in_8bit: false\ndeepspeed:\nfsdp:\n",
       "--seq-len 64",
       {"strategy=ddp", "framework=axolotl", "qlora=on", "lora-rank=8", "lora-targets=q_proj", "seq-len=64",
        "micro-batch=2", "checkpointing=on", "optimizer=adamw-8bit"}},
      {"base_model: gpt2\nfsdp_version: 2\nfsdp_config: {reshard_after_forward: false, offload_params: "
       "false}",
       "",
       {"strategy=fsdp2", "no-reshard=on"}},
      {"base_model: gpt2\nfsdp: [full_shard, auto_wrap]\nfsdp_config: {fsdp_sharding_strategy: FULL_SHARD}",
       "",
       {"strategy=fsdp1", "no-reshard=off"}},
      {"base_model: gpt2\ndp_shard_size: 2\ndp_replicate_size: 2",
       "",
       {"strategy=hsdp", "gpus=4", "shard-size=2"}},
      {"base_model: gpt2\ndeepspeed: ds.json",
       "",
       {"strategy=zero3", "zero-max-live=2e8", "zero-reduce-bucket=auto", "zero-max-reuse=1000000000"}},
      {"base_model: org/unknown\ndeepspeed: deepspeed_configs/zero1.json",
       "--model gpt2",
       {"strategy=zero1"}},
      {"base_model: gpt2\ndeepspeed: elsewhere.json", "--config ds.json", {"strategy=zero3"}},
      {"distributed_type: FSDP\nnum_processes: 4\nfsdp_config: {fsdp_version: 2, fsdp_reshard_after_forward: "
       "true}",
       "--model gpt2",
       {"strategy=fsdp2", "gpus=4", "framework=transformers"}},
      {"distributed_type: DEEPSPEED\ndeepspeed_config: {zero_stage: 2, offload_optimizer_device: none}",
       "--model gpt2",
       {"strategy=zero2", "zero-overlap=off"}},
      {"distributed_type: 'NO'\nnum_processes: 8\nmixed_precision: fp16",
       "--model gpt2",
       {"gpus=1", "param-dtype=fp16"}},
      {"distributed_type: FSDP\nfsdp_config: {fsdp_auto_wrap_policy: SIZE_BASED_WRAP, fsdp_min_num_params: "
       "2000000}",
       "--model gpt2",
       {"strategy=fsdp1", "wrap-min-params=2000000"}},
      {"base_model: gemma-3-1b\nadapter: lora\nlora_r: 8.0\nsequence_len: 512.0\n"
       "lora_target_modules: 'model.layers.[\\d]+.(mlp|self_attn).(up|q)_proj'",
       "",
       {"lora-rank=8", "seq-len=512", "lora-targets=up_proj,q_proj"}},
      {"base_model: gemma-3-1b\nadapter: lora\nlora_r: 8\nlora_target_modules: [self_attn.v_proj]",
       "",
       {"lora-targets=v_proj"}},
      {"base_model: llama-3.2-1b\nfsdp_version: 2\nfsdp_config: {offload_params: "
       "true}\nactivation_offloading: true\n"
       "dp_shard_size: 2\ntensor_parallel_size: 2\ncontext_parallel_size: 2\nliger_rms_norm: true",
       "",
       {"strategy=fsdp2", "gpus=8", "tp=2", "cp=2", "offload=activations,parameters", "kernels=eager"}},
      {"base_model: gpt2\ndeepspeed: deepspeed_configs/zero2.json\nadapter: lora\nlora_r: 8\nload_in_8bit: "
       "true\n"
       "lora_target_linear: true",
       "",
       {"strategy=zero2", "offload=optimizer", "frozen-dtype=int8"}},
      {R"({"zero_optimization": {"stage": 3, "zero_hpz_partition_size": 4, "offload_param": {"device": "cpu"}}})",
       "--model gpt2",
       {"zero-hpz=4", "offload=parameters"}},
      {R"({"train_batch_size": 32, "zero_optimization": {"stage": 1}})",
       "--model gpt2",
       {"global-batch=32"}}};
  for (const PredictFileCase& each : cases) {
    scratch.write("job.yml", each.file);
    const Outcome outcome =
        predict_in(scratch, std::string("--system hgx-h100 --config job.yml ") + each.flags);
    ASSERT_EQ(outcome.status, 0) << each.file << outcome;
    for (const char* setting : each.expected) {
      EXPECT_THAT(resolved_job(outcome), HasSubstr(fmt::format(" {} ", setting))) << each.file;
    }
  }
}

TEST(PredictInput, RefusesByName) {
  const Scratch scratch;
  const char* config = "--model gpt2 --config in.json";
  const std::vector<PredictFileCase> cases{
      {"base_model: gpt2\nlayer_offloading: true", config, {"in.json:2: layer_offloading"}},
      {"base_model: gpt2\nactivation_offloading: disk", config, {"activation_offloading: disk"}},
      {"base_model: gpt2\nmicro_batch_sise: 2", config, {"in.json:2", "'micro_batch_size'"}},
      {"base_model: gpt2\nmicro_batch_size: -2", config, {"in.json:2", "-2"}},
      {R"({"zero_optimization": {"stage": 2, "offload_optimizer": {"device": "nvme"}}})",
       config,
       {"offload_optimizer"}},
      {"distributed_type: MEGATRON_LM", config, {"MEGATRON_LM"}},
      {"base_model: gpt2\nmodel_config: {n_layer: 2}", config, {"model_config"}},
      {"base_model: gpt2\nfsdp_version: 2\nfsdp_config: {auto_wrap_policy: SIZE_BASED_WRAP}",
       config,
       {"SIZE_BASED_WRAP"}},
      {"base_model: gpt2\nadapter: lora\nlora_r: 8\nlora_target_modules: 'layers.(3|7).(q|v)_proj'",
       config,
       {"none of the modules"}},
      {"colour: red", config, {"not an axolotl"}},
      {R"({"model_type": "mamba"})", "--model in.json", {"'mamba'"}},
      {R"({"model_type": "llama", "vocab_size": 9, "hiden_size": 8})", "--model in.json", {"'hidden_size'"}},
      {R"({"model_type": "llama", "vocab_size": 1e99})", "--model in.json", {"vocab_size"}},
      {"", "--model lama-3.1-8b", {"'llama-3.1-8b'"}},
      {"", "--model gpt2 --qlora", {"--lora-rank"}},
      {"", "--model qwen3-8b --lora-rank 4 --lora-targets q_prj", {"'q_proj'"}},
      {"", "--model gpt2 --strategy hsdp --shard-size 3", {"shard size of 3"}},
      {"", "--model gpt2 --strategy tp", {"heads"}},
      {"",
       "--model qwen3-8b --strategy ddp --tp 2 --pp 3",
       {"tp 2 x cp 1 x pp 3 is 6, which does not divide 8 GPUs"}},
      {"", "--model qwen3-8b --tp 16", {"does not divide 8 GPUs"}},
      {"", "--model qwen2.5-7b --strategy zero3 --cp 8", {"Ulysses", "28 attention heads"}},
      {"", "--model qwen3-8b --strategy fsdp2 --ep 2", {"has none"}},
      {"", "--model mixtral-8x7b --strategy fsdp2 --pp 2 --ep 8", {"ep 8 does not divide the 4 GPUs"}},
      {"", "--model mixtral-8x7b --strategy fsdp2 --gpus 6 --ep 3", {"8 experts"}},
      {"", "--model qwen3-8b --strategy zero3 --pp 2", {"whole gradients"}},
      {"", "--model gpt2 --strategy ddp --pp 8 --virtual-stages 2", {"12 layers"}},
      {"",
       "--model gpt2 --strategy ddp --pp 2 --virtual-stages 2 --grad-accum 3",
       {"multiple of its 2 ranks"}},
      {"", "--model gpt2 --strategy ddp --virtual-stages 2", {"--pp"}},
      {"", "--model gpt2 --strategy ddp --offload parameters", {"needs fsdp2"}},
      {"", "--model gpt2 --offload gradient", {"--offload"}},
      {"", "--model gpt2 --gemm-dtype fp4", {"no tensor cores for fp4"}},
      {"", "--model gpt2 --framework trl --pp 2", {"trl offers no strategy"}},
      {"", "--model gpt2 --seq-len 99999k", {"--seq-len"}},
      {"", "--model gpt2 --compute 1,nan", {"--compute"}},
      {"", "--model gpt2 --gpus 0", {"--gpus"}}};
  for (const PredictFileCase& each : cases) {
    scratch.write("in.json", each.file);
    const Outcome outcome = predict_in(scratch, std::string("--system hgx-h100 ") + each.flags);
    EXPECT_EQ(outcome.status, 2) << each.file << each.flags;
    for (const char* text : each.expected) EXPECT_THAT(outcome.err, HasSubstr(text));
  }
}

TEST(PredictWithoutAGpu, PricesCommunicationAndTakesComputeFromTheUser) {
  const Scratch scratch;
  scratch.write("link.csv",
                "collective,ranks,bytes,time_us\nall_reduce,2,1000,1\nall_reduce,2,1000000000,1000000\n");
  const std::string flags = "--system link.csv --model gpt2 --strategy ddp --tokens 1M";
  const Json unknown = predict_in(scratch, flags).json().at("predictions").at(0);
  EXPECT_NEAR(unknown.at("grad_sync_s").get<double>(), 0.248879616, 1e-6);
  for (const char* key : {"step_s", "tokens_per_s", "compute_s", "exposed_grad_sync_s", "fits", "run_s"}) {
    EXPECT_TRUE(unknown.at(key).is_null()) << key;
  }
  const Json timed = predict_in(scratch, flags + " --compute 1,2").json().at("predictions").at(0);
  const double step = timed.at("step_s");
  EXPECT_NEAR(timed.at("compute_s").get<double>(), 3, 1e-9);
  EXPECT_GT(step, 3 + 0.088);  // the last bucket cannot overlap
  EXPECT_LT(step, 3 + 0.12);
  EXPECT_NEAR(timed.at("run_s").get<double>(), 245 * step, 1e-6);
}

TEST(PredictReport, DrawsRankingScalingAndTimeline) {
  const Outcome outcome = Scratch().shell(fmt::format(
      "busgauge predict --model llama-3.2-1b --format html --system {0}/quote-a.yaml {0}/quote-b.yaml",
      (source_folder() / "docs/examples").string()));
  for (const char* text :
       {"Predicted throughput", "Predicted scaling", "The last micro-batch", "for the price"}) {
    EXPECT_THAT(outcome.out, HasSubstr(text)) << outcome.err;
  }
}

TEST(PredictReport, AnswersForEachModelAndTellsSystemsApart) {
  const Scratch scratch;
  scratch.write("a.yaml", "name: Quote\ngpu: b200");
  scratch.write("b.yaml", "name: Quote\ngpu: h100-sxm");
  scratch.write("reward.json", R"({"architectures": ["GPT2ForSequenceClassification"], "model_type": "gpt2",
      "n_embd": 64, "n_head": 2, "n_layer": 2, "n_positions": 2048, "vocab_size": 1000.0})");
  const Outcome outcome = scratch.shell(
      "busgauge predict --system a.yaml,b.yaml --model reward.json,8B,405B,mixtral-8x7b --strategy ddp "
      "--lora-rank 8 --qlora "
      "--checkpointing --format markdown");
  for (const char* text :
       {"Quote (a.yaml), 8B", "405B does not fit", "--strategy fsdp2", "GPT2ForSequenceClassification lacks",
        "experts are counted in 4 bits", "for kernel launches"}) {
    EXPECT_THAT(outcome.out, HasSubstr(text)) << outcome.err;
  }
}

TEST(PredictJson, AccountsForATensorParallelStepInTheUsualKeys) {
  const Json job =
      predict_in(Scratch(), "--system hgx-h100 --model 8B --strategy tp").json().at("predictions").at(0);
  const auto seconds = [&](const char* key) { return job.at(key).get<double>(); };
  EXPECT_GT(seconds("grad_sync_s"), 0);
  EXPECT_EQ(seconds("grad_sync_s"), seconds("activation_sync_s"));
  EXPECT_NEAR(seconds("step_s"),
              seconds("compute_s") + seconds("exposed_grad_sync_s") + seconds("exposed_gather_s"), 1e-9);
}

TEST(PredictAccuracy, MeetsItsTargetsOnTheRecordedSteps) {
  const Outcome outcome =
      Scratch().shell((source_folder() / "tools/validate_training.py").string() + " --busgauge busgauge");
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST(PredictCorpus, PublishedConfigsGiveTheCatalogsModels) {
  const auto corpus = corpus_folder();
  if (!corpus) GTEST_SKIP() << "BUSGAUGE_CORPUS is not set";
  const Scratch scratch;
  for (const auto& entry : std::filesystem::directory_iterator(*corpus / "hf-configs")) {
    const std::string name = entry.path().stem().string();
    if (entry.path().extension() != ".json" || name == "Qwen-7B") continue;  // which needs remote code
    const Outcome outcome = predict_in(
        scratch,
        fmt::format("--system hgx-h100 --strategy fsdp2 --model {} {}", name, entry.path().string()));
    ASSERT_EQ(outcome.status, 0) << outcome;
    const Json both = outcome.json().at("predictions");
    for (const char* key : {"parameters", "step_s"})
      EXPECT_EQ(both.at(0).at(key), both.at(1).at(key)) << name;
  }
}

}  // namespace
}  // namespace busgauge::test
