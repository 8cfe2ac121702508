#include "model/catalog.hpp"

#include <algorithm>
#include <cctype>

#include "core/json.hpp"

namespace busgauge {
namespace {

GpuSpec gpu_from_catalog_file(const CatalogFile& file) {
  const Json entry = Json::parse(file.text);
  return {.name = std::string(file.name),
          .title = entry.at("title"),
          .architecture = entry.at("architecture").get<Architecture>(),
          .memory_gb = entry.at("memory_gb"),
          .memory = entry.at("driver_mib").get<Bytes>() * mib,
          .memory_bandwidth = Bandwidth::from_gbs(entry.at("memory_gbs")),
          .bf16_tflops = entry.at("bf16_tflops"),
          .pcie_generation = entry.at("pcie_generation"),
          .pcie_lanes = entry.at("pcie_lanes"),
          .nvlinks = entry.value("nvlinks", 0),
          .nvlink_rate = Bandwidth::from_gbs(entry.value("nvlink_gbs", 0.0)),
          .largest_bridge = entry.value("largest_bridge", 0),
          .module = entry.value("module", false),
          .p2p = entry.value("p2p", true),
          .gpudirect = entry.value("gpudirect", true),
          .integrated = entry.value("integrated", false)};
}

// A GPU goes by any name that has all the words of one of its `driver_names`.
struct DriverNamePattern {
  CatalogFile file;
  std::string required;
};

const std::vector<DriverNamePattern>& driver_name_patterns() {
  static const auto patterns = [] {
    std::vector<DriverNamePattern> all;
    for (const CatalogFile& file : catalog_files()) {
      if (file.folder != "gpus") continue;
      const Json entry = Json::parse(file.text);
      for (const Json& name : entry.at("driver_names")) all.push_back({file, name.get<std::string>()});
    }
    return all;
  }();
  return patterns;
}

}  // namespace

std::vector<std::string_view> catalog_names(std::string_view folder) {
  std::vector<std::string_view> names;
  for (const CatalogFile& file : catalog_files()) {
    if (file.folder == folder) names.push_back(file.name);
  }
  return names;
}

std::optional<CatalogFile> find_in_catalog(std::string_view folder, std::string_view name) {
  for (const CatalogFile& file : catalog_files()) {
    if (file.folder == folder && find_name(name, {&file.name, 1})) return file;
  }
  return std::nullopt;
}

CatalogFile require_in_catalog(std::string_view folder, std::string_view name, std::string_view what) {
  const auto files = catalog_files();
  const auto first = std::ranges::find(files, folder, &CatalogFile::folder);
  return first[static_cast<std::ptrdiff_t>(require_name(name, catalog_names(folder), what))];
}

GpuSpec catalog_gpu(std::string_view name) {
  return gpu_from_catalog_file(require_in_catalog("gpus", name, "GPU"));
}

std::optional<GpuSpec> gpu_from_driver_name(std::string_view driver_name) {
  std::string spaced = lower_case(driver_name);
  std::ranges::replace_if(
      spaced, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  const auto given = words(spaced);
  const auto is_given = [&](std::string_view word) { return std::ranges::find(given, word) != given.end(); };
  // These carry a full GPU's name, but not its figures.
  if (is_given("mig") || is_given("laptop")) return std::nullopt;

  const CatalogFile* best = nullptr;
  std::size_t most_words = 0;
  for (const DriverNamePattern& pattern : driver_name_patterns()) {
    const auto required = words(pattern.required);
    if (required.size() <= most_words || !std::ranges::all_of(required, is_given)) continue;
    best = &pattern.file;
    most_words = required.size();
  }
  return best != nullptr ? std::optional(gpu_from_catalog_file(*best)) : std::nullopt;
}

}  // namespace busgauge
