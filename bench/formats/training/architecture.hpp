#pragma once

// A Hugging Face config.json, read as its class in transformers reads it. The catalog's architectures/ folder
// describes each class; docs/models.md gives the format.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "formats/training/config_map.hpp"
#include "model/training/model_shape.hpp"

namespace busgauge::formats {

BUSGAUGE_ENUM(Encoder, siglip, pixtral, qwen2_vl, qwen2_5_vl, qwen3_vl, qwen3_5, llama4, gemma4, moonvit,
              llava, smolvlm, internvl, lfm2_vl, glm4v, paddleocr_vl, gemma4_unified, voxtral, gemma3n)

struct Architecture {
  model::Family family = model::Family::llama;
  std::set<model::Trait> traits;
  std::map<model::Trait, std::string> traits_if;  // by the setting that turns it on
  std::vector<std::string> refused;               // settings that are not modelled when they are on
  model::Mixer mixer = model::Mixer::delta_rule;
  std::map<std::string, std::string, std::less<>> matrix_names;
  std::optional<Encoder> encoder;
  bool any_text_model = false;  // text_config's own model_type says which
  bool either_ties = false;     // the head is tied if the file says so at its top or in text_config
  std::map<std::string, YamlValue, std::less<>> text_defaults;  // more defaults, by text_config's model_type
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

  // Null also where the file leaves it to the class, with "auto".
  const YamlValue* chosen(std::string_view name) const;

  const ConfigMap& file() const { return config_; }

 private:
  std::string_view key_of(std::string_view name) const;

  const Architecture& architecture_;
  ConfigMap config_;
};

inline constexpr model::Count most_layers = 1024;
inline constexpr model::Count most_heads = 2048;  // and the largest head, and the most experts
inline constexpr model::Count most_hidden = 1 << 17;
inline constexpr model::Count most_features = 1 << 20;

// Calls `read` with each layer and its entry in the list, if there is one.
template <class Read>
void read_by_layer(model::ModelShape& shape, const YamlValue* list, const Read& read) {
  if (list == nullptr) return;
  if (list->children.size() != shape.layers.size())
    throw InputError("{}: {} entries for {} layers", list->where, list->children.size(), shape.layers.size());
  for (std::size_t i = 0; i < shape.layers.size(); ++i) read(shape.layers[i], list->children[i]);
}

// The layers of a model in which each has only a mixer, attention, an MLP or experts.
std::vector<model::LayerKind> one_branch_layers(const ModelSettings& settings);

// The sizes of the linear attention, and which layers have it.
void read_linear_attention(model::ModelShape& shape, model::Mixer mixer, const ModelSettings& settings);

// The tensors of the image and audio encoders in `config`, and of what joins them to a text model of that
// width.
std::vector<model::Extent> encoder_tensors(Encoder encoder, const ConfigMap& config,
                                           model::Count text_hidden);

}  // namespace busgauge::formats
