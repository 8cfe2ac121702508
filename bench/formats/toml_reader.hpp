#pragma once

#include <string>
#include <string_view>

#include "formats/yaml_reader.hpp"

namespace busgauge::formats {

// The same tree as parse_yaml gives. Throws InputError, with `source` and the line, for bad syntax.
YamlValue parse_toml(std::string_view text, const std::string& source);

}  // namespace busgauge::formats
