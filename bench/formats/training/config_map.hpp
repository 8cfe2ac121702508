#pragma once

// Other programs' config files.

#include <string>
#include <string_view>

#include "formats/yaml_reader.hpp"

namespace busgauge::formats {

// A map in a model's config.json. It holds many keys that do not concern us, so they cannot all be
// listed; but a key one slip away from a wanted one that is absent is refused.
class ConfigMap {
 public:
  // Every key may also start with `prefix`.
  explicit ConfigMap(const YamlValue& map, std::string_view prefix = "") : map_(map), prefix_(prefix) {}

  const YamlValue& value() const { return map_; }

  // Null when the key is absent or has no value.
  const YamlValue* find(std::string_view key) const;
  const YamlValue& require(std::string_view key) const;
  bool mentions(std::string_view key) const;  // even without a value

  bool flag(std::string_view key, bool otherwise = false) const;

 private:
  const YamlValue& map_;
  std::string_view prefix_;
};

// A JSON, YAML or TOML file of at most 4 MiB.
YamlValue read_config_file(const std::string& path);

// One letter added, dropped or changed, or two swapped, in a key that is too long to have real neighbours.
bool is_one_slip_apart(std::string_view typed, std::string_view wanted);

}  // namespace busgauge::formats
