#include "measure/plan.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/batch_layout.hpp"
#include "core/worker_protocol.hpp"
#include "measure/size_extension.hpp"

namespace busgauge::measure {
namespace {

struct BackendDefaults {
  std::string_view sizes;
  Bytes single_size_bytes;  // large enough that bandwidth, not latency, sets the time
  Bytes least_buffer;       // room for a batch of operations
  Seconds budget;
  BatchRules batch;
};
// A held stream makes short batches steady. This one is about as long as nccl-tests', so caches count alike.
constexpr BatchRules gpu_batch{.length = Seconds(0.4e-3), .most_timed = 16};
constexpr BackendDefaults gpu_defaults{"8:1G", 64 * mib, 512 * mib, Seconds(4), gpu_batch};
constexpr BackendDefaults host_defaults{"8:16M", 4 * mib, 16 * mib, Seconds(3), {}};

constexpr Seconds longest_default_operation{5};
constexpr int single_size_samples = 5;
constexpr double single_size_budget_share = 0.1;

}  // namespace

void require_backend_support(const Plan& plan, Backend backend) {
  if (backend == Backend::nccl) return;
  if (plan.burn_in && plan.burn_in->gemm)
    throw InputError("--gemm needs the nccl backend, and this run is on host memory");
  for (const Operation& operation : plan.operations) {
    if (operation.graph || operation.registration != Registration::none) {
      throw InputError(
          "CUDA graphs and registered buffers need the nccl backend, and this run is on host memory");
    }
  }
}

std::vector<Operation> operations_like(Operation like, std::span<const DataType> types,
                                       std::vector<Reduction> reductions) {
  std::erase(reductions, Reduction::none);
  if (!traits_of(like.collective).reduces) reductions = {Reduction::none};
  if (reductions.empty()) throw InputError("{} needs a reduction, such as sum", like.collective);
  std::vector<Operation> operations;
  for (const DataType type : types) {
    like.type = type;
    for (const Reduction reduction : reductions) {
      like.reduction = reduction;
      operations.push_back(like);
    }
  }
  return operations;
}

Fingerprint fingerprint_of(const Plan& plan) {
  std::vector<std::string> operations;
  std::ranges::transform(plan.operations, std::back_inserter(operations), operation_label);
  const std::size_t topology =
      plan.topology ? std::hash<std::string>()(json_text(Json(plan.topology->nodes))) : 0;
  Fingerprint fingerprint{{"--collectives", fmt::format("{}", fmt::join(operations, "; "))},
                          {"--sizes", fmt::format("{}", fmt::join(plan.sizes, ","))},
                          {"--scopes", json_text(Json(plan.scopes))},
                          {"--topology", fmt::format("{:x}", topology)},
                          {"--budget", fmt::format("{} s", plan.budget.value_or(Seconds(0)).count())},
                          {"--no-probes", plan.probes ? "off" : "on"}};
  fingerprint["--duration"] = plan.burn_in ? fmt::format("{} s", plan.burn_in->duration.count()) : "none";
  fingerprint["--gemm"] = plan.burn_in && plan.burn_in->gemm ? "on" : "off";
  fingerprint.insert(plan.further_fingerprint.begin(), plan.further_fingerprint.end());
  return fingerprint;
}

SizedPlan size_plan(const Plan& plan, Backend backend, Bytes largest_buffer) {
  require_backend_support(plan, backend);
  const BackendDefaults& defaults = backend == Backend::nccl ? gpu_defaults : host_defaults;
  SizedPlan sized;
  std::vector<Bytes> sizes = plan.sizes.empty() ? parse_sizes(defaults.sizes, "sizes") : plan.sizes;
  const auto too_large =
      std::ranges::find_if(sizes, [&](Bytes bytes) { return slice_bytes(bytes) > largest_buffer; });
  if (too_large != sizes.end()) {
    if (too_large == sizes.begin())
      throw InputError("no size fits: the rank with least free memory has room for buffers of {}",
                       format_bytes(largest_buffer));
    sized.findings.push_back({Code::sizes_do_not_fit,
                              Severity::warning,
                              Subject::of_setting("--sizes"),
                              {{"bytes", ByteCount{*too_large}}, {"room", ByteCount{largest_buffer}}}});
    sizes.erase(too_large, sizes.end());
  }

  const Bytes room = std::bit_floor(largest_buffer);
  sized.buffer = std::max(slice_bytes(sizes.back()), std::min(defaults.least_buffer, room));
  if (plan.sizes.empty()) sized.extension_limit = extension_limit(backend, sizes.back(), largest_buffer);
  // A communicator holds on to buffers that it has registered or captured, so those cannot grow later.
  const auto pins_buffers = [](const Operation& each) {
    return each.graph || each.registration != Registration::none;
  };
  if (std::ranges::any_of(plan.operations, pins_buffers))
    sized.buffer = std::max(sized.buffer, slice_bytes(sized.extension_limit));
  const Seconds budget = plan.budget.value_or(defaults.budget);
  sized.single_size = {{cluster::operations_of(cluster::SizeCoverage::single_size),
                        {std::min(defaults.single_size_bytes, room)}},
                       {.budget = defaults.budget * single_size_budget_share,
                        .least_samples = single_size_samples,
                        .least_agreeing = single_size_samples}};
  sized.one_way = sized.single_size;
  sized.one_way.cases.operations = cluster::operations_of(cluster::SizeCoverage::one_way);
  sized.sweep = {{plan.operations, std::move(sizes)},
                 {.budget = budget,
                  .skips_refused = plan.skips_refused,
                  .stops_at_launch_noise = backend == Backend::nccl && !plan.budget,
                  .batch = defaults.batch}};
  if (plan.sizes.empty()) sized.sweep.policy.longest_operation = longest_default_operation;
  return sized;
}

std::vector<cluster::Round> rounds_of(const Plan& plan, const cluster::Placement& placement,
                                      WordFinding word) {
  std::vector<cluster::Round> rounds = cluster::plan_groups(placement, plan.scopes);
  if (!rounds.empty() || placement.rank_count() == 1) return rounds;
  throw InputError(
      "--scopes: nothing to measure. {} `busgauge topo` shows what was found, and "
      "--topology FILE replaces it",
      word(empty_scope_notes(rounds, plan.scopes).at(0)).message);
}

std::vector<Finding> empty_scope_notes(std::span<const cluster::Round> rounds,
                                       std::span<const Scope> scopes) {
  std::vector<Finding> notes;
  for (const Scope scope : scopes) {
    if (std::ranges::any_of(rounds,
                            [&](const cluster::Round& round) { return round.groups.front().scope == scope; }))
      continue;
    notes.push_back({Code::scope_empty,
                     Severity::note,
                     Subject::of_setting("--scopes"),
                     {{"scope", scope}, {std::string(name_of(scope)), true}}});
  }
  return notes;
}

}  // namespace busgauge::measure
