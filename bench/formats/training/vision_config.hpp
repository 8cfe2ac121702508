#pragma once

#include <vector>

#include "formats/yaml_reader.hpp"
#include "model/training/model_shape.hpp"

namespace busgauge {

// The tensors of Gemma 3's or Qwen3.5's image encoder and of what joins it to `text`.
std::vector<Extent> vision_tensors(const YamlValue& config, const ModelShape& text);

}  // namespace busgauge
