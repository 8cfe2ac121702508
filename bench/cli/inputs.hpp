#pragma once

// What the commands that read measurements take from the command line.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"
#include "formats/measurement_files.hpp"
#include "formats/system_file.hpp"
#include "model/cluster.hpp"
#include "report/hide_hosts.hpp"

namespace busgauge::cli {

// `options` followed by --log-collective and --log-ranks.
std::vector<Option> with_reader_options(std::vector<Option> options);

formats::ReaderOptions reader_options(const Arguments& arguments);

// As read_files_and_folders(), with the hosts hidden in the runs and in an error.
std::vector<Run> read_runs(std::span<const std::string> paths, report::HostAliases& aliases,
                           formats::ReaderOptions options = {});

Option threshold_option();

// As a fraction.
double read_threshold(const Arguments& arguments);

struct DistinctRuns : formats::ReadRuns {
  bool first_named_again = false;  // and passed over there
};

// The runs in files and folders, as read_undamaged() gives them. A file counts once, also through a link
// such as latest.jsonl, where it is first named. The aliases learn the files' hosts; nothing is hidden yet.
DistinctRuns read_distinct_runs(std::span<const std::string> paths, const Arguments& arguments,
                                report::HostAliases& aliases);

// SYSTEM is a catalog name, a system file, a file of measurements, or a folder of such files from one system.
// An argument may list several, with commas. With `gpus`, a bare GPU name stands for the usual servers that
// hold as many.
std::vector<model::ClusterModel> load_systems(const std::vector<std::string>& arguments,
                                              report::HostAliases& aliases,
                                              std::optional<int> gpus = std::nullopt);

// The items between commas, unless the whole is a path.
std::vector<std::string_view> paths_or_names(std::string_view list);

// One SYSTEM, whose hardware must be known: throws InputError for measurements that do not show it.
formats::SystemFile load_hardware(const std::string& argument, report::HostAliases& aliases);

}  // namespace busgauge::cli
