// Image and audio encoders, as lists of tensors. They weigh on memory and traffic, but text does not run
// them.

#include <algorithm>
#include <array>
#include <initializer_list>
#include <iterator>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/names.hpp"
#include "core/units.hpp"
#include "formats/training/architecture.hpp"

namespace busgauge::formats {
namespace {

using model::Count;

constexpr Count widest = 1 << 16;
constexpr Count deepest = 256;

// Required, unless `otherwise` is given. InternVL gives a square's side twice, in a list.
Count size_in(const ConfigMap& config, std::string_view key, Count most, Count otherwise) {
  if (otherwise > 0 && config.find(key) == nullptr) return otherwise;
  const YamlValue& value = config.require(key);
  const bool square = value.children.size() == 2 && value.children[0].scalar == value.children[1].scalar;
  return (square ? value.children[0] : value).integer(1, most);
}

class EncoderTensors {
 public:
  EncoderTensors(const YamlValue& config, Count text_hidden, std::vector<model::Extent>& tensors)
      : config_(config, "vt_"), text_(text_hidden), tensors_(tensors) {}

  void siglip() {
    siglip_tower(patches());
    add({{hidden(), text_}, {hidden()}});
  }

  void smolvlm(Count scale) {
    usual_ = {{"hidden_size", 1152},
              {"intermediate_size", 3072},
              {"num_hidden_layers", 12},
              {"image_size", 224},
              {"patch_size", 32}};
    siglip_tower(patches());
    tensors_.push_back({text_, scale * scale * hidden()});
  }

  void paddleocr_vl() {
    siglip_tower(patches());
    layer_norm(hidden());
    merger(merged() * hidden(), text_);
  }

  void lfm2_vl(const ConfigMap& whole) {
    siglip_tower(size("num_patches", widest, 256));
    if (config_.flag("vision_use_head", true)) pooling_head();
    const Count factor = size_in(whole, "downsample_factor", 8, 2);
    const Count width = size_in(whole, "projector_hidden_size", widest, 2560);
    const bool bias = whole.flag("projector_bias", true);
    if (whole.flag("projector_use_layernorm", true)) layer_norm(factor * factor * hidden());
    linear(width, factor * factor * hidden(), bias);
    linear(text_, width, bias);
  }

  // LLaVA takes a tower of any kind.
  void llava(const ConfigMap& whole) {
    const YamlValue* type = config_.find("model_type");
    if (type == nullptr || type->choice(name_list("clip_vision_model", "pixtral")) == 0) {
      add({{hidden()}, {hidden(), patch()}, {patches() + 1, hidden()}});
      layer_norm(hidden());
      biased_layers(layers(), hidden(), size("intermediate_size"));
      layer_norm(hidden());
    } else {
      usual_ = {
          {"hidden_size", 1024}, {"intermediate_size", 4096}, {"num_hidden_layers", 24}, {"patch_size", 16}};
      pixtral_tower();
    }
    const YamlValue* features = whole.find("vision_feature_layer");
    const Count joined = features != nullptr ? std::max<Count>(1, std::ssize(features->children)) : 1;
    const bool bias = whole.flag("multimodal_projector_bias", true);
    linear(text_, joined * hidden(), bias);
    linear(text_, text_, bias);
  }

  void internvl(const ConfigMap& whole) {
    const YamlValue* norm = config_.find("norm_type");
    const bool rms = norm != nullptr && norm->choice(name_list("layer_norm", "rms_norm")) == 1;
    const int vectors = (rms ? 4 : 6) + (config_.flag("use_qk_norm") ? 2 : 0);  // of norms and layer scales
    add({{1, hidden()}}, config_.flag("use_mask_token") ? 2 : 1);
    if (config_.flag("use_absolute_position_embeddings", true)) add({{1, (patches() + 1) * hidden()}});
    linear(hidden(), patch());
    for (Count layer = layers(); layer > 0; --layer) {
      add({{hidden()}}, vectors);
      for (int projection = 0; projection < 4; ++projection)
        linear(hidden(), hidden(), projection == 3 || config_.flag("attention_bias"));
      linear(size("intermediate_size"), hidden());
      linear(hidden(), size("intermediate_size"));
    }
    if (!config_.flag("use_mean_pooling", true)) layer_norm(hidden());
    const YamlValue* ratio = whole.find("downsample_ratio");
    const auto factor =
        static_cast<Count>(ratio != nullptr ? std::clamp(1 / ratio->positive(), 1.0, 8.0) : 2);
    layer_norm(factor * factor * hidden());
    linear(text_, factor * factor * hidden());
    linear(text_, text_);
  }

