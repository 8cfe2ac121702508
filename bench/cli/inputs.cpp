#include "cli/inputs.hpp"

#include <filesystem>
#include <map>

#include "analysis/regression/reference.hpp"
#include "cluster/catalog.hpp"
#include "cluster/healthy_topology.hpp"
#include "core/error.hpp"
#include "core/lists.hpp"
#include "formats/read_points.hpp"
#include "formats/system_file.hpp"
#include "formats/text_file.hpp"

namespace busgauge::cli {
namespace {

constexpr Bytes largest_system_file = mib;

formats::SystemFile catalog_system(const std::string& name, std::optional<int> job_gpus) {
  if (const auto server = cluster::find_in_catalog("servers", name))
    return formats::parse_system_file(server->text, name);
  if (cluster::find_in_catalog("gpus", name)) {
    const GpuSpec gpu = cluster::catalog_gpu(name);
    return {job_gpus ? cluster::usual_servers(gpu, *job_gpus) : cluster::build_topology({.gpu = gpu}, 1)};
  }
  if (name.find_first_of("./") != std::string::npos) throw InputError("{}: no such file or folder", name);
  auto names = cluster::catalog_names("servers");
  const auto gpus = cluster::catalog_names("gpus");
  append(names, gpus);
  throw InputError(
      "'{}' is not a file, a folder or a catalog name; did you mean '{}'? `busgauge catalog` lists the names",
      name, nearest_name(name, names));
}

// Empty for measurements. A pipe can be read only once, so it must be a system file.
std::optional<formats::SystemFile> described_system(const std::string& argument, std::optional<int> gpus) {
  const std::filesystem::path path(argument);
  std::error_code error;
  if (!std::filesystem::exists(path, error)) return catalog_system(argument, gpus);
  if (std::filesystem::is_directory(path, error)) return std::nullopt;
  const std::string extension = lower_case(path.extension().string());
  const bool certain = extension == ".yaml" || extension == ".yml" || std::filesystem::is_fifo(path, error);
  std::string text;
  try {
    text = formats::read_text_file(path, largest_system_file);
  } catch (const InputError&) {
    if (certain) throw;
    return std::nullopt;  // measurements may be larger, and their reader reports any other error again
  }
  if (!certain && !formats::looks_like_system_file(text)) return std::nullopt;

  formats::SystemFile system = formats::parse_system_file(text, argument);
  for (std::string& measurements : system.measurements) measurements = path.parent_path() / measurements;
  return system;
}

model::ClusterModel load_measured(const std::string& name, std::span<const std::string> paths,
                                  std::optional<ClusterTopology> hardware, report::HostAliases& aliases) {
  const std::vector<Run> runs = read_runs(paths, aliases);
  if (hardware) aliases.hide(hardware->name);
  return model::measured_cluster(aliases.hidden(name), runs, std::move(hardware));
}

model::ClusterModel load_system(const std::string& argument, std::optional<int> gpus,
                                report::HostAliases& aliases) {
  const auto system = described_system(argument, gpus);
  if (!system) return load_measured(argument, {&argument, 1}, std::nullopt, aliases);
  model::ClusterModel cluster =
      system->measurements.empty()
          ? model::modelled_cluster(system->topology)
          : load_measured(system->topology.name, system->measurements, system->topology, aliases);
  cluster.price = system->price;
  cluster.host_memory = system->host_memory;
  cluster.price_per_hour = system->price_per_hour;
  cluster.power_w = system->power_w;
  std::error_code unreadable;
  cluster.bare_gpu =
      cluster::find_in_catalog("gpus", argument) && !std::filesystem::exists(argument, unreadable);
  return cluster;
}

}  // namespace

std::vector<Option> with_reader_options(std::vector<Option> options) {
  append(options,
         under_heading(
             "Incomplete nccl-tests logs",
             {{"--log-collective", "NAME", "The collective, for a log that does not show which it ran"},
              {"--log-ranks", "N", "The number of ranks, for a log that does not show it"}}));
  return options;
}

formats::ReaderOptions reader_options(const Arguments& arguments) {
  formats::ReaderOptions options;
  if (const auto name = arguments.one("--log-collective"))
    options.collective = formats::parse_collective(*name);
  if (const auto count = arguments.one("--log-ranks")) {
    options.ranks = static_cast<int>(parse_integer(*count, "--log-ranks", 2, formats::most_ranks_in_a_file));
  }
  return options;
}

std::vector<Run> read_runs(std::span<const std::string> paths, report::HostAliases& aliases,
                           formats::ReaderOptions options) {
  std::vector<std::string> hosts;
  if (aliases.enabled()) options.hosts_seen = &hosts;
  try {
    std::vector<Run> runs = formats::read_files_and_folders(paths, options);
    aliases.learn(hosts);
    return aliases.hidden(std::move(runs));
  } catch (const InputError& error) {
    aliases.learn(hosts);
    const std::string cause = aliases.hidden(std::string(error.what()));
    if (dynamic_cast<const formats::UnfinishedLaunch*>(&error) != nullptr)
      throw formats::UnfinishedLaunch("{}", cause);
    throw InputError("{}", cause);
  }
}

Option threshold_option() {
  return {"--threshold", "PERCENT",
          fmt::format("The smallest change in time that is reported (default {:g})",
                      100 * analysis::regression_policy.default_threshold)};
}

double read_threshold(const Arguments& arguments) {
  constexpr double largest_percent = 1000;
  std::optional<std::string> text = arguments.one("--threshold");
  if (!text) return analysis::regression_policy.default_threshold;
  if (text->ends_with('%')) text->pop_back();
  const double percent = parse_positive(*text, "--threshold");
  if (percent > largest_percent) throw InputError("--threshold: {} is above {}%", *text, largest_percent);
  return percent / 100;
}

DistinctRuns read_distinct_runs(std::span<const std::string> paths, const Arguments& arguments,
                                report::HostAliases& aliases) {
  std::vector<std::filesystem::path> files;
  std::map<std::string, std::size_t> places;
  bool first_named_again = false;
  for (const std::filesystem::path& path : formats::expand_folders(paths)) {
    std::error_code unreadable;  // reported when the file is read
    const std::filesystem::path real = std::filesystem::canonical(path, unreadable);
    const auto [place, added] = places.emplace((unreadable ? path : real).native(), files.size());
    if (added) files.push_back(path);
    first_named_again = first_named_again || (!added && place->second == 0);
  }
  std::vector<std::string> hosts;
  formats::ReaderOptions options = reader_options(arguments);
  if (aliases.enabled()) options.hosts_seen = &hosts;
  DistinctRuns read{formats::read_undamaged(files, options), first_named_again};
  aliases.learn(hosts);
  aliases.learn(read.runs);
  return read;
}

std::vector<model::ClusterModel> load_systems(const std::vector<std::string>& arguments,
                                              report::HostAliases& aliases, std::optional<int> gpus) {
  std::vector<std::string> given;
  for (const std::string& argument : arguments) {
    for (const std::string_view item : paths_or_names(argument)) given.emplace_back(item);
  }
  std::vector<model::ClusterModel> clusters;
  std::map<std::string, int> uses;
  clusters.reserve(given.size());
  for (const std::string& argument : given)
    ++uses[clusters.emplace_back(load_system(argument, gpus, aliases)).name()];
  // Quotes copied from one another often keep the same name.
  for (std::size_t i = 0; i < clusters.size(); ++i) {
    std::string& name = clusters[i].topology.name;
    if (uses[name] > 1) name += fmt::format(" ({})", given[i]);
    if (std::error_code unreadable; std::filesystem::exists(given[i], unreadable)) aliases.hide(name);
  }
  return clusters;
}

std::vector<std::string_view> paths_or_names(std::string_view list) {
  std::error_code unreadable;
  return std::filesystem::exists(list, unreadable) ? std::vector{list} : split(list, ',');
}

formats::SystemFile load_hardware(const std::string& argument, report::HostAliases& aliases) {
  const auto system = described_system(argument, std::nullopt);
  model::ClusterModel cluster =
      system ? model::modelled_cluster(system->topology) : load_system(argument, std::nullopt, aliases);
  if (!cluster.modelled) {
    throw InputError(
        "{} holds measurements that do not show their hardware; give a catalog name or a system file",
        aliases.hidden(argument));
  }
  if (std::error_code unreadable; std::filesystem::exists(argument, unreadable))
    aliases.hide(cluster.topology.name);
  return {.topology = cluster.topology, .minimums = system ? system->minimums : std::vector<MinimumBusbw>{}};
}

}  // namespace busgauge::cli
