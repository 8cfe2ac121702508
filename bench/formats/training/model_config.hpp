#pragma once

#include <string>

#include "formats/yaml_reader.hpp"
#include "model/training/model_shape.hpp"

namespace busgauge {

// From a Hugging Face config.json. Throws InputError, naming it, for a model_type that is not known.
ModelShape model_from_config(const YamlValue& config);

}  // namespace busgauge
