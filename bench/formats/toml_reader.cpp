#include "formats/toml_reader.hpp"

#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>

#include "core/error.hpp"

namespace busgauge::formats {
namespace {

// The library limits how deeply values nest, but not tables, which it frees by recursion.
constexpr std::ptrdiff_t most_dots_in_toml = 2000;

YamlValue toml_value(const toml::node& node, const std::string& source, const std::string& path) {
  YamlValue value{.kind = YamlValue::Kind::scalar,
                  .where = path.empty() ? source : fmt::format("{}:{}: {:.200}", source, node.source().begin.line, path)};
  if (const toml::table* table = node.as_table()) {
    value.kind = YamlValue::Kind::map;
    for (const auto& [key, child] : *table) {
      const std::string name(key.str());
      value.children.push_back(toml_value(child, source, fmt::format("{:.200}{}{}", path, path.empty() ? "" : ".", name)));
      value.children.back().key = name;
    }
  } else if (const toml::array* array = node.as_array()) {
    value.kind = YamlValue::Kind::list;
    for (const toml::node& child : *array) value.children.push_back(toml_value(child, source, path));
  } else if (const auto* text = node.as_string()) {
    value.scalar = text->get();
  } else if (const auto* truth = node.as_boolean()) {
    value.scalar = fmt::to_string(truth->get());
  } else if (const auto* integer = node.as_integer()) {
    value.scalar = fmt::to_string(integer->get());
  } else if (const auto* real = node.as_floating_point()) {
    value.scalar = fmt::to_string(real->get());
  }
  return value;
}

}  // namespace

YamlValue parse_toml(std::string_view text, const std::string& source) {
  if (std::ranges::count(text, '.') > most_dots_in_toml)
    throw InputError("{}: more than {} dots, which no trainer's file has", source, most_dots_in_toml);
  try {
    return toml_value(toml::parse(text), source, "");
  } catch (const toml::parse_error& error) {
    throw InputError("{}:{}: not valid TOML: {}", source, error.source().begin.line, error.description());
  }
}

}  // namespace busgauge::formats
