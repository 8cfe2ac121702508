#include <gmock/gmock.h>

#include <array>
#include <fstream>
#include <set>
#include <sstream>

#include "core/text.hpp"
#include "formats/training/trainer_config.hpp"
#include "formats/training/trainer_keys.hpp"
#include "support/process.hpp"
#include "support/refusal.hpp"

namespace busgauge {
namespace {

using testing::HasSubstr;
using testing::Not;

// " strategy=fsdp2 seq-len=64 !keys_unknown:colour !key_priced_as ".
std::string said_by_trainer_file(const std::string& name, const std::string& text) {
  const test::Scratch scratch;
  formats::TrainerJob job = formats::read_trainer_configs({scratch.write(name, text).string()});
  std::string said = " ";
  for (const auto& [flag, value] : job.settings) {
    said += fmt::format("{}={} ", flag, value.setting.value);
    if (value.note) said += fmt::format("!{} ", value.note->code);
  }
  for (const Finding& finding : job.findings) {
    for (const Value& key : std::get<std::vector<Value>>(finding.evidence.at(0).value.held))
      said += fmt::format("!{}:{} ", finding.code, std::get<ForeignText>(key.held).value);
  }
  return said;
}

std::string trainer_fixture(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(test::source_folder() / "tests/data/training/trainers" / name).rdbuf();
  return text.str();
}

// A word that starts with "-" must be absent.
void expect_trainer_words(const std::string& name, const std::string& text, std::string_view expected) {
  const std::string said = said_by_trainer_file(name, text);
  for (const std::string_view word : words(expected)) {
    if (word.starts_with('-')) {
      EXPECT_THAT(said, Not(HasSubstr(fmt::format(" {}", word.substr(1))))) << text;
    } else {
      EXPECT_THAT(said, HasSubstr(fmt::format(" {} ", word))) << text;
    }
  }
}

const std::pair<const char*, const char*> trainer_fixtures[] = {
    {"axolotl.yml",
     "framework=axolotl strategy=hsdp gpus=8 shard-size=4 qlora=on quantize-experts=on dora=on "
     "lora-experts=on "
     "train-head=on sample-len=1024 kernels=fused logits=chunked tiled-mlp=on recompute=layers "
     "optimizer=adamw-4bit "
     "offload=activations,parameters sync-each-batch=on !keys_not_modelled:use_scattermoe"},
    {"llama_factory.yaml",
     "framework=llama-factory objective=orpo strategy=zero2 zero-overlap=off lora-rank=32 qlora=on "
     "seq-len=4096 "
     "kernels=fused-layers param-dtype=fp16 recompute=layers !keys_not_modelled:upcast_layernorm"},
    {"llama_factory_v1.yaml",
     "framework=llama-factory strategy=fsdp2 lora-rank=16 lora-dropout=on global-batch=64 checkpointing=off "
     "reduce-dtype=fp32 sync-each-batch=on kernels=fused-layers"},
    {"trl.yaml",
     "framework=trl objective=sft strategy=zero2 gpus=4 load-dtype=bfloat16 frozen-dtype=int8 "
     "lora-targets=all-linear "
     "sample-len=1024 kernels=fused checkpointing=off"},
    {"torchtune.yaml",
     "model=qwen2.5-1.5b-instruct strategy=fsdp2 qlora=on "
     "lora-targets=down_proj,gate_proj,o_proj,q_proj,up_proj "
     "optimizer=adamw-8bit !optimizer_paged kernels=fused logits=narrow"},
    {"torchtitan.toml",
     "model=llama-3.1-8b strategy=fsdp2 gpus=8 tp=2 pp=2 virtual-stages=2 micro-batch=1 grad-accum=4 "
     "recompute=ops "
     "kernels=fused-loss logits=whole gemm-dtype=fp8"},
    {"accelerate.yaml", "strategy=fsdp2 gpus=8 cp=2 kernels=fused logits=whole recompute=layers"},
    {"deepspeed.yaml", "strategy=zero3 optimizer=momentum offload=optimizer reduce-dtype=fp32"}};

TEST(TrainerFiles, EachFormatIsRead) {
  for (const auto& [name, expected] : trainer_fixtures)
    expect_trainer_words(name, trainer_fixture(name), std::string(expected) + " -!keys_unknown");
  expect_trainer_words("job.json", trainer_fixture("torchtitan_saved.json"),
                       "model=qwen3-8B micro-batch=2 global-batch=32 master-weights=off recompute=layers "
                       "logits=chunked !keys_not_modelled:model_spec.model -!keys_unknown");
}

// The dotted key of each line that has a value, and nothing for the other lines.
std::vector<std::string> dotted_keys(const std::vector<std::string>& lines) {
  std::vector<std::string> keys;
  std::vector<std::string> above;
  for (const std::string& line : lines) {
    const std::string name(trim(text_until(line, ":=")));
    if (line.starts_with('[')) above = {line.substr(1, line.size() - 2)};
    if (contains(line, ":")) above.resize(line.find_first_not_of(' ') / 2);
    std::string key;
    for (const std::string& part : above) key += part + ".";
    if (line.ends_with(':')) above.push_back(name);
    keys.push_back(contains(line, ": ") || contains(line, " = ") ? key + name : "");
  }
  return keys;
}

// Without any one key, the job or its notes differ, unless a table says that the key cannot matter. And
// beside any key, at any depth, an invented one is named.
TEST(TrainerFiles, NoKeyIsSilentlyIgnored) {
  // These repeat a default, or what another key of their file says.
  const std::set<std::string> redundant{"load_in_4bit", "fsdp_version", "finetuning_type",
                                        "gradient_checkpointing"};
  for (const auto& [name, expected] : trainer_fixtures) {
    std::vector<std::string> lines;
    std::istringstream text(trainer_fixture(name));
    for (std::string line; std::getline(text, line);) lines.push_back(line);
    const auto said_with = [&, file = name](std::size_t at, const std::string& replacement) {
      std::string changed;
      for (std::size_t i = 0; i < lines.size(); ++i) changed += (i == at ? replacement : lines[i]) + "\n";
      std::string said;
      const std::string refusal = test::refusal_of([&] { said = said_by_trainer_file(file, changed); });
      return said.empty() ? refusal : said;
    };
    const std::string table(text_until(name, "."));
    const std::string whole = said_with(lines.size(), "");
    const std::vector<std::string> keys = dotted_keys(lines);
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const std::string& key = keys[i];
      if (key.empty()) continue;
      const std::string above = key.substr(0, key.rfind('.') + 1);
      const bool ignored =
          formats::is_ignored_key(table, key) ||
          (above == "fsdp_config." && formats::is_ignored_key("fsdp", key.substr(above.size())));
      if (!ignored && !redundant.contains(key)) {
        EXPECT_NE(said_with(i, ""), whole) << name << ": " << key;
      }

      const std::string invented = lines[i].substr(0, lines[i].find_first_not_of(' ')) +
                                   (table == "torchtitan" ? "invented = 3" : "invented: 3");
      const bool all_ignored =
          formats::is_ignored_key(table, above + "invented") ||
          (!above.empty() && formats::is_ignored_key(table, above.substr(0, above.size() - 1)));
      if (!all_ignored) {
        EXPECT_THAT(said_with(i, lines[i] + "\n" + invented), HasSubstr(":" + above + "invented ")) << name;
      }
    }
  }
}

TEST(TrainerFiles, TakeEachTrainersOwnDefaults) {
  const std::string lora = "base_model: m\nadapter: lora\nlora_r: 8\n";
  const std::string liger = "base_model: m\nplugins: [axolotl.integrations.liger.LigerPlugin]\n";
  const std::string packed = "base_model: m\nsample_packing: true\n";
  const std::string factory = "model_name_or_path: m\nstage: sft\n";
  const std::pair<std::string, const char*> cases[] = {
      {lora, "kernels=fused-layers -logits seq-len=512 !sequences_priced_full lora-targets=q_proj,v_proj"},
      {lora + "lora_mlp_kernel: false", "kernels=eager"},
      {lora + "trust_remote_code: true", "kernels=eager"},
      {lora + "rl: dpo\ngradient_checkpointing: true", "objective=dpo recompute=layers kernels=eager"},
      {lora + "bf16: false\nfp16: false", "param-dtype=fp32"},
      {lora + "fp16: true", "param-dtype=fp16"},
      {lora + R"(lora_target_modules: 'model.layers.[\d]+.(mlp|self_attn).(up|q)_proj')",
       "lora-targets=up_proj,q_proj -!key_priced_as"},
      {lora + R"(lora_target_modules: '.*\.layers\.(3|7)\.self_attn\.(q|v)_proj')",
       "lora-targets=q_proj,v_proj !key_priced_as"},
      {lora + "lora_target_modules: [q_proj, visual.blocks.qkv]", "lora-targets=q_proj !key_priced_as"},
      {liger + "liger_rms_norm: true", "kernels=fused-layers -logits"},
      {liger + "liger_cross_entropy: true", "kernels=fused-loss logits=whole"},
      {liger + "liger_fused_linear_cross_entropy: true", "logits=chunked"},
      {"base_model: m\nliger_fused_linear_cross_entropy: true",
       "-logits !keys_not_modelled:liger_fused_linear_cross_entropy"},
      {"base_model: m\nchunked_cross_entropy: true", "kernels=fused-loss logits=whole"},
      {"base_model: m\nplugins: [my.OwnPlugin]", "!keys_not_modelled:plugins: my.OwnPlugin"},
      {packed + "flash_attention: true", "sample-len=1024 !sample_length_assumed"},
      {packed + "flash_attention: true\nmin_sample_len: 50_000", "sample-len=50000"},
      {packed + "attn_implementation: sdpa", "-sample-len -!sequences_priced_full"},
      {"base_model: m\nbatch_size: 8\nmicro_batch_size: 2", "grad-accum=4 -global-batch"},
      {"base_model: m\nfsdp_config: {offload_params: false}", "strategy=fsdp2"},
      {"base_model: m\nfsdp: [full_shard, auto_wrap]", "strategy=fsdp1 !fsdp1_dropped"},
      {"base_model: m\nexpert_parallel_size: 2\ndp_shard_size: 2", "strategy=fsdp2 gpus=4 ep=2"},
      {"base_model: m\noptimizer: muon", "optimizer=momentum !key_priced_as"},
      {"base_model: m\nunfrozen_parameters: ['^model.language_model.*']",
       "train-encoders=off train-head=off train-embedding=on"},
      {factory, "lora-rank=8 micro-batch=8 checkpointing=on strategy=ddp -lora-targets"},
      {factory + "finetuning_type: full\nbf16: true", "load-dtype=fp32 -param-dtype -lora-rank"},
      {factory + "finetuning_type: full\npure_bf16: true", "load-dtype=bf16"},
      {factory + "finetuning_type: freeze\nfreeze_trainable_layers: 8", "train-layers=8 train-head=off"},
      {factory + "packing: true\nflash_attn: fa2", "-sample-len"},
      {factory + "neat_packing: true\nflash_attn: fa2", "sample-len=1024"},
      {factory + "pipeline_model_parallel_size: 2", "framework=megatron strategy=zero1 pp=2"},
      {"model_name_or_path: m", "framework=trl load-dtype=fp32 seq-len=1024 checkpointing=on logits=chunked"},
      {"model_name_or_path: m\nbeta: 0.1", "objective=dpo"},
      {"per_device_train_batch_size: 2\nfsdp: shard_grad_op offload",
       "strategy=fsdp1 no-reshard=on offload=parameters"}};
  for (const auto& [text, expected] : cases) expect_trainer_words("job.yml", text, expected);
}

TEST(TrainerFiles, RefuseWhatWouldBeFarOff) {
  const std::array<const char*, 3> cases[] = {
      {"job.yml", "base_model: m\nrl: grpo", "job.yml:2: rl: grpo"},
      {"job.yml", "base_model: m\nlisa_n_layers: 4", "lisa_n_layers"},
      {"job.yml", "base_model: m\nload_in_4bit: true", "no adapters"},
      {"job.yml", "base_model: m\nunfrozen_parameters: ['layers.3.mlp']", "unfrozen_parameters"},
      {"job.yml", "base_model: m\nfsdp_config: {ofload_params: true}", "'offload_params'"},
      {"job.yml", "model_name_or_path: m\nstage: ppo", "stage: ppo"},
      {"job.yml", "model_name_or_path: m\ntemplate: t\nexport_dir: out", "no training"},
      {"job.yml", "model_name_or_path: m\nnum_generations: 8", "num_generations"},
      {"job.toml", "[training]\nseq_len = ", "not valid TOML"},
      {"job.py", "", "save_config_file"}};
  for (const auto& each : cases)
    EXPECT_THAT(test::refusal_of([&] { said_by_trainer_file(each[0], each[1]); }), HasSubstr(each[2]));
}

}  // namespace
}  // namespace busgauge
