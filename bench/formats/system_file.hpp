#pragma once

// The system file: docs/systems.md.

#include <string>
#include <string_view>

#include "core/minimum_busbw.hpp"
#include "formats/yaml_reader.hpp"
#include "model/cluster.hpp"

namespace busgauge::formats {

struct SystemFile {
  ClusterTopology topology;
  std::optional<model::Price> price;
  std::vector<std::string> measurements;  // files or folders measured on this hardware
  std::vector<MinimumBusbw> minimums;
  std::optional<double> host_memory;  // bytes in one node
  std::optional<model::Price> price_per_hour;
  std::optional<double> power_w;
};

// `source` names the file in errors, and the system if the file does not. What is left out takes its usual
// value and is listed in ClusterTopology::assumptions.
SystemFile parse_system_file(std::string_view text, const std::string& source);

SystemFile system_from_yaml(const YamlValue& root);

// By its content: whether a file is meant as a system file, valid or not.
bool looks_like_system_file(std::string_view text);

// YAML that reads back as the same hardware.
std::string system_file_text(const SystemFile& system);

}  // namespace busgauge::formats
