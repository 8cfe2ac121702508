#include "formats/training/vision_config.hpp"

#include "formats/training/config_map.hpp"

namespace busgauge {

std::vector<Extent> vision_tensors(const YamlValue& config, const ModelShape& text) {
  constexpr Count colours = 3;
  constexpr Count widest = 1 << 16;
  constexpr Count deepest = 256;
  const auto size = [&](std::string_view key, Count most) {
    return ConfigMap(config).require(key).integer(1, most);
  };
  std::vector<Extent> tensors;
  const auto linear = [&](Count outputs, Count inputs) {
    tensors.insert(tensors.end(), {{outputs, inputs}, {outputs}});
  };
  const Count hidden = size("hidden_size", widest);
  const Count intermediate = size("intermediate_size", widest);
  const Count patch = size("patch_size", deepest);
  const auto layer_norm = [&] { linear(hidden, 1); };
  const bool siglip = text.family == Family::gemma3;

  linear(hidden, colours * patch * patch * (siglip ? 1 : size("temporal_patch_size", deepest)));
  const Count side = siglip ? size("image_size", widest) / patch : 0;
  tensors.push_back({siglip ? side * side : size("num_position_embeddings", widest), hidden});
  for (Count layer = size(siglip ? "num_hidden_layers" : "depth", deepest); layer > 0; --layer) {
    layer_norm();
    for (int projection = 0; projection < 4; ++projection) linear(hidden, hidden);
    layer_norm();
    linear(intermediate, hidden);
    linear(hidden, intermediate);
  }
  layer_norm();
  if (siglip) {
    tensors.insert(tensors.end(), {{hidden, text.hidden}, {hidden}});
  } else {
    const Count merge = size("spatial_merge_size", 8);
    linear(merge * merge * hidden, merge * merge * hidden);
    linear(text.hidden, merge * merge * hidden);
  }
  return tensors;
}

}  // namespace busgauge
