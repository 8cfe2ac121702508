// The file that nccl-tests writes with -J, versions 1 to 3.

#include <limits>

#include "core/settings.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "formats/json_record.hpp"
#include "formats/measurement_files.hpp"
#include "formats/nccl_tests/launch.hpp"
#include "formats/read_points.hpp"

namespace busgauge::formats {
namespace {

constexpr std::uint64_t newest_json_log_version = 3;
constexpr int most_gpus_of_a_process = 1024;

std::vector<std::string_view> json_log_texts(const JsonRecord& record, std::string_view key) {
  std::vector<std::string_view> texts;
  if (!record.find(key)) return texts;
  for (const JsonValue item : record.get<JsonArray>(key))
    texts.push_back(json_as<std::string_view>(item, key));
  return texts;
}

// The file lists only the first GPU of each process.
std::vector<LoggedDevice> json_log_devices(const JsonRecord& config) {
  static constexpr std::size_t longest_name = 256;
  const int gpus_each =
      config.integer("nthreads", most_gpus_of_a_process) * config.integer("ngpus", most_gpus_of_a_process);
  std::vector<LoggedDevice> devices;
  for (const JsonValue value : config.get<JsonArray>("devices")) {
    const JsonRecord first(value, "devices");
    if (devices.size() + gpus_each > most_ranks_in_a_file) {
      throw InputError("more than {} ranks", most_ranks_in_a_file);
    }
    const auto text = [&](std::string_view key) { return first.text(key).substr(0, longest_name); };
    for (int gpu = 0; gpu < gpus_each; ++gpu) {
      devices.push_back({.rank = static_cast<int>(devices.size()),
                         .group = first.integer("group", most_ranks_in_a_file),
                         .host = text("hostname"),
                         .index = first.integer("device", most_ranks_in_a_file) + gpu,
                         .bus_id = gpu == 0 ? text("device_hex") : "",
                         .name = text("device_info")});
    }
  }
  return devices;
}

LoggedCheck json_log_check(const JsonRecord& half) {
  if (!half.find("nwrong")) return LoggedCheck::not_applicable;
  return half.get<double>("nwrong") == 0 ? LoggedCheck::zero : LoggedCheck::nonzero;
}

void add_json_log_row(const JsonRecord& result, LoggedLaunch& launch) {
  LoggedRow row{.size = result.get<std::uint64_t>("size"), .count = result.get<std::uint64_t>("count")};
  if (std::max(row.size, row.count) > largest_size)
    throw InputError("{} bytes is not a possible size", row.size);
  if (row.size == 0) return;
  row.type = parse_data_type(result.get<std::string_view>("type"));
  if (!trim(result.get<std::string_view>("redop")).empty()) row.reduction = result.get<Reduction>("redop");
  row.root = whole_number<int>(trim(result.get<std::string_view>("root"))).value_or(-1);

  const JsonRecord half = result.record("out_of_place");
  if (half.find("cpu_time")) launch.columns->cpu_time = true;
  row.time = half.get<double>(launch.columns->cpu_time ? "cpu_time" : "time");
  if (!is_plausible_time(row.time)) throw InputError("{} us is not a possible time", row.time);
  row.algbw = half.get<double>("alg_bw");
  row.busbw = half.get<double>("bus_bw");
  if (!is_plausible_bandwidth(row.algbw) || !is_plausible_bandwidth(row.busbw))
    throw InputError("{} and {} GB/s are not possible bandwidths", row.algbw, row.busbw);
  row.check = json_log_check(half);
  if (result.find("in_place")) row.in_place_check = json_log_check(result.record("in_place"));
  launch.rows.push_back(row);
}

void read_json_log_footer(const JsonRecord& top, LoggedLaunch& launch) {
  if (top.find("out_of_bounds")) {
    launch.has_footer = true;
    launch.wrong_data = top.record("out_of_bounds").get<std::uint64_t>("count") > 0;
  }
  // The second spelling is that of files from before February 2026.
  for (const std::string_view key : {"average_bus_bandwidth", "average_bus_bandwidith"}) {
    if (top.find(key)) launch.below_minimum = top.record(key).text("okay") == "false";
  }
}

NcclTestsLog read_json_log(const JsonRecord& top, const std::string& label) {
  if (const auto version = top.get_or<std::uint64_t>("version", 1); version > newest_json_log_version) {
    throw InputError("nccl-tests JSON version {} is newer than {}; read its text output instead", version,
                     newest_json_log_version);
  }
  const JsonRecord config = top.record("config");
  LoggedLaunch launch{.where = label,
                      .has_banner = true,
                      .graph = config.get_or<double>("graph", 0) > 0,
                      .devices = json_log_devices(config),
                      .columns = LoggedColumns{}};
  if (const auto arguments = json_log_texts(top, "args"); !arguments.empty()) {
    launch.program = arguments[0].substr(arguments[0].find_last_of("/\\") + 1);
  }
  std::size_t index = 0;
  for (const JsonValue result : top.get<JsonArray>("results")) {
    try {
      add_json_log_row({result, "results"}, launch);
    } catch (const InputError& error) {
      throw InputError("results[{}]: {}", index, error.what());
    }
    ++index;
  }
  read_json_log_footer(top, launch);

  // "env" is the whole environment, credentials and all.
  NcclTestsLog log{.started = parse_utc(top.get_or<std::string_view>("start_time", "")),
                   .settings = speed_settings(json_log_texts(top, "env"))};
  if (top.find("nccl_version")) {
    log.versions["nccl"] = dotted_nccl_version(top.integer("nccl_version", std::numeric_limits<int>::max()));
  }
  // busgauge writes this file too, and its numbers must not lose their caveat.
  if (top.find("busgauge")) {
    log.backend = top.record("busgauge").get<Backend>("backend");
    log.shared_gpu = top.record("busgauge").get<bool>("shared_gpu");
  }
  log.launches.push_back(std::move(launch));
  return log;
}

}  // namespace

NcclTestsLog parse_nccl_tests_json(std::string_view text, const std::string& label) {
  JsonParser parser;
  JsonValue top;
  if (const auto error = parser.parse(text, top); error != simdjson::SUCCESS) {
    if (!trim(text).ends_with('}'))
      throw DeadLaunch("{}: the JSON is cut short, as by a run that did not finish", label);
    throw InputError("{}: the JSON is damaged or cut short: {}", label, simdjson::error_message(error));
  }
  const JsonRecord file(top, "the file");
  if (!file.find("results") || !file.find("config")) {
    throw UnknownFormat(
        "{}: this JSON is neither a result file nor nccl-tests' (it lacks 'config' or 'results'){}", label,
        file.find("points") ? "; give the file that `run --out` wrote, not a report" : "");
  }
  return located(label, [&] { return read_json_log(file, label); });
}

}  // namespace busgauge::formats
