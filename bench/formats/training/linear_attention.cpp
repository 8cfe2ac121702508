// The mixers of hybrid models, and the layers that have them.

#include <algorithm>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "core/names.hpp"
#include "core/units.hpp"
#include "formats/training/architecture.hpp"

namespace busgauge::formats {
namespace {

using model::Count;
using model::Mixer;
using model::Trait;

model::LinearAttention mixer_sizes(Mixer mixer, Count hidden, const ModelSettings& settings) {
  const auto size = [&](std::string_view name) { return settings.size(name, most_heads); };
  const auto chosen = [&](std::string_view name, Count otherwise) {
    const YamlValue* value = settings.chosen(name);
    return value != nullptr ? value->integer(1, most_features) : otherwise;
  };
  model::LinearAttention sizes{.mixer = mixer,
                               .value_heads = 1,
                               .value_head_size = hidden * settings.count("mamba_expand", 16, 1),
                               .kernel = size("linear_conv_kernel_dim"),
                               .input_bias = settings.flag("mixer_input_bias"),
                               .convolution_bias = settings.flag("convolution_bias"),
                               .output_bias = settings.flag("mixer_output_bias")};
  switch (mixer) {
    case Mixer::delta_rule:
      sizes.key_width = size("linear_num_key_heads") * size("linear_key_head_dim");
      sizes.value_heads = size("linear_num_value_heads");
      sizes.value_head_size = size("linear_value_head_dim");
      break;
    case Mixer::mamba:
      sizes.key_width = sizes.state = size("mamba_d_state");
      sizes.step_rank = chosen("mamba_dt_rank", divide_up(hidden, Count{16}));
      break;
    case Mixer::mamba2:
      sizes.state = size("mamba_d_state");
      sizes.key_width = size("mamba_n_groups") * sizes.state;
      sizes.chunk = size("mamba_chunk_size");
      sizes.value_heads = size("mamba_n_heads");
      sizes.value_head_size =
          chosen("mamba_d_head",
                 std::max<Count>(1, chosen("mamba_d_ssm", sizes.value_head_size) / sizes.value_heads));
      break;
    case Mixer::short_convolution:
      break;
  }
  return sizes;
}

// Moonshot's own files have the sizes in a section, and count layers from 1.
void read_kimi_section(model::ModelShape& shape, const YamlValue& section) {
  model::LinearAttention& sizes = shape.linear_attention;
  sizes.value_heads = section.require("num_heads").integer(1, most_heads);
  sizes.value_head_size = section.require("head_dim").integer(1, most_heads);
  sizes.kernel = section.require("short_conv_kernel_size").integer(1, most_heads);
  sizes.key_width = sizes.values();
  for (model::LayerKind& layer : shape.layers) layer.full_attention = false;
  for (const YamlValue& layer : section.require("full_attn_layers").children)
    shape.layers[layer.integer(1, std::ssize(shape.layers)) - 1].full_attention = true;
}

// A class says which layers have full attention by a period, by their numbers, or by each layer's type.
void place_mixers(model::ModelShape& shape, const ModelSettings& settings) {
  const Count every = settings.count("full_attention_interval", most_layers);
  const YamlValue* offset = settings.find("attn_layer_offset");
  const Count within = offset != nullptr ? offset->integer(0, every - 1) : every - 1;
  const YamlValue* listed = settings.find("attn_layer_indices");
  for (Count i = 0; model::LayerKind & layer : shape.layers) {
    layer.full_attention = listed == nullptr && every > 0 && i % every == within;
    ++i;
  }
  if (listed != nullptr) {
    for (const YamlValue& layer : listed->children)
      shape.layers[layer.integer(0, std::ssize(shape.layers) - 1)].full_attention = true;
  }
  if (const YamlValue* section = settings.find("linear_attn_config")) {
    read_kimi_section(shape, *section);
  } else if (shape.has(Trait::decay_by_feature)) {
    shape.layers.front().full_attention = false;
  }
  read_by_layer(shape, settings.find("layer_types"), [](model::LayerKind& layer, const YamlValue& type) {
    layer.full_attention =
        type.choice(name_list("full_attention", "attention", "linear_attention", "mamba", "conv")) < 2;
  });
  for (model::LayerKind& layer : shape.layers) layer.linear_attention = !layer.full_attention;
}

}  // namespace

std::vector<model::LayerKind> one_branch_layers(const ModelSettings& settings) {
  constexpr std::string_view letters = "MM**-E";  // by which a pattern gives these types
  constexpr auto types = name_list("linear_attention", "mamba", "full_attention", "attention", "mlp", "moe");
  const YamlValue* listed = settings.find("layer_types");
  const YamlValue& given = listed != nullptr ? *listed : settings.file().require("hybrid_override_pattern");
  std::string pattern = given.scalar;
  for (const YamlValue& type : given.children) pattern += letters[type.choice(types)];
  if (pattern.empty() || std::ssize(pattern) > most_layers ||
      pattern.find_first_not_of(letters) != std::string::npos)
    throw InputError("{}: 1 to {} layers are needed, each M, *, - or E", given.where, most_layers);
  std::vector<model::LayerKind> layers;
  layers.reserve(pattern.size());
  for (const char letter : pattern) {
    layers.push_back({.full_attention = letter == '*',
                      .linear_attention = letter == 'M',
                      .feed_forward = letter == '-' || letter == 'E',
                      .sparse = letter == 'E'});
  }
  return layers;
}

void read_linear_attention(model::ModelShape& shape, Mixer mixer, const ModelSettings& settings) {
  shape.linear_attention = mixer_sizes(mixer, shape.hidden, settings);
  if (shape.has(Trait::attention_beside_mixer)) {
    for (model::LayerKind& layer : shape.layers) layer.linear_attention = true;
  } else if (!shape.has(Trait::one_branch_layers)) {
    place_mixers(shape, settings);
  }
  // Granite 4 has models of attention alone.
  if (std::ranges::none_of(shape.layers, &model::LayerKind::linear_attention))
    shape.traits.erase(Trait::linear_attention);
  const YamlValue* positions = settings.find("position_embedding_type");
  if (positions != nullptr && positions->scalar == "rope") shape.traits.erase(Trait::no_rotary);
}

}  // namespace busgauge::formats
