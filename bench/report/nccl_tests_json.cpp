// Version 3 of the file that nccl-tests writes with -J. Its truth values are strings.

#include "core/json.hpp"
#include "core/settings.hpp"
#include "formats/nccl_tests/launch.hpp"
#include "report/nccl_tests_table.hpp"

namespace busgauge::report {
namespace {

constexpr int nccl_tests_json_version = 3;

const char* truth_as_text(bool value) { return value ? "true" : "false"; }

Json nccl_tests_json_config(const NcclTestsJob& job, std::span<const NcclTestsRank> ranks) {
  const LoopMethod& method = job.method;
  Json devices = Json::array();
  // Only the first GPU of each process is listed.
  for (std::size_t rank = 0; rank < ranks.size(); rank += job.threads * method.ranks_per_thread) {
    const auto& [device, pid] = ranks[rank];
    devices.push_back({{"rank", device.rank},
                       {"group", device.group},
                       {"pid", pid},
                       {"hostname", device.host},
                       {"device", device.index},
                       {"device_hex", device.bus_id},
                       {"device_info", device.name}});
  }
  return {{"nthreads", job.threads},
          {"ngpus", method.ranks_per_thread},
          {"minimum_bytes", job.first_size},
          {"maximum_bytes", job.last_size},
          {job.factor > 1 ? "step_factor" : "step_bytes", job.factor > 1 ? job.factor : job.step},
          {"warmup_iters", job.warm_ups},
          {"iterations", method.loop.iterations},
          {"aggregated_iterations", method.loop.aggregated},
          {"validation", method.checks},
          {"graph", method.loop.graph_launches},
          {"blocking_collectives", truth_as_text(method.loop.blocking != Blocking::none)},
          {"per_iter_timing", truth_as_text(false)},
          {"per_iter_skip", 0},
          {"parallel_init", truth_as_text(false)},
          {"devices", devices}};
}

}  // namespace

std::string nccl_tests_json_start(const NcclTestsJob& job, const Run& run,
                                  std::span<const NcclTestsRank> ranks) {
  // nccl-tests writes the whole environment, credentials and all.
  std::vector<std::string> environment;
  for (const auto& [name, value] : own_speed_settings())
    environment.push_back(fmt::format("{}={}", name, value));
  std::string text =
      json_text({{"version", nccl_tests_json_version},
                 {"start_time", nccl_tests_local_time()},
                 {"args", job.arguments},
                 {"env", environment},
                 {"nccl_version", formats::nccl_version_code(run)},
                 {"busgauge",
                  {{"version", BUSGAUGE_VERSION}, {"backend", run.backend}, {"shared_gpu", run.shared_gpu}}},
                 {"config", nccl_tests_json_config(job, ranks)}});
  text.pop_back();  // the closing brace
  return text + R"(,"results":[)";
}

std::string nccl_tests_json_row(const NcclTestsJob& job, const NcclTestsRow& row) {
  const auto figures = [&](std::size_t half) {
    return Json{{"time", to_us(row.halves[half].time)},
                {"alg_bw", row.algbw(half)},
                {"bus_bw", row.busbw(half)},
                {"nwrong", row.shown_wrong(job, half)}};
  };
  return json_text({{"size", row.shape.bytes},
                    {"count", row.shape.count},
                    {"type", row.type_name()},
                    {"redop", row.shown_reduction()},
                    {"root", fmt::format("{:>6}", row.shown_root())},
                    {"out_of_place", figures(0)},
                    {"in_place", figures(1)},
                    {"actual_iterations", job.method.loop.iterations},
                    {"experiment_name", ""}});
}

std::string nccl_tests_json_end(const NcclTestsJob& job, const std::optional<NcclTestsTotals>& totals) {
  Json end;
  if (totals) {
    end["out_of_bounds"] = {{"count", totals->failed_checks},
                            {"okay", truth_as_text(totals->failed_checks == 0)}};
    end["average_bus_bandwidth"] = {
        {"bandwidth", totals->average_gbs()},
        {"okay", job.least_average_gbs ? truth_as_text(!totals->is_below_minimum(job)) : "unchecked"}};
    end["errors"] = Json::array({""});
  }
  end["end_time"] = nccl_tests_local_time();
  return "]," + json_text(end).substr(1) + '\n';  // without its opening brace
}

}  // namespace busgauge::report
