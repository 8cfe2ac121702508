#include "formats/training/config_map.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "formats/text_file.hpp"
#include "formats/toml_reader.hpp"

namespace busgauge::formats {

// Digits tell real keys apart: load_in_4bit.
bool is_one_slip_apart(std::string_view typed, std::string_view wanted) {
  constexpr std::size_t shortest_guarded_key = 10;  // n_head and n_heads are both real
  if (wanted.size() < shortest_guarded_key) return false;
  while (!typed.empty() && !wanted.empty() && typed.front() == wanted.front()) {
    typed.remove_prefix(1);
    wanted.remove_prefix(1);
  }
  while (!typed.empty() && !wanted.empty() && typed.back() == wanted.back()) {
    typed.remove_suffix(1);
    wanted.remove_suffix(1);
  }
  if (typed == wanted || (!typed.empty() && is_ascii_digit(typed.front()))) {
    return false;
  }
  const bool swapped =
      typed.size() == 2 && wanted.size() == 2 && typed[0] == wanted[1] && typed[1] == wanted[0];
  return swapped || (typed.size() <= 1 && wanted.size() <= 1);
}

const YamlValue* ConfigMap::find(std::string_view key) const {
  if (const YamlValue* found = map_.find(key)) return found;
  if (const YamlValue* found = map_.find(fmt::format("{}{}", prefix_, key))) return found;
  if (mentions(key)) return nullptr;
  for (const YamlValue& child : map_.children) {
    if (child.key.starts_with('_')) continue;  // transformers saves private copies of some keys
    if (is_one_slip_apart(child.key, key))
      throw InputError("{}: unknown key; did you mean '{}'?", child.where, key);
  }
  return nullptr;
}

const YamlValue& ConfigMap::require(std::string_view key) const {
  const YamlValue* found = find(key);
  return found != nullptr ? *found : map_.require(key);
}

bool ConfigMap::mentions(std::string_view key) const {
  return std::ranges::find(map_.children, key, &YamlValue::key) != map_.children.end();
}

bool ConfigMap::flag(std::string_view key, bool otherwise) const {
  const YamlValue* found = find(key);
  return found != nullptr ? found->boolean() : otherwise;
}

YamlValue read_config_file(const std::string& path) {
  const std::string text = read_text_file(path, 4 * mib);
  return lower_case(path).ends_with(".toml") ? parse_toml(text, path) : parse_yaml(text, path);
}

}  // namespace busgauge::formats
