#include "formats/training/architecture.hpp"

#include <fmt/ranges.h>

#include <span>

#include "cluster/catalog.hpp"
#include "core/error.hpp"
#include "core/lists.hpp"

namespace busgauge::formats {
namespace {

Architecture read_architecture(const cluster::CatalogFile& file) {
  const YamlValue description = parse_yaml(file.text, std::string(file.name));
  description.allow_only(name_list("like", "family", "traits", "traits_if", "refused", "mixer", "matrices",
                                   "encoder", "any_text_model", "either_ties", "text_defaults", "keys",
                                   "defaults", "fixed"));
  const auto entries = [&](std::string_view key) {
    const YamlValue* found = description.find(key);
    return found != nullptr ? std::span(found->children) : std::span<const YamlValue>();
  };
  Architecture architecture;
  if (const YamlValue* like = description.find("like"))
    architecture =
        read_architecture(cluster::require_in_catalog("architectures", like->text(), "architecture"));
  if (const YamlValue* family = description.find("family"))
    architecture.family = family->name<model::Family>();
  if (const YamlValue* encoder = description.find("encoder")) architecture.encoder = encoder->name<Encoder>();
  if (const YamlValue* any = description.find("any_text_model")) architecture.any_text_model = any->boolean();
  for (const YamlValue& trait : entries("traits")) architecture.traits.insert(trait.name<model::Trait>());
  for (const YamlValue& trait : entries("traits_if"))
    architecture.traits_if[trait.name<model::Trait>()] = trait.key;
  for (const YamlValue& setting : entries("refused")) architecture.refused.push_back(setting.text());
  if (const YamlValue* mixer = description.find("mixer")) architecture.mixer = mixer->name<model::Mixer>();
  if (const YamlValue* either = description.find("either_ties")) architecture.either_ties = either->boolean();
  for (const YamlValue& name : entries("matrices")) architecture.matrix_names[name.key] = name.text();
  for (const YamlValue& values : entries("text_defaults")) architecture.text_defaults[values.key] = values;
  for (const YamlValue& key : entries("keys")) {
    architecture.keys[key.key] =
        key.children.empty() ? std::vector{key.text()} : mapped(key.children, &YamlValue::scalar);
  }
  for (const YamlValue& value : entries("defaults")) architecture.defaults[value.key] = value;
  for (const YamlValue& value : entries("fixed")) architecture.fixed[value.key] = value;
  return architecture;
}

}  // namespace

Architecture architecture_of(const YamlValue& model_type) {
  std::string_view name = model_type.text();
  if (constexpr std::string_view alone = "_text"; name.ends_with(alone)) name.remove_suffix(alone.size());
  if (const auto file = cluster::find_in_catalog("architectures", name)) return read_architecture(*file);
  throw InputError(
      "{}: the architecture '{:.80}' is not modelled. Known: {}. For a dense model, --model with its size, "
      "such as 30B, prices a Llama as large",
      model_type.where, model_type.text(), fmt::join(cluster::catalog_names("architectures"), ", "));
}

std::string_view ModelSettings::key_of(std::string_view name) const {
  const auto own = architecture_.keys.find(name);
  if (own == architecture_.keys.end()) return name;
  for (const std::string& key : own->second) {
    if (config_.mentions(key)) return key;
  }
  return own->second.front();
}

const YamlValue* ModelSettings::find(std::string_view name) const {
  if (const auto fixed = architecture_.fixed.find(name); fixed != architecture_.fixed.end())
    return &fixed->second;
  const auto usual = architecture_.defaults.find(name);
  if (usual == architecture_.defaults.end()) return nullptr;
  const std::string_view key = key_of(name);
  const YamlValue* given = config_.find(key);
  if (given != nullptr || config_.mentions(key)) return given;
  return usual->second.kind == YamlValue::Kind::null ? nullptr : &usual->second;
}

const YamlValue* ModelSettings::chosen(std::string_view name) const {
  const YamlValue* found = find(name);
  return found != nullptr && found->scalar != "auto" ? found : nullptr;
}

bool ModelSettings::flag(std::string_view name, bool otherwise) const {
  const YamlValue* found = find(name);
  return found != nullptr ? found->boolean() : otherwise;
}

model::Count ModelSettings::count(std::string_view name, model::Count most, model::Count otherwise) const {
  const YamlValue* found = find(name);
  return found != nullptr ? found->integer(otherwise > 0 ? 1 : 0, most) : otherwise;
}

model::Count ModelSettings::size(std::string_view name, model::Count most) const {
  const YamlValue* found = find(name);
  return (found != nullptr ? *found : config_.require(key_of(name))).integer(1, most);
}

}  // namespace busgauge::formats