  void glm4v() {
    const Count out = size("out_hidden_size");
    const Count intermediate = size("intermediate_size");
    tensors_.push_back({patches(), hidden()});
    linear(hidden(), frames() * patch());
    for (Count layer = layers("depth"); layer > 0; --layer) {
      add({{hidden()}}, 2);
      linear(3 * hidden(), hidden(), config_.flag("attention_bias"));
      add({{hidden(), hidden()}, {out, hidden()}, {out, hidden()}, {hidden(), out}});
    }
    add({{out, out},
         {out},
         {out},
         {intermediate, out},
         {intermediate, out},
         {out, intermediate},
         {hidden()}});
    linear(out, merged() * hidden());
    tensors_.push_back({hidden()});
  }

  // It has no layers: patches go straight to the text model.
  void gemma4_unified() {
    const Count side = size("patch_size", deepest, 16) * size("pooling_kernel_size", 8, 3);
    const Count width = size("mm_embed_dim", widest, 3840);
    tensors_.push_back({size("mm_posemb_size", widest, 1120), 2 * width});
    layer_norm(3 * side * side);
    linear(width, 3 * side * side);
    add({{width}}, 4);
    tensors_.push_back({text_, size("output_proj_dims", widest, 3840)});
  }

  void gemma4_unified_audio() { tensors_.push_back({text_, size("audio_embed_dim", widest, 640)}); }

  // Whisper's encoder, whose keys have no bias.
  void voxtral() {
    constexpr Count window = 3;
    linear(hidden(), window * size("num_mel_bins", widest, 128));
    linear(hidden(), window * hidden());
    tensors_.push_back({size("max_source_positions", widest, 1500), hidden()});
    biased_layers(layers(), hidden(), size("intermediate_size"), false);
    layer_norm(hidden());
    add({{text_, size("intermediate_size")}, {text_, text_}});
  }

  void pixtral(Count merge) {
    pixtral_tower();
    add({{hidden()}, {hidden(), merge * merge * hidden()}, {text_, hidden()}, {text_, text_}});
  }

  void qwen2_vl() {
    const Count width = size("embed_dim", widest, 1280);
    tensors_.push_back({width, frames() * patch()});
    biased_layers(layers("depth"), width, width * size("mlp_ratio", deepest, 4));
    layer_norm(width);
    merger(merged() * width, size("hidden_size", widest, text_));
  }

  void qwen2_5_vl() {
    const Count intermediate = size("intermediate_size");
    tensors_.push_back({hidden(), frames() * patch()});
    for (Count layer = layers("depth"); layer > 0; --layer) {
      gated_layer(hidden(), 2);
      add({{3 * hidden()}, {hidden()}, {intermediate}, {intermediate}, {hidden()}});  // the biases
    }
    tensors_.push_back({hidden()});
    merger(merged() * hidden(), output());
  }

  // Qwen3-VL also feeds some of its layers to the text model, each through a merger of its own.
  void qwen3_vl(bool deep_stack) {
    constexpr std::size_t usual_deep_layers = 3;
    linear(hidden(), frames() * patch());
    tensors_.push_back({size("num_position_embeddings"), hidden()});
    biased_layers(layers("depth"), hidden(), size("intermediate_size"));
    layer_norm(hidden());
    merger(merged() * hidden(), output());
    if (!deep_stack) return;
    const YamlValue* listed = config_.find("deepstack_visual_indexes");
    for (std::size_t i = listed != nullptr ? listed->children.size() : usual_deep_layers; i > 0; --i) {
      layer_norm(merged() * hidden());
      merger(merged() * hidden(), output());
    }
  }

  void llama4() {
    const Count projected = size("projector_output_dim");
    add({{hidden()}, {patches() + 1, hidden()}, {hidden(), patch()}});
    layer_norm(hidden());
    layer_norm(hidden());
    biased_layers(layers(), hidden(), size("intermediate_size"));
    add({{size("projector_input_dim"), size("intermediate_size")},
         {projected, projected},
         {text_, size("vision_output_dim")}});
  }

  void gemma4() {
    const Count head = size("head_dim");
    add({{2, size("position_embedding_size") * hidden()}, {hidden(), patch()}});
    for (Count layer = layers(); layer > 0; --layer) {
      gated_layer(size("num_attention_heads", deepest) * head, 4);
      add({{head}, {head}});
    }
    tensors_.push_back({text_, hidden()});
  }

  // A Conformer.
  void gemma4_audio() {
    const auto [first, second] = channels("subsampling_conv_channels");
    const Count width = hidden();
    subsampling(first, second, first / 4);
    for (Count layer = layers(); layer > 0; --layer)
      conformer_layer(width / size("num_attention_heads"), size("conv_kernel_size"));
    linear(size("output_proj_dims"), width);
    tensors_.push_back({text_, size("output_proj_dims")});
  }

