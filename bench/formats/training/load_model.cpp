#include "formats/training/load_model.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "cluster/catalog.hpp"
#include "core/error.hpp"
#include "formats/training/config_map.hpp"
#include "formats/training/hub.hpp"
#include "model/training/modules.hpp"

namespace busgauge::formats {
namespace {

constexpr double smallest_bare_size = 1e8;
constexpr double largest_bare_size = 1e13;

model::ModelShape catalog_model(std::string_view name) {
  const cluster::CatalogFile file = cluster::require_in_catalog("models", name, "model");
  model::ModelShape shape = model_from_config(parse_yaml(file.text, std::string(file.name)));
  shape.name = file.name;
  return shape;
}

// "meta-llama/Meta-Llama-3.1-8B-Instruct" and "llama-3.1-8b" give the same key.
std::string model_name_key(std::string_view name) {
  std::string key = lower_case(name.substr(name.rfind('/') + 1));
  if (key.starts_with("meta-")) key.erase(0, key.find('-') + 1);
  for (const std::string_view tuning :
       {"-hf", "-v0.1", "-2507", "-instruct", "-thinking", "-chat", "-it", "-pt", "-base", "-4k"}) {
    if (key.ends_with(tuning)) key.resize(key.size() - tuning.size());
  }
  std::erase_if(key, [](char c) { return c == '-' || c == '_' || c == ' '; });
  return key;
}

model::ModelShape model_from_file(std::filesystem::path path) {
  if (std::filesystem::is_directory(path)) path /= "config.json";
  model::ModelShape shape = model_from_config(read_config_file(path.string()));
  path = std::filesystem::absolute(path).lexically_normal();
  const std::filesystem::path stem = path.stem();
  shape.name = (stem == "config" ? path.parent_path().filename() : stem).string();
  if (stem.extension() == ".config") shape.name = stem.stem().string();
  return shape;
}

// Width and depth grow alike, as long as the embedding leaves room for layers. The MLP's width takes up what
// rounding leaves.
model::ModelShape scaled_llama(const std::string& size) {
  const double wanted = parse_quantity(size, "--model");
  if (wanted < smallest_bare_size || wanted > largest_bare_size) {
    throw InputError("--model: the size '{}' is not between 100M and 10T parameters", size);
  }
  std::vector<model::ModelShape> llamas;
  for (const char* name :
       {"llama-3.2-1b", "llama-3.2-3b", "llama-3.1-8b", "llama-3.1-70b", "llama-3.1-405b"}) {
    llamas.push_back(catalog_model(name));
  }
  const auto parameters = [](const model::ModelShape& shape) {
    return static_cast<double>(model::count_parameters(shape));
  };
  model::ModelShape shape = *std::ranges::min_element(llamas, {}, [&](const model::ModelShape& llama) {
    return std::abs(std::log(wanted / parameters(llama)));
  });
  const auto nearest_multiple = [](double value, model::Count step) {
    return step * std::max<model::Count>(1, std::llround(value / static_cast<double>(step)));
  };
  model::Count heads = nearest_multiple(
      static_cast<double>(shape.heads) * std::cbrt(wanted / parameters(shape)), shape.kv_heads);
  const auto embedding_of_a_head = static_cast<double>(shape.vocabulary * shape.head_size);
  while (heads > shape.kv_heads && static_cast<double>(heads) * embedding_of_a_head > wanted / 2)
    heads -= shape.kv_heads;
  shape.intermediate = shape.intermediate * heads / shape.heads;
  shape.heads = heads;
  shape.hidden = heads * shape.head_size;

  shape.layers.clear();
  const double outside = parameters(shape);
  shape.layers.resize(1);
  shape.layers.resize(nearest_multiple((wanted - outside) / (parameters(shape) - outside), 1));
  const auto of_one_feature = static_cast<double>(3 * shape.hidden * std::ssize(shape.layers));
  shape.intermediate = nearest_multiple(
      static_cast<double>(shape.intermediate) + (wanted - parameters(shape)) / of_one_feature, 8);
  shape.assumptions = {{Code::model_scaled,
                        {{"model", shape.name},
                         {"layers", shape.layers.size()},
                         {"hidden", shape.hidden},
                         {"intermediate", shape.intermediate}}}};
  shape.name = size;
  return shape;
}

}  // namespace

double parse_quantity(std::string_view text, std::string_view what) {
  constexpr std::string_view suffixes = "kmbt";
  const std::string lower = lower_case(trim(text));
  const std::size_t suffix = lower.empty() ? std::string_view::npos : suffixes.find(lower.back());
  if (suffix == std::string_view::npos) return parse_positive(text, what);
  const double quantity =
      parse_positive(lower.substr(0, lower.size() - 1), what) * std::pow(1000.0, suffix + 1);
  if (!std::isfinite(quantity)) throw InputError("{}: '{:.40}' is too large", what, text);
  return quantity;
}

model::ModelShape load_model(const std::string& argument) {
  std::error_code unreadable;
  if (std::filesystem::is_regular_file(argument, unreadable) || lower_case(argument).ends_with(".json") ||
      std::filesystem::exists(std::filesystem::path(argument) / "config.json", unreadable)) {
    return model_from_file(argument);
  }
  if (!argument.empty() && argument.find_first_not_of("0123456789.+-eEkKmMbBtT") == std::string::npos) {
    return scaled_llama(argument);
  }
  const std::vector<std::string_view> names = cluster::catalog_names("models");
  const auto match = std::ranges::find(names, model_name_key(argument), model_name_key);
  if (match != names.end()) return catalog_model(*match);
  if (is_hub_name(argument)) {
    model::ModelShape shape = model_from_config(parse_yaml(hub_config(argument), argument + "/config.json"));
    shape.name = argument;
    return shape;
  }
  throw InputError(
      "'{:.80}' is not in the catalog, where the nearest name is '{}'. For any other model, give --model its "
      "config.json, its name on the Hugging Face Hub, or a size such as 7B",
      argument, nearest_name(argument.substr(argument.rfind('/') + 1), names));
}

}  // namespace busgauge::formats
