#include "formats/toml_reader.hpp"

#include <algorithm>
#include <exception>
#include <sstream>
#include <toml.hpp>

#include "core/error.hpp"

namespace busgauge::formats {
namespace {

// The library recurses into nested values, and its time grows with the square of a file's size.
constexpr std::size_t longest_toml = 32 * 1024;
constexpr std::ptrdiff_t most_toml_brackets = 200;
constexpr std::ptrdiff_t most_toml_dots = 1000;

// Its fourth version renamed this.
template <class Location>
std::size_t toml_line(const Location& location) {
  if constexpr (requires { location.first_line_number(); }) {
    return location.first_line_number();
  } else {
    return location.line();
  }
}

YamlValue toml_value(const toml::value& node, const std::string& source, const std::string& path) {
  YamlValue value{
      .kind = YamlValue::Kind::scalar,
      .where = path.empty() ? source : fmt::format("{}:{}: {}", source, toml_line(node.location()), path)};
  if (node.is_table()) {
    value.kind = YamlValue::Kind::map;
    for (const auto& [key, child] : node.as_table()) {
      value.children.push_back(
          toml_value(child, source, fmt::format("{:.200}{}{:.60}", path, path.empty() ? "" : ".", key)));
      value.children.back().key = key;
    }
    std::ranges::sort(value.children, {}, &YamlValue::key);
  } else if (node.is_array()) {
    value.kind = YamlValue::Kind::list;
    for (const toml::value& child : node.as_array())
      value.children.push_back(toml_value(child, source, path));
  } else if (node.is_string()) {
    value.scalar = toml::get<std::string>(node);
  } else if (node.is_boolean()) {
    value.scalar = fmt::to_string(node.as_boolean());
  } else if (node.is_integer()) {
    value.scalar = fmt::to_string(node.as_integer());
  } else if (node.is_floating()) {
    value.scalar = fmt::to_string(node.as_floating());
  }
  return value;
}

}  // namespace

YamlValue parse_toml(std::string_view text, const std::string& source) {
  if (text.size() > longest_toml || std::ranges::count(text, '.') > most_toml_dots ||
      std::ranges::count(text, '[') + std::ranges::count(text, '{') > most_toml_brackets) {
    throw InputError("{}: more than {} bytes, {} brackets or {} dots, which no trainer's TOML file has",
                     source, longest_toml, most_toml_brackets, most_toml_dots);
  }
  std::istringstream stream{std::string(text)};
  try {
    return toml_value(toml::parse(stream, source), source, "");
  } catch (const std::exception& error) {
    throw InputError("{}: not valid TOML: {:.600}", source, error.what());
  }
}

}  // namespace busgauge::formats
