#include <benchmark/benchmark.h>
#include <unistd.h>

#include "formats/measurement_files.hpp"
#include "formats/result_file.hpp"
#include "formats/text_file.hpp"
#include "report/run_report.hpp"
#include "report/wording/wording.hpp"
#include "support/report_text.hpp"
#include "support/simulated_cluster.hpp"

namespace busgauge {
namespace {

constexpr Bytes benchmark_log_size = 100'000'000;

// Launches of 28 sizes on 8 GPUs, with this many debug lines inside each row.
std::string log_of_many_launches(int debug_lines) {
  std::string debug;
  for (int line = 0; line < debug_lines; ++line) {
    debug +=
        "node1:833:833 [0] NCCL INFO AllReduce: opCount 6 sendbuff 0x7f0edda00000 recvbuff 0x7f0eddc00000 "
        "count 8192 datatype 7 op 0 root 0 comm 0x55e683d8d0d0 [nranks=8] stream 0x55e683d7b470\n";
  }
  std::string launch = "# Collective test starting: all_reduce_perf\n# Using devices\n";
  for (int rank = 0; rank < 8; ++rank) {
    launch +=
        fmt::format("#  Rank {0} Group 0 Pid 833 on node1 device {0} [0000:1{0}:00] NVIDIA H200\n", rank);
  }
  launch += "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n";
  for (Bytes bytes = 8; bytes <= gib; bytes *= 2) {
    const double time_us = 20 + static_cast<double>(bytes) / 250e3;
    const double algbw = static_cast<double>(bytes) / time_us / 1e3;
    const std::string half = fmt::format("  {:7.2f}  {:6.2f}  {:6.2f}       0", time_us, algbw, 1.75 * algbw);
    launch +=
        fmt::format("{:12}  {:12}     float     sum      -1{}{}{}\n", bytes, bytes / 4, debug, half, half);
  }
  launch += "# Out of bounds values : 0 OK\n";
  std::string log;
  while (log.size() < benchmark_log_size) log += launch;
  return log;
}

std::string result_file_of_cluster(int nodes) {
  Run run = test::run_on(test::hgx_server, nodes);
  test::ClusterSimulator({}, 1, true).measure_all(run);
  // The simulator knows no latency, and the reader refuses times below a nanosecond.
  for (Point& point : run.points) {
    const Seconds time = point.time.median + from_us(10);
    point.time = {time,        12,         time * 1.01,
                  time * 0.97, time * 1.1, Interval<Seconds>{time * 0.99, time * 1.02}};
  }
  const auto path =
      std::filesystem::temp_directory_path() / fmt::format("busgauge-bench-{}.jsonl", ::getpid());
  formats::ResultWriter(path, run, report::wording_of).finish(Seconds(1));
  std::string text = formats::read_text_file(path, gib);
  std::filesystem::remove(path);
  return text;
}

void time_reading_and_showing(benchmark::State& state, const std::string& text) {
  for ([[maybe_unused]] auto iteration : state) {
    const Run run = formats::parse_measurements(text, "benchmark");
    benchmark::DoNotOptimize(test::report_text(report::run_report({&run, 1}), {}));
  }
  state.SetBytesProcessed(state.iterations() * std::ssize(text));
  state.counters["file_bytes"] = static_cast<double>(text.size());
}

void show_nccl_tests_log(benchmark::State& state) {
  time_reading_and_showing(state, log_of_many_launches(static_cast<int>(state.range(0))));
}
BENCHMARK(show_nccl_tests_log)->ArgName("debug_lines")->Arg(0)->Arg(160)->Unit(benchmark::kMillisecond);

// Repeats of 20 sizes, as a user's own benchmark writes them.
void show_csv(benchmark::State& state) {
  std::string table = "collective,ranks,nodes,bytes,time_us\n";
  for (int row = 0; table.size() < benchmark_log_size; ++row) {
    const Bytes bytes = kib << (row % 20);
    table +=
        fmt::format("all_reduce,16,2,{},{:.2f}\n", bytes, 20 + row % 7 + static_cast<double>(bytes) / 1e5);
  }
  time_reading_and_showing(state, table);
}
BENCHMARK(show_csv)->Unit(benchmark::kMillisecond);

void show_result_file(benchmark::State& state) {
  time_reading_and_showing(state, result_file_of_cluster(static_cast<int>(state.range(0))));
}
BENCHMARK(show_result_file)->ArgName("nodes")->Arg(2)->Arg(1024)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace busgauge
