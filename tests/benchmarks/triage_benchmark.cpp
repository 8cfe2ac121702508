// The inputs are files, since reading them is most of the work. With BUSGAUGE_BENCH_INPUTS set to a folder
// they stay there, so that `busgauge triage FOLDER/logs` can be timed as a process.

#include <benchmark/benchmark.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <utility>

#include "core/lists.hpp"
#include "formats/job/job_files.hpp"
#include "formats/training/profiler_trace.hpp"
#include "report/profile_report.hpp"
#include "report/reports.hpp"
#include "support/report_text.hpp"
#include "support/staged_jobs.hpp"
#include "support/staged_traces.hpp"

namespace busgauge {
namespace {

constexpr int staged_ranks = 1024;
constexpr int staged_culprit = 777;

// `answer` says whether its result is the right one.
void time_on_files(benchmark::State& state, const std::string& name,
                   const std::function<void(const std::filesystem::path&)>& write_inputs,
                   bool (*answer)(const std::string&)) {
  namespace fs = std::filesystem;
  const char* const kept = std::getenv("BUSGAUGE_BENCH_INPUTS");
  const fs::path folder =
      kept != nullptr ? fs::path(kept) / name
                      : fs::temp_directory_path() / fmt::format("busgauge-bench-{}-{}", ::getpid(), name);
  fs::create_directories(folder);
  write_inputs(folder);
  for ([[maybe_unused]] auto iteration : state) {
    if (!answer(folder)) state.SkipWithError("the answer is wrong");
  }
  std::uintmax_t bytes = 0;
  for (const auto& file : fs::directory_iterator(folder)) bytes += file.file_size();
  state.counters["file_bytes"] = static_cast<double>(bytes);
  if (kept == nullptr) fs::remove_all(folder);
}

bool triage_folder(const std::string& folder) {
  const JobEvidence evidence = formats::read_job_files({&folder, 1});
  const analysis::Triage triage = analysis::triage_job(evidence);
  benchmark::DoNotOptimize(test::report_text(report::triage_report(triage), {}));
  return triage.culprit_ranks == std::vector{staged_culprit};
}

bool replay_profile(const std::string& folder) {
  const model::ProfiledStep step(formats::read_profiler_traces({&folder, 1}).traces);
  const report::PredictAnswer no_systems;
  benchmark::DoNotOptimize(test::report_text(report::profile_report(step, no_systems), {}));
  return std::abs(step.as_recorded().times.step / step.recorded_length() - 1) < 0.01;
}

// Three steps, with about as many operators for each kernel as a real trace has.
void write_staged_trace(const std::filesystem::path& folder) {
  constexpr int kernels_in_a_step = 70'000;
  const std::string shapes = fmt::format(R"("External id": 1642, "Input Dims": "{:150}")", "[[8, 64, 512]]");
  std::ofstream file(folder / "rank0.json");
  file << test::StagedTrace::opening(0);
  test::StagedTrace trace;
  for (int kernel = 0; kernel < 3 * kernels_in_a_step; ++kernel) {
    const double time = 20.0 * kernel;
    if (kernel % kernels_in_a_step == 0)
      trace.host_event("user_annotation", "ProfilerStep#1", time, 20.0 * kernels_in_a_step);
    for (int call = 0; call < 7; ++call) trace.host_event("cpu_op", "aten::linear", time, 5, 1, shapes);
    trace.kernel("void at::native::vectorized_elementwise_kernel<4>", 7, time, time + 5, 10, 1);
    if (kernel % 100 == 0) trace.all_reduce(time + 6, time + 15, 100, 2, 1 << 20);
    file << std::exchange(trace.events, "");
  }
  file << test::StagedTrace::closing;
}

// One file, as Slurm writes it, so that one core reads it all: NCCL's line for each call, and the program's
// own.
void write_staged_log(const std::filesystem::path& folder) {
  const auto host_of = [](int rank) { return fmt::format("node{}", rank / 8); };
  std::ofstream log(folder / "slurm-1.out");
  std::string step;
  for (int rank = 0; rank < staged_ranks; ++rank) {
    for (const char* stage : {"START", "COMPLETE"})
      log << test::init_line(host_of(rank), rank, staged_ranks, 1, stage);
    step += test::nccl_info_line(
        host_of(rank), 100 + rank,
        "AllReduce: opCount 6 sendbuff 0x7f0edda00000 recvbuff 0x7f0eddc00000 count 8192 datatype "
        "7 op 0 root 0 comm 0x1a0 [nranks=1024] stream 0x55e683d7b470");
    step += fmt::format(
        "[2027-01-02 16:44:42] rank {}: step 1200 | loss 2.0134 | grad norm 0.84 | 4210 tokens/s | 61.2 "
        "GiB\n",
        rank);
  }
  for (std::size_t written = 0; written < 1'000'000'000; written += step.size()) log << step;
  for (int rank = 0; rank < staged_ranks; ++rank)
    log << (rank == staged_culprit ? test::idle_line(rank, 20) : test::timeout_lines(rank, 21));
}

void write_staged_dumps(const std::filesystem::path& folder) {
  test::StagedDump dump;
  dump.group("0", "default_pg", first_numbers(staged_ranks));
  for (int entry = 0; entry < 2000; ++entry) dump.call("0", "all_reduce", 4096 << (entry % 8));
  const std::string behind = dump.pickle();
  const std::string waiting = dump.call("0", "all_reduce", 4096, "scheduled").pickle();
  for (int rank = 0; rank < staged_ranks; ++rank)
    std::ofstream(folder / fmt::format("trace_{}", rank)) << (rank == staged_culprit ? behind : waiting);
}

void triage_logs(benchmark::State& state) { time_on_files(state, "logs", write_staged_log, triage_folder); }
BENCHMARK(triage_logs)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);

void triage_dumps(benchmark::State& state) {
  time_on_files(state, "dumps", write_staged_dumps, triage_folder);
}
BENCHMARK(triage_dumps)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);

void predict_profile(benchmark::State& state) {
  time_on_files(state, "trace", write_staged_trace, replay_profile);
}
BENCHMARK(predict_profile)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);

}  // namespace
}  // namespace busgauge
