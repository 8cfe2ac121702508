#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/training/architecture.hpp"
#include "formats/training/load_model.hpp"
#include "model/training/modules.hpp"

namespace busgauge::formats {
namespace {

using model::Count;
using model::Trait;

constexpr Count most_tokens = 1 << 30;
constexpr Count most_parameters = 100'000'000'000'000;

bool is_above_zero(const YamlValue* value) { return value != nullptr && value->bare_text() != "0"; }

void read_gpt_shape(model::ModelShape& shape, const ModelSettings& settings) {
  shape.activation =
      shape.family == model::Family::gpt2 ? model::Activation::gelu_new : model::Activation::gelu;
  shape.kv_heads = shape.heads;
  shape.head_size = shape.hidden / shape.heads;
  shape.positions = settings.size("max_position_embeddings", most_features);
  shape.intermediate = settings.count("intermediate_size", most_features,
                                      shape.hidden * settings.count("expansion_ratio", 8, 4));
  shape.qkv_bias = shape.output_bias = shape.mlp_bias = !settings.flag("no_bias");
  if (settings.flag("add_cross_attention"))
    throw InputError("{}: cross attention is not modelled", settings.find("add_cross_attention")->where);
  const YamlValue* attention = settings.find("attn_config");
  if (attention != nullptr && ConfigMap(*attention).flag("alibi")) shape.positions = 0;
}

void read_experts(model::ModelShape& shape, const ModelSettings& settings) {
  model::Experts& experts = shape.experts;
  experts.count = settings.size("num_experts", most_heads);
  experts.active = settings.size("num_experts_per_tok", experts.count);
  experts.intermediate = settings.size("moe_intermediate_size", most_features);
  experts.shared_intermediate = settings.count("shared_expert_intermediate_size", most_features) +
                                settings.count("n_shared_experts", most_heads) * experts.intermediate;
  experts.width = settings.count("moe_latent_size", most_hidden);
  if (shape.has(Trait::one_branch_layers)) return;

  const Count step = settings.count("decoder_sparse_step", most_layers, 1);
  const YamlValue* offset = settings.find("expert_layer_offset");
  const Count within_step = offset != nullptr ? offset->integer(0, step - 1) : step - 1;
  const Count first = settings.count("first_k_dense_replace", most_layers);
  const YamlValue* only = settings.find("moe_layers");
  for (Count i = 0; model::LayerKind & layer : shape.layers) {
    layer.sparse = only == nullptr && i >= first && i % step == within_step;
    ++i;
  }
  for (const auto& [listed, sparse] : {std::pair(only, true), {settings.find("mlp_only_layers"), false}}) {
    if (listed == nullptr) continue;
    for (const YamlValue& layer : listed->children)
      shape.layers[layer.integer(0, std::ssize(shape.layers) - 1)].sparse = sparse;
  }
  read_by_layer(shape, settings.find("mlp_layer_types"), [](model::LayerKind& layer, const YamlValue& type) {
    layer.sparse = type.choice(name_list("dense", "sparse")) == 1;
  });
}

void read_windows(model::ModelShape& shape, const ModelSettings& settings) {
  const Count window =
      settings.flag("use_sliding_window", true) ? settings.count("sliding_window", most_tokens) : 0;
  const Count every = settings.count("full_attention_interval", most_layers);
  const Count from = settings.count("max_window_layers", most_layers);
  for (Count i = 0; model::LayerKind & layer : shape.layers) {
    if (i >= from && (every == 0 || (i + 1) % every != 0)) layer.window = window;
    ++i;
  }
  const auto kinds = name_list(
      "full_attention", shape.has(Trait::chunked_attention) ? "chunked_attention" : "sliding_attention");
  read_by_layer(shape, settings.file().find("layer_types"),
                [&](model::LayerKind& layer, const YamlValue& kind) {
                  layer.window = kind.choice(kinds) == 1 ? window : 0;
                });
  if (shape.has(Trait::last_layer_full)) shape.layers.back().window = 0;
}

void read_latent_attention(model::ModelShape& shape, const ModelSettings& settings) {
  shape.latent = {.query_rank = settings.count("q_lora_rank", most_hidden),
                  .key_rank = settings.size("kv_lora_rank", most_hidden),
                  .rotary_size = settings.count("qk_rope_head_dim", most_heads),
                  .value_size = settings.size("v_head_dim", most_heads),
                  .index_heads = settings.count("index_n_heads", most_heads),
                  .index_size = settings.count("index_head_dim", most_heads)};
  shape.head_size = settings.size("qk_nope_head_dim", most_heads) + shape.latent.rotary_size;
  if (!shape.has(Trait::indexer)) return;
  for (model::LayerKind& layer : shape.layers) layer.indexer = true;
  read_by_layer(shape, settings.find("indexer_types"), [](model::LayerKind& layer, const YamlValue& type) {
    layer.indexer = type.choice(name_list("shared", "full")) == 1;
  });
  shape.assumptions.push_back({Code::indexer_idle});
}

// Gemma 4's layers of full attention have heads of their own, and its last layers reuse earlier keys.
void read_layer_differences(model::ModelShape& shape, const ModelSettings& settings) {
  const bool keys_are_values = settings.flag("attention_k_eq_v");
  const YamlValue* listed = settings.find("per_layer_config");
  const Count first_sharing = std::ssize(shape.layers) - settings.count("num_kv_shared_layers", most_layers);
  for (Count i = 0; model::LayerKind & layer : shape.layers) {
    layer.shares_keys = i++ >= first_sharing;
    if (layer.shares_keys && settings.flag("use_double_wide_mlp"))
      layer.intermediate = 2 * shape.intermediate;
    if (layer.window > 0) continue;
    layer.keys_are_values = keys_are_values;
    if (listed != nullptr) continue;
    layer.head_size = settings.count("global_head_dim", most_heads);
    if (keys_are_values) layer.kv_heads = settings.count("num_global_key_value_heads", shape.heads);
  }
  if (listed != nullptr) {
    for (const YamlValue& own : listed->children) {
      model::LayerKind& layer =
          shape.layers[parse_integer(own.key, own.where, 0, std::ssize(shape.layers) - 1)];
      if (const YamlValue* size = own.find("head_dim")) layer.head_size = size->integer(1, most_heads);
      if (const YamlValue* heads = own.find("num_key_value_heads"))
        layer.kv_heads = heads->integer(1, shape.heads);
    }
  }
  shape.layer_inputs = {settings.count("vocab_size_per_layer_input", most_features),
                        settings.count("hidden_size_per_layer_input", most_heads)};
}

// Falcon's first models share one key and value, or have one for each head, whatever num_kv_heads says.
void read_falcon_layout(model::ModelShape& shape, const ModelSettings& settings) {
  const bool renewed = settings.flag("new_decoder_architecture");
  if (!renewed) shape.kv_heads = settings.flag("multi_query") ? 1 : shape.heads;
  if (settings.flag("parallel_attn") && settings.count("num_ln_in_parallel_attn", 2, renewed ? 2 : 1) == 1)
    shape.traits.insert(Trait::parallel_branches);
}

Count mlp_width(Count hidden, const ModelSettings& settings) {
  if (const Count ratio = settings.count("expansion_ratio", 8); ratio > 0)
    return settings.count("intermediate_size", most_features, ratio * hidden);
  const Count width = settings.size("intermediate_size", most_features);
  if (!settings.flag("block_auto_adjust_ff_dim")) return width;
  // LFM2 states the width that an MLP without a gate would have.
  const Count narrowed = 2 * width / 3;
  const YamlValue* factor = settings.find("block_ffn_dim_multiplier");
  if (factor == nullptr) return std::max<Count>(narrowed, 1);
  const double scaled =
      std::clamp<double>(factor->positive() * static_cast<double>(narrowed), 1, most_features);
  return model::round_up_to(static_cast<Count>(scaled), settings.size("block_multiple_of", most_features));
}

// Only the classes whose MLP has no gate have this setting.
model::Activation activation_of(const YamlValue* name) {
  using enum model::Activation;
  if (name == nullptr) return gated;
  constexpr std::array kinds{gelu, gelu, gelu_new, gelu_new, relu2, xielu};
  return kinds[name->choice(
      name_list("gelu", "gelu_pytorch_tanh", "gelu_new", "gelu_fast", "relu2", "xielu"))];
}

bool has_experts(const model::ModelShape& shape, const ModelSettings& settings) {
  if (shape.has(Trait::one_branch_layers))
    return std::ranges::any_of(shape.layers, &model::LayerKind::sparse);
  if (const Count fewest = settings.count("fewest_experts", most_heads); fewest > 0)
    return settings.count("num_experts", most_heads) >= fewest;
  return settings.flag("enable_moe_block", shape.has(Trait::experts));
}

void read_traits(model::ModelShape& shape, const Architecture& architecture, const ModelSettings& settings) {
  for (const std::string& setting : architecture.refused) {
    if (settings.flag(setting))
      throw InputError("{}: this setting is not modelled", settings.find(setting)->where);
  }
  for (const auto& [trait, setting] : architecture.traits_if) {
    if (settings.flag(setting)) shape.traits.insert(trait);
  }
  if (shape.tied && shape.has(Trait::head_bias))
    throw InputError("{}: a tied output head with a bias is not modelled", settings.file().value().where);
}

void read_decoder_shape(model::ModelShape& shape, model::Mixer mixer, const ModelSettings& settings) {
  shape.kv_heads = settings.count("num_key_value_heads", shape.heads, shape.heads);
  shape.head_size = settings.count("head_dim", most_heads, shape.hidden / shape.heads);
  if (settings.find("multi_query") != nullptr) read_falcon_layout(shape, settings);
  if (const YamlValue* widths = settings.find("intermediate_size");
      widths != nullptr && !widths->children.empty()) {
    read_by_layer(shape, widths, [](model::LayerKind& layer, const YamlValue& width) {
      layer.intermediate = width.integer(1, most_features);
    });
    shape.intermediate = shape.layers.front().intermediate;
  } else {
    shape.intermediate = mlp_width(shape.hidden, settings);
  }
  shape.streams = settings.count("altup_num_inputs", 16, 1);
  shape.laurel_rank = settings.count("laurel_rank", most_hidden);
  shape.activation = activation_of(settings.find("activation"));
  shape.qkv_bias = settings.flag("qkv_bias");
  shape.output_bias = settings.flag("output_bias");
  shape.mlp_bias = settings.flag("mlp_bias");
  shape.capped_logits = is_above_zero(settings.find("final_logit_softcapping"));
  if (shape.has(Trait::latent_attention)) {
    read_latent_attention(shape, settings);
  } else if (!shape.has(Trait::linear_attention)) {
    read_windows(shape, settings);
  }
  if (shape.has(Trait::linear_attention)) read_linear_attention(shape, mixer, settings);
  read_layer_differences(shape, settings);
  if (has_experts(shape, settings)) read_experts(shape, settings);
}

// That of a classifier or an embedding model; else empty.
std::string class_without_lm_head(const ConfigMap& config) {
  const YamlValue* classes = config.value().find("architectures");
  if (classes == nullptr || classes->children.empty()) return "";
  const std::string& name = classes->children.front().text();
  return contains(name, "LM") || name.ends_with("Generation") ? "" : name;
}

// peft trains adapters beside these formats. The others, FP8 and MXFP4 among them, are unpacked first.
int packed_bits_of(const YamlValue& quantization) {
  const auto says = [&](std::string_view key, auto... names) {
    const YamlValue* value = quantization.kind == YamlValue::Kind::map ? quantization.find(key) : nullptr;
    return value != nullptr && find_name(value->scalar, name_list(names...));
  };
  if (!says("quant_method", "gptq", "awq", "aqlm", "bitsandbytes")) return 0;
  return says("bits", "8") || says("load_in_8bit", "true") ? 8 : 4;
}

// A class with an image encoder may hold a text model of any kind.
Architecture architecture_in(const ConfigMap& config) {
  Architecture whole = architecture_of(config.require("model_type"));
  const YamlValue* nested = config.find("text_config");
  const YamlValue* inner = nested != nullptr && whole.any_text_model ? nested->find("model_type") : nullptr;
  if (inner == nullptr) return whole;
  Architecture text = architecture_of(*inner);
  text.encoder = whole.encoder;
  text.either_ties = whole.either_ties;
  if (const auto more = whole.text_defaults.find(inner->text()); more != whole.text_defaults.end()) {
    for (const YamlValue& value : more->second.children) text.defaults[value.key] = value;
  }
  text.defaults["tie_word_embeddings"] = whole.defaults["tie_word_embeddings"];
  return text;
}

bool is_tied(const Architecture& architecture, const ConfigMap& top, const ModelSettings& text) {
  constexpr std::string_view key = "tie_word_embeddings";
  const bool by_text = text.find(key) != nullptr ? text.flag(key) : text.file().flag(key);
  return top.flag(key, by_text) || (architecture.either_ties && by_text);
}

}  // namespace

model::ModelShape model_from_config(const YamlValue& config) {
  const ConfigMap top(config);
  const Architecture architecture = architecture_in(top);
  const YamlValue* nested = top.find("text_config");
  const ModelSettings text(architecture, nested != nullptr ? *nested : config);

  model::ModelShape shape{.family = architecture.family, .traits = architecture.traits};
  shape.matrix_names = architecture.matrix_names;
  shape.tied = is_tied(architecture, top, text);
  read_traits(shape, architecture, text);
  shape.vocabulary = text.size("vocab_size", most_features);
  shape.hidden = text.size("hidden_size", most_hidden);
  shape.heads = text.size("num_attention_heads", std::min(most_heads, shape.hidden));
  shape.layers = shape.has(Trait::one_branch_layers)
                     ? one_branch_layers(text)
                     : std::vector<model::LayerKind>(text.size("num_hidden_layers", most_layers));
  shape.dropout = is_above_zero(text.find("resid_pdrop"));
  if (shape.family == model::Family::llama) {
    read_decoder_shape(shape, architecture.mixer, text);
  } else {
    read_gpt_shape(shape, text);
  }
  if (architecture.encoder) shape.encoders = encoder_tensors(*architecture.encoder, top, shape.hidden);
  if (!shape.encoders.empty()) shape.assumptions.push_back({Code::image_encoder_idle});
  if (const YamlValue* quantization = top.find("quantization_config")) {
    shape.assumptions.push_back({Code::weights_unpacked});
    shape.packed_bits = packed_bits_of(*quantization);
  }
  if (const std::string built = class_without_lm_head(top); !built.empty()) {
    shape.assumptions.push_back({Code::head_assumed, {{"architecture", fmt::format("{:.80}", built)}}});
  }
  if (model::count_parameters(shape) > most_parameters) {
    throw InputError("{}: the model has more than {} parameters", config.where, most_parameters);
  }
  return shape;
}

}  // namespace busgauge::formats