  // timm's mobilenetv5_300m_enc, which no config.json describes. Its tensors are listed by shape, not in
  // order.
  void gemma3n() {
    struct Repeated {
      model::Extent extent;
      int times = 0;
    };
    constexpr auto tower = std::to_array<Repeated>(
        {{{640, 1}, 111},   {{1280, 1}, 92},    {{96, 1280}, 38},   {{640, 9}, 28},     {{64, 640}, 28},
         {{2560, 1}, 26},   {{1536, 1280}, 19}, {{1280, 1536}, 19}, {{2560, 1280}, 19}, {{1280, 2560}, 19},
         {{256, 1}, 16},    {{768, 640}, 14},   {{640, 768}, 14},   {{1280, 640}, 14},  {{640, 1280}, 14},
         {{640, 25}, 8},    {{2560, 640}, 7},   {{640, 2560}, 7},   {{128, 1}, 4},      {{1024, 256}, 4},
         {{1024, 1}, 4},    {{256, 1024}, 4},   {{256, 25}, 3},     {{3840, 1}, 3},     {{64, 1}, 2},
         {{512, 1152}, 2},  {{512, 1}, 2},      {{128, 512}, 2},    {{768, 1}, 2},      {{256, 9}, 2},
         {{1536, 1}, 2},    {{640, 640}, 2},    {{2048, 1}, 2},     {{64, 27}, 1},      {{256, 576}, 1},
         {{128, 256}, 1},   {{128, 9}, 1},      {{768, 128}, 1},    {{768, 25}, 1},     {{256, 768}, 1},
         {{1536, 256}, 1},  {{1536, 25}, 1},    {{640, 1536}, 1},   {{3840, 640}, 1},   {{3840, 25}, 1},
         {{1280, 3840}, 1}, {{3840, 1920}, 1},  {{2048, 3840}, 1}});
    if (const YamlValue* name = config_.find("architecture")) name->choice(name_list("mobilenetv5_300m_enc"));
    for (const auto& [extent, times] : tower) add({extent}, times);
    gemma3n_embedder();
  }

  // A Conformer, after two convolutions that each halve the frequencies.
  void gemma3n_audio() {
    const auto [first, second] = channels("sscp_conv_channel_size");
    const Count width = hidden();
    subsampling(first, second, divide_up(size("input_feat_size"), Count{4}));
    for (Count layer = layers("conf_num_hidden_layers"); layer > 0; --layer)
      conformer_layer(width / size("conf_num_attention_heads"), size("conf_conv_kernel_size"));
    gemma3n_embedder();
  }

  void moonvit() {
    constexpr Count merged_patches = 4;
    constexpr Count positions = 64 * Count{64};
    linear(hidden(), patch());
    tensors_.push_back({positions, hidden()});
    biased_layers(layers(), hidden(), size("intermediate_size"));
    layer_norm(hidden());
    layer_norm(hidden());
    merger(merged_patches * hidden(), text_);
  }

 private:
  Count size(std::string_view key, Count most = widest, Count otherwise = 0) const {
    const auto usual = usual_.find(key);
    return size_in(config_, key, most, usual != usual_.end() ? usual->second : otherwise);
  }
  Count hidden() const { return size("hidden_size"); }
  Count layers(std::string_view key = "num_hidden_layers") const { return size(key, deepest); }
  Count output() const { return size("out_hidden_size", widest, text_); }
  Count frames() const { return size("temporal_patch_size", deepest, 2); }
  Count merged() const { return size("spatial_merge_size", 8, 2) * size("spatial_merge_size", 8, 2); }
  Count patches() const {
    const Count side = size("image_size") / size("patch_size", deepest);
    return side * side;
  }
  Count patch() const {
    return 3 * size("patch_size", deepest) * size("patch_size", deepest);
  }  // in three colours

  void add(std::initializer_list<model::Extent> extents, int times = 1) {
    while (times-- > 0) tensors_.insert(tensors_.end(), extents);
  }
  void linear(Count outputs, Count inputs, bool bias = true) {
    tensors_.push_back({outputs, inputs});
    if (bias) tensors_.push_back({outputs});
  }
  void layer_norm(Count width) { add({{width}}, 2); }

  void merger(Count width, Count outputs) {
    linear(width, width);
    linear(outputs, width);
  }

  std::pair<Count, Count> channels(std::string_view key) const {
    const YamlValue& listed = config_.require(key);
    if (listed.children.size() != 2) throw InputError("{}: two numbers are needed", listed.where);
    return {listed.children[0].integer(1, widest), listed.children[1].integer(1, widest)};
  }

