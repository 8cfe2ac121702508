// The libFuzzer target for every parser of ours. BUSGAUGE_FUZZ names the one to run; tools/fuzz runs them
// all. Any outcome but an answer or an InputError is a fault.

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <functional>

#include "analysis/ranking/profile_ranking.hpp"
#include "cluster/catalog.hpp"
#include "cluster/healthy_topology.hpp"
#include "formats/job/job_files.hpp"
#include "formats/measurement_files.hpp"
#include "formats/read_points.hpp"
#include "formats/system_file.hpp"
#include "formats/text_file.hpp"
#include "formats/topology_file.hpp"
#include "formats/training/load_model.hpp"
#include "formats/training/profiler_trace.hpp"
#include "formats/training/trainer_config.hpp"
#include "model/expectation.hpp"
#include "report/profile_report.hpp"
#include "report/reports.hpp"
#include "report/run_report.hpp"
#include "support/report_text.hpp"

namespace busgauge {
namespace {

BUSGAUGE_ENUM(FuzzedParser, measurements, topology, system, model, trainer, values, job, trace)

void expect_fuzzed(const model::ClusterModel& cluster, std::span<const model::ExpectedGroup> groups) {
  model::expect_on(cluster, groups, main_collectives, std::array{kib, gib});
}

// What read_measurements promises.
bool keeps_the_promises(const Run& run) {
  const auto is_sound = [&](const Point& point) {
    return run.group_of(point).size() >= 2 && point.bytes > 0 && point.bytes <= largest_size &&
           point.time.median > Seconds(0) && std::isfinite(point.time.median.count());
  };
  return std::ranges::all_of(run.points, is_sound) &&
         (run.origin == Origin::busgauge || !run.points.empty()) &&
         std::ranges::adjacent_find(run.points, std::greater_equal(), &Point::identity) == run.points.end();
}

// Many faults are values that a parser lets through and their first user trips over. A use costs far more
// than parsing, so the input's length picks at most one.
void use_fuzzed_run(const Run& run, std::size_t length) {
  if (!keeps_the_promises(run)) std::abort();
  if (length % 8 < 2)
    test::report_text(report::run_report({&run, 1}),
                      {length % 8 == 0 ? report::Format::html : report::Format::csv});
  if (length % 8 != 2) return;
  const model::ClusterModel cluster = model::measured_cluster("input", {&run, 1}, std::nullopt);
  expect_fuzzed(cluster, model::groups_of_scope(cluster, Scope::world));
}

// What the command line holds: the first character picks the kind.
void parse_fuzzed_value(std::string_view text) {
  static const model::ClusterModel cluster =
      model::modelled_cluster(cluster::usual_servers(cluster::catalog_gpu("h100-sxm"), 16));
  if (text.empty()) return;
  const std::string_view value = text.substr(1);
  const std::array<std::function<void()>, 8> parsers{
      [&] { parse_sizes(value, "sizes"); },
      [&] {
        expect_fuzzed(cluster, std::array{model::group_of_size(cluster, parse_count(value, "size") + 1)});
      },
      [&] { parse_names<Scope>(value, "scope"); },
      [&] { formats::parse_collective(value); },
      [&] { formats::parse_data_type(value); },
      [&] { parse_positive(value, "number"); },
      [&] { formats::parse_quantity(value, "quantity"); },
      [&] {
        if (!contains(value, "/")) formats::load_model(std::string(value));
      }};
  parsers[static_cast<unsigned char>(text[0] - '0') % parsers.size()]();
}

// Some readers take only a path. The working folder is a scratch one.
std::string as_fuzzed_file(const std::string& text) {
  std::string path = fmt::format("input-{}.{}", ::getpid(), text.starts_with("[model]") ? "toml" : "json");
  std::ofstream(path) << text;
  return path;
}

void predict_fuzzed(std::string_view text) {
  static const std::vector clusters{
      model::modelled_cluster(cluster::usual_servers(cluster::catalog_gpu("h100-sxm"), 16))};
  const model::ProfiledStep step({formats::parse_profiler_trace(text, "input")});
  const report::PredictAnswer answer{.clusters = clusters,
                                     .purchase = analysis::rank_profile(step, clusters, {{2, 16}})};
  test::report_text(report::profile_report(step, answer), {});
}

// A job's files, one for each rank, with a row of tildes between them.
void triage_fuzzed(std::string_view bytes) {
  constexpr std::string_view between = "~~~~";
  JobEvidence evidence;
  for (int rank = 0; !bytes.empty(); ++rank) {
    formats::add_job_file(fmt::format("host{}", rank), bytes.substr(0, bytes.find(between)), evidence);
    bytes = rest_after(bytes, between);
  }
  test::report_text(report::triage_report(analysis::triage_job(evidence)), {});
}

void parse_fuzzed(FuzzedParser parser, std::string_view bytes) {
  const std::string text = formats::plain_text(std::string(bytes));
  switch (parser) {
    case FuzzedParser::measurements:
      use_fuzzed_run(formats::parse_measurements(text, "input"), text.size());
      break;
    case FuzzedParser::topology:
      test::report_text(report::topology_report(formats::parse_topology(text, "input")), {});
      break;
    case FuzzedParser::system:
      formats::looks_like_system_file(text);
      cluster::hardware_of(formats::parse_system_file(text, "input").topology);
      break;
    case FuzzedParser::model:
      formats::load_model(as_fuzzed_file(text));
      break;
    case FuzzedParser::trainer:
      formats::read_trainer_configs({as_fuzzed_file(text)});
      break;
    case FuzzedParser::values:
      parse_fuzzed_value(text);
      break;
    case FuzzedParser::trace:
      predict_fuzzed(text);
      break;
    case FuzzedParser::job:
      triage_fuzzed(bytes);
      break;
  }
}

}  // namespace
}  // namespace busgauge

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const char* const name = std::getenv("BUSGAUGE_FUZZ");
  static const auto parser =
      busgauge::parse_name<busgauge::FuzzedParser>(name != nullptr ? name : "", "BUSGAUGE_FUZZ");
  try {
    busgauge::parse_fuzzed(parser, {data, size});
  } catch (const busgauge::InputError&) {
    return 0;  // a refusal is the right answer to most of these inputs
  }
  return 0;
}
