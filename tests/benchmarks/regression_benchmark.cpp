#include <benchmark/benchmark.h>

#include "report/reports.hpp"
#include "support/report_text.hpp"
#include "tests/support/noisy_runs.hpp"

namespace busgauge {
namespace {

test::NoisyLauncher full_sweep_launcher() {
  test::NoisyLauncher launcher({.launch = 0.03, .point = 0.02});
  launcher.collectives = {main_collectives.begin(), main_collectives.end()};
  launcher.sizes = parse_sizes("8:1G", "sizes");
  return launcher;
}

void history_of_nights(benchmark::State& state) {
  const auto count = static_cast<int>(state.range(0));
  const auto runs =
      full_sweep_launcher().nights(count, [&](int night) { return night < count / 2 ? 1 : 1.1; });
  while (state.KeepRunning()) {
    const analysis::History history = analysis::trace_history(runs);
    benchmark::DoNotOptimize(
        test::report_text(report::history_report(history), {.format = report::Format::html}));
  }
}
BENCHMARK(history_of_nights)->Arg(10)->Arg(365)->Arg(3650)->Unit(benchmark::kMillisecond);

void compare_on_hosts(benchmark::State& state) {
  test::NoisyLauncher launcher = full_sweep_launcher();
  launcher.hosts = static_cast<int>(state.range(0));
  const auto baselines = launcher.nights(5);
  const Run run = launcher.launch(1.2);
  while (state.KeepRunning()) {
    const analysis::Comparison comparison = analysis::compare_runs(run, baselines);
    benchmark::DoNotOptimize(test::report_text(report::compare_report(comparison, std::nullopt), {}));
  }
}
BENCHMARK(compare_on_hosts)->Arg(2)->Arg(32)->Arg(1024)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace busgauge
