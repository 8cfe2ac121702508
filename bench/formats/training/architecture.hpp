#pragma once

// A Hugging Face config.json, read as its class in transformers reads it. The catalog's architectures/ folder
// describes each class; docs/models.md gives the format.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/training/config_map.hpp"
#include "model/training/model_shape.hpp"

namespace busgauge::formats {

BUSGAUGE_ENUM(Encoder, siglip, pixtral, qwen2_vl, qwen2_5_vl, qwen3_vl, qwen3_5, llama4, gemma4, moonvit)

struct Architecture {
  model::Family family = model::Family::llama;
  std::set<model::Trait> traits;
  std::optional<Encoder> encoder;
  bool any_text_model = false;  // text_config's own model_type says which
  std::map<std::string, std::vector<std::string>, std::less<>> keys;  // the class's own names for a setting
  std::map<std::string, YamlValue, std::less<>> defaults;
  std::map<std::string, YamlValue, std::less<>> fixed;  // whatever the file says
};

// Throws InputError, naming it, for a model_type that is not known.
Architecture architecture_of(const YamlValue& model_type);

// The settings of a text model, by their usual names.
class ModelSettings {
 public:
  ModelSettings(const Architecture& architecture, const YamlValue& config)
      : architecture_(architecture), config_(config) {}

  // Null if the setting has no value, or if the class has no such setting and would ignore the key.
  const YamlValue* find(std::string_view name) const;
  bool flag(std::string_view name, bool otherwise = false) const;
  model::Count count(std::string_view name, model::Count most, model::Count otherwise = 0) const;

  // At least 1, and required unless the class has a default.
  model::Count size(std::string_view name, model::Count most) const;

  const ConfigMap& file() const { return config_; }

 private:
  std::string_view key_of(std::string_view name) const;

  const Architecture& architecture_;
  ConfigMap config_;
};

// The tensors of the image and audio encoders in `config`, and of what joins them to a text model of that
// width.
std::vector<model::Extent> encoder_tensors(Encoder encoder, const ConfigMap& config,
                                           model::Count text_hidden);

}  // namespace busgauge::formats
