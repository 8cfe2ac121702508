#include <benchmark/benchmark.h>

#include <algorithm>

#include "analysis/ranking/limits.hpp"
#include "analysis/ranking/purchase.hpp"
#include "formats/system_file.hpp"
#include "formats/training/load_model.hpp"

namespace busgauge {
namespace {

model::ClusterModel h100_cluster_of(std::int64_t gpus) {
  return model::modelled_cluster(
      formats::parse_system_file(fmt::format("{{gpu: h100-sxm, nodes: {}}}", gpus / 8), "cluster").topology);
}

void predict_llama_70b_fsdp(benchmark::State& state) {
  const model::ClusterModel cluster = h100_cluster_of(state.range(0));
  const model::Job job{.model = formats::load_model("llama-3.3-70b"),
                       .strategy = model::Strategy::fsdp2,
                       .gpus = cluster.gpus(),
                       .recompute = model::Recompute::layers};
  while (state.KeepRunning()) benchmark::DoNotOptimize(model::predict_step(job, cluster));
}
BENCHMARK(predict_llama_70b_fsdp)->Arg(8)->Arg(512)->Arg(16384)->Arg(1 << 20)->Unit(benchmark::kMicrosecond);

void rank_every_strategy_for_llama_405b(benchmark::State& state) {
  const std::vector clusters{h100_cluster_of(state.range(0))};
  const auto strategies = all_values<model::Strategy>();
  const model::JobRequest request{.models = {formats::load_model("llama-3.1-405b")},
                                  .strategies = {strategies.begin(), strategies.end()}};
  while (state.KeepRunning()) benchmark::DoNotOptimize(analysis::rank_for_purchase(request, clusters));
}
BENCHMARK(rank_every_strategy_for_llama_405b)->Arg(8)->Arg(16384)->Unit(benchmark::kMillisecond);

void predict_llama_405b_on_every_axis(benchmark::State& state) {
  const model::ClusterModel cluster = h100_cluster_of(1024);
  const model::Job job{.model = formats::load_model("llama-3.1-405b"),
                       .strategy = model::Strategy::zero1,
                       .gpus = cluster.gpus(),
                       .tensor = 8,
                       .context = 2,
                       .pipeline = 8,
                       .virtual_stages = 8,
                       .sequence_parallel = true,
                       .seq_len = 8192,
                       .grad_accum = 192,
                       .framework = model::Framework::megatron};
  while (state.KeepRunning()) benchmark::DoNotOptimize(model::predict_step(job, cluster));
}
BENCHMARK(predict_llama_405b_on_every_axis)->Unit(benchmark::kMicrosecond);

// What --strategy all does, with nothing given but the sequence length and the global batch.
model::JobRequest open_request(const char* name, int gpus, model::Framework framework) {
  const auto strategies = all_values<model::Strategy>();
  return {.common = {.seq_len = 8192, .framework = framework},
          .models = {formats::load_model(name)},
          .strategies = {strategies.begin(), strategies.end()},
          .searched = model::Searched{true, true, true, true, true, true, true},
          .global_batch = std::max(128, 2 * gpus)};
}

void search_every_layout(benchmark::State& state, const char* name, int gpus, model::Framework framework) {
  const std::vector clusters{h100_cluster_of(gpus)};
  const model::JobRequest request = open_request(name, gpus, framework);
  while (state.KeepRunning()) benchmark::DoNotOptimize(analysis::rank_for_purchase(request, clusters));
}
BENCHMARK_CAPTURE(search_every_layout, llama_8b_on_8, "llama-3.1-8b", 8, model::Framework::torch)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(search_every_layout, qwen3_30b_a3b_on_8, "qwen3-30b-a3b", 8, model::Framework::torch)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(search_every_layout, llama_405b_on_1024, "llama-3.1-405b", 1024, model::Framework::torch)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(search_every_layout, llama_405b_on_1024_megatron, "llama-3.1-405b", 1024,
                  model::Framework::megatron)
    ->Unit(benchmark::kMillisecond);
// It does not fit, so each way to save memory is tried.
BENCHMARK_CAPTURE(search_every_layout, llama_405b_on_16, "llama-3.1-405b", 16, model::Framework::torch)
    ->Unit(benchmark::kMillisecond);

void solve_on_1024_gpus(benchmark::State& state, analysis::Unknown unknown) {
  const std::vector clusters{h100_cluster_of(1024)};
  const model::JobRequest request = open_request("llama-3.1-405b", 1024, model::Framework::megatron);
  const analysis::Goal goal{.unknown = unknown, .model_of_size = formats::load_model};
  const analysis::Terms terms{.tokens = 1e12, .deadline = std::chrono::days(90)};
  while (state.KeepRunning())
    benchmark::DoNotOptimize(analysis::solve_for_purchase(goal, request, clusters, terms));
}
BENCHMARK_CAPTURE(solve_on_1024_gpus, model, analysis::Unknown::model)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(solve_on_1024_gpus, seq_len, analysis::Unknown::seq_len)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(solve_on_1024_gpus, gpus, analysis::Unknown::gpus)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(solve_on_1024_gpus, nic, analysis::Unknown::nic)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(solve_on_1024_gpus, jobs, analysis::Unknown::jobs)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace busgauge
