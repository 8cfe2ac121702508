#pragma once

// The files under bench/model/catalog/, built into the program.

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "model/system.hpp"

namespace busgauge {

struct CatalogFile {
  std::string_view folder;  // "gpus", "servers", "models"
  std::string_view name;    // without its extension
  std::string_view text;
};

// Sorted by folder and file name. The build generates the definition.
std::span<const CatalogFile> catalog_files();

std::vector<std::string_view> catalog_names(std::string_view folder);

// Names match as in find_name. The second throws InputError with the nearest name; `what` is "model" or the
// like.
std::optional<CatalogFile> find_in_catalog(std::string_view folder, std::string_view name);
CatalogFile require_in_catalog(std::string_view folder, std::string_view name, std::string_view what);

// Throws InputError with the nearest name.
GpuSpec catalog_gpu(std::string_view name);

// By the name that the driver gives: "NVIDIA A100-SXM4-40GB".
std::optional<GpuSpec> gpu_from_driver_name(std::string_view driver_name);

}  // namespace busgauge