  void subsampling(Count first, Count second, Count frequencies) {
    constexpr Count window = 9;
    add({{first, window}, {first}, {second, first * window}, {second}, {hidden(), frequencies * second}});
  }

  void conformer_layer(Count head, Count kernel) {
    const Count width = hidden();
    add({{4 * width, width}, {width, 4 * width}}, 2);
    add({{width, width}}, 6);
    add({{width}}, 9);
    add({{head}, {2 * width, width}, {width, kernel}});
  }

  void gemma3n_embedder() {
    add({{size("vocab_size"), hidden()}, {hidden()}, {hidden()}, {text_, hidden()}});
  }

  void siglip_tower(Count positions) {
    linear(hidden(), patch());
    tensors_.push_back({positions, hidden()});
    biased_layers(layers(), hidden(), size("intermediate_size"));
    layer_norm(hidden());
  }

  void pooling_head() {
    tensors_.push_back({1, hidden()});
    linear(3 * hidden(), hidden());
    linear(hidden(), hidden());
    layer_norm(hidden());
    linear(size("intermediate_size"), hidden());
    linear(hidden(), size("intermediate_size"));
  }

  void pixtral_tower() {
    add({{hidden(), patch()}, {hidden()}});
    for (Count layer = layers(); layer > 0; --layer) gated_layer(hidden(), 2);
  }

  void biased_layers(Count count, Count width, Count intermediate, bool key_bias = true) {
    for (; count > 0; --count) {
      layer_norm(width);
      for (int projection = 0; projection < 4; ++projection) linear(width, width, key_bias || projection > 0);
      layer_norm(width);
      linear(intermediate, width);
      linear(width, intermediate);
    }
  }

  void gated_layer(Count heads_width, int norms) {
    const Count intermediate = size("intermediate_size");
    add({{heads_width, hidden()}}, 3);
    add({{hidden(), heads_width},
         {intermediate, hidden()},
         {intermediate, hidden()},
         {hidden(), intermediate}});
    add({{hidden()}}, norms);
  }

  ConfigMap config_;                         // Moonshot's own files put "vt_" before its keys
  std::map<std::string_view, Count> usual_;  // the class's defaults, where published files rely on them
  Count text_;
  std::vector<model::Extent>& tensors_;
};

}  // namespace

std::vector<model::Extent> encoder_tensors(Encoder encoder, const ConfigMap& config, Count text_hidden) {
  std::vector<model::Extent> tensors;
  if (const YamlValue* audio = config.find("audio_config")) {
    EncoderTensors list(*audio, text_hidden, tensors);
    if (encoder == Encoder::gemma4) list.gemma4_audio();
    if (encoder == Encoder::gemma4_unified) list.gemma4_unified_audio();
    if (encoder == Encoder::gemma3n) list.gemma3n_audio();
    if (encoder == Encoder::voxtral) list.voxtral();
  }
  const YamlValue* vision = config.find("vision_config");
  if (vision == nullptr) return tensors;
  EncoderTensors list(*vision, text_hidden, tensors);
  switch (encoder) {
    case Encoder::siglip:
      list.siglip();
      break;
    case Encoder::pixtral:
      list.pixtral(size_in(config, "spatial_merge_size", 8, 2));
      break;
    case Encoder::qwen2_vl:
      list.qwen2_vl();
      break;
    case Encoder::qwen2_5_vl:
      list.qwen2_5_vl();
      break;
    case Encoder::qwen3_vl:
    case Encoder::qwen3_5:
      list.qwen3_vl(encoder == Encoder::qwen3_vl);
      break;
    case Encoder::llama4:
      list.llama4();
      break;
    case Encoder::gemma4:
      list.gemma4();
      break;
    case Encoder::moonvit:
      list.moonvit();
      break;
    case Encoder::llava:
      list.llava(config);
      break;
    case Encoder::smolvlm:
      list.smolvlm(size_in(config, "scale_factor", 8, 2));
      break;
    case Encoder::internvl:
      list.internvl(config);
      break;
    case Encoder::lfm2_vl:
      list.lfm2_vl(config);
      break;
    case Encoder::glm4v:
      list.glm4v();
      break;
    case Encoder::paddleocr_vl:
      list.paddleocr_vl();
      break;
    case Encoder::gemma4_unified:
      list.gemma4_unified();
      break;
    case Encoder::gemma3n:
      list.gemma3n();
      break;
    case Encoder::voxtral:
      break;
  }
  return tensors;
}

}  // namespace busgauge::formats
