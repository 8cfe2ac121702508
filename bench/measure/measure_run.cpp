#include "measure/measure_run.hpp"

#include <chrono>
#include <deque>
#include <map>

#include "analysis/burn_in/burn_in.hpp"
#include "analysis/health/counters.hpp"
#include "analysis/stragglers/stragglers.hpp"
#include "core/batch_layout.hpp"
#include "core/lists.hpp"
#include "core/text.hpp"
#include "measure/burn_in/burn_in.hpp"
#include "measure/burn_in/stall_watch.hpp"
#include "measure/link_probes.hpp"
#include "measure/size_extension.hpp"
#include "measure/survey.hpp"
#include "measure/tcp_counters.hpp"

namespace busgauge::measure {
namespace {

void require_agreement(const RunContext& context, const Plan& plan) {
  std::string text;
  for (const Finding& finding : check_agreement(context.device_set, fingerprint_of(plan))) {
    const auto [message, fix] = context.word(finding);
    text += fmt::format("\n  {}\n    {}", message, fix);
  }
  if (!text.empty()) throw InputError("the ranks disagree, so nothing was measured:{}", text);
}

void require_own_gpus(const DeviceSet& device_set) {
  const std::vector<std::vector<int>> sharing = device_set.ranks_sharing_gpus();
  if (sharing.empty()) return;
  const RankDevice& first = device_set.ranks()[sharing[0][0]];
  throw InputError(
      "ranks {} are all on GPU {} of {}. Start one rank for each GPU, or give --share-gpu to test on a "
      "shared one",
      format_ranges(sharing[0]), first.device.bus_id, first.host);
}

void require_runnable_size(const Cases& cases, std::span<const cluster::Round> rounds) {
  for (const cluster::Round& round : rounds) {
    const int ranks = std::ranges::min(round.groups, {}, &Group::size).size();
    const auto runs = [&](const Operation& operation) {
      return shape_of(operation.collective, operation.type, cases.sizes.back(), ranks).count > 0;
    };
    if (std::ranges::any_of(cases.operations, runs)) return;
  }
  throw InputError("every size is too small: these collectives need 16 bytes for each rank");
}

std::string name_of_round(std::span<const Group> groups) {
  return groups.size() == 1 ? groups[0].name : describe_round(groups);
}

// Goes on with the round that was just swept. `reserved` is the size of the devices' buffers, which may grow.
void extend_sweep(RunContext& context, const CommunicatorSet& communicators, const SizedPlan& sized,
                  Bytes& reserved, RoundsLeft later) {
  constexpr double budget_share = 0.05;  // for each doubling
  const Run& run = context.recorder.run();
  const std::size_t first_group = run.groups.size() - communicators.groups.size();
  RoundPlan step = sized.sweep;
  step.policy.budget *= budget_share;
  while (true) {
    step.cases = next_extension(run, first_group, step.cases, sized.extension_limit);
    if (step.cases.operations.empty()) return;
    if (const Bytes needed = slice_bytes(step.cases.sizes.back()); needed > reserved) {
      context.session.enter({.name = "allocating buffers"});
      context.device_set.reserve(reserved = needed);
    }
    measure_round(context, communicators, step, reserved, later, first_group);
  }
}

void measure_rounds(RunContext& context, const SizedPlan& sized, std::vector<cluster::Round> planned) {
  const auto workload_of = [&](const cluster::Round& round) -> const RoundPlan& {
    if (round.coverage == cluster::SizeCoverage::one_way) return sized.one_way;
    return round.coverage == cluster::SizeCoverage::sweep ? sized.sweep : sized.single_size;
  };
  std::deque<cluster::Round> rounds(std::make_move_iterator(planned.begin()),
                                    std::make_move_iterator(planned.end()));
  // A budget says little of how long a sweep takes: quick links stop early, and slow ones overrun it. A round
  // at one size is short either way.
  std::map<cluster::SizeCoverage, Seconds> last_took{
      {cluster::SizeCoverage::single_size, sized.single_size.policy.budget},
      {cluster::SizeCoverage::one_way, sized.one_way.policy.budget}};
  const auto rounds_left = [&]() -> RoundsLeft {
    Seconds time{};
    for (const cluster::Round& next : rounds) {
      if (!last_took.contains(next.coverage)) return {rounds.size()};
      time += last_took[next.coverage];
    }
    return {rounds.size(), time};
  };
  Bytes reserved = sized.buffer;
  while (!rounds.empty()) {
    const cluster::Round round = std::move(rounds.front());
    rounds.pop_front();
    const auto began = std::chrono::steady_clock::now();
    RoundsLeft later = rounds_left();
    if (last_took.contains(round.coverage))
      later.start =
          began + std::chrono::duration_cast<std::chrono::steady_clock::duration>(last_took[round.coverage]);

    const CommunicatorSet communicators = connect_groups(context, round.groups);
    measure_round(context, communicators, workload_of(round), sized.buffer, later);
    // Pairs are compared across rounds, so all must end at one size.
    if (round.coverage == cluster::SizeCoverage::sweep && round.groups.front().scope != Scope::pairs)
      extend_sweep(context, communicators, sized, reserved, later);
    last_took[round.coverage] = std::chrono::steady_clock::now() - began;
    if (rounds.empty()) {
      for (cluster::Round& next : analysis::plan_retests(context.recorder.run()))
        rounds.push_back(std::move(next));
    }
    // The last communicator ends with its worker, which is quicker than taking it down.
    if (!rounds.empty()) context.device_set.disconnect(communicators);
  }
}

void record_link_probes(RunContext& context) {
  context.session.enter({.name = "probing links"});
  const ProbeResults results =
      probe_links(context.device_set, context.recorder.run(), PeerCopies::one_per_path);
  context.recorder.add_probes(results.probes);
  context.recorder.add_findings(results.findings);
  if (results.under_load.empty()) return;
  const Run& run = context.recorder.run();
  ClusterTopology loaded = run.topology;
  for (const auto& [rank, status] : results.under_load) {
    analysis::note_loaded_links(loaded.nodes[run.ranks[rank].node], std::span(&status, 1));
  }
  context.recorder.set_topology(std::move(loaded));
}

}  // namespace

std::vector<Finding> leave_out_unsupported_types(std::vector<Operation>& operations,
                                                 const DeviceSet& device_set) {
  if (std::ranges::all_of(device_set.ranks(), [](const RankDevice& rank) { return rank.device.fp8; }))
    return {};
  const auto left_out = std::erase_if(operations, [](const Operation& operation) {
    return operation.type == DataType::fp8e4m3 || operation.type == DataType::fp8e5m2;
  });
  if (operations.empty()) throw InputError("fp8 needs NCCL 2.24 and sm_90, or later, on every rank");
  if (left_out == 0) return {};
  return {{Code::type_unsupported, Severity::note, Subject::of_setting("--dtype")}};
}

void require_group_sizes(std::span<const Operation> operations, std::span<const Group> groups) {
  for (const Group& group : groups) {
    for (const Operation& operation : operations)
      located(group.name, [&] { require_group_size(operation, group.size()); });
  }
}

CommunicatorSet connect_groups(RunContext& context, const std::vector<Group>& groups) {
  enter_start_up(context, {.name = "connecting", .communicator = name_of_round(groups)});
  return context.device_set.connect(groups);
}

void enter_batch(RunContext& context, const CommunicatorSet& communicators, const Batch& batch,
                 Seconds expected) {
  // A batch may take this many times what the last one suggests before the timeout starts to count.
  constexpr double expected_time_margin = 3;
  const Group* own = communicators.group_of(context.device_set.first_rank());
  context.session.enter(
      {.name = "measuring",
       .communicator = own != nullptr ? own->name : "",
       .collective = fmt::format("{} of {}", batch.operation.collective, format_bytes(batch.bytes)),
       .extra_allowance = expected * expected_time_margin});
}

void record_conclusions(RunContext& context, const std::vector<Counter>& before) {
  Recorder& recorder = context.recorder;
  recorder.add_counters(
      analysis::counter_changes(before, read_run_counters(context.device_set, recorder.run().topology)));
  recorder.update_points(analysis::points_with_host_transports(recorder.run()));
  recorder.add_findings(analysis::counter_findings(recorder.run()));
  recorder.add_findings(analysis::burn_in_findings(recorder.run()));
}

void enter_start_up(const RunContext& context, runtime::Phase phase) {
  if (context.device_set.backend() == Backend::nccl)
    phase.extra_allowance = context.session.start_up_allowance(context.device_set.ranks().size());
  context.session.enter(phase);
}

void prepare_run(RunContext& context, const Plan& plan, const DeviceOptions& options) {
  enter_start_up(context, {.name = "starting the devices"});
  context.device_set.open(context.session.control());
  context.device_set.report_progress(context.session);
  require_agreement(context, plan);
  if (!options.share_gpu) require_own_gpus(context.device_set);

  context.session.enter({.name = "discovering the topology"});
  Run setup;
  setup.settings = options.environment;
  for (const auto& [name, value] : configured_settings()) {
    // NCCL fills an unset variable from its files.
    if (setup.settings.contains(name) && setup.settings[name].empty()) setup.settings[name] = value;
  }
  setup.settings.insert(plan.further_settings.begin(), plan.further_settings.end());
  describe_setup(context.device_set, setup);
  if (plan.topology) cluster::apply_topology(setup, *plan.topology);
  if (setup.ranks.size() == 1 && setup.backend != Backend::nccl && !plan.allows_one_rank) {
    throw InputError(
        "there is one rank and no GPU, so there is nothing to measure. To measure host memory, launch two or "
        "more: mpirun -np 2 busgauge run");
  }
  context.recorder.set_setup(setup);
}

void measure_round(RunContext& context, const CommunicatorSet& communicators, const RoundPlan& workload,
                   Bytes buffer, RoundsLeft later, std::optional<std::size_t> known_groups) {
  const std::size_t first_group =
      known_groups ? *known_groups : context.recorder.add_groups(communicators.groups);
  const std::string activity =
      fmt::format("{} {}{}", communicators.groups.front().retest ? "retesting" : "measuring",
                  describe_round(communicators.groups),
                  later.count > 0 ? fmt::format(" ({} to follow)", counted(later.count, "more round")) : "");
  std::optional<Seconds> left_in_round;  // known once every size has been timed
  const auto time_left = [&]() -> std::optional<Seconds> {
    const auto now = std::chrono::steady_clock::now();
    if (!later.time) return std::nullopt;
    if (left_in_round) return *left_in_round + *later.time;
    if (later.start && *later.start > now) return *later.start - now + *later.time;
    return std::nullopt;
  };
  const SamplerHooks hooks{
      .time =
          [&](const Batch& batch, Seconds expected) {
            enter_batch(context, communicators, batch, expected);
            context.progress.update(activity, time_left());
            if (context.stall_watch != nullptr) {
              context.stall_watch->resume();
              return context.stall_watch->time(communicators, first_group, batch).sample;
            }
            return context.device_set.time(communicators, batch);
          },
      .record =
          [&](std::span<const Point> points) {
            std::vector<Point> placed(points.begin(), points.end());
            for (Point& point : placed) point.group += first_group;
            context.recorder.update_points(placed);
          },
      .report = [&](const Finding& finding) { context.recorder.add_findings(std::span(&finding, 1)); },
      .progress = [&](Seconds left) { left_in_round = left; }};
  sample_round(communicators.groups, workload.cases, buffer, workload.policy, hooks);
  context.recorder.save();
}

void measure_plan(RunContext& context, const Plan& plan) {
  SizedPlan sized = size_plan(plan, context.device_set.backend(), context.device_set.largest_buffer());
  append(sized.findings, leave_out_unsupported_types(sized.sweep.cases.operations, context.device_set));
  const bool alone = context.device_set.ranks().size() == 1;
  std::vector<cluster::Round> rounds = rounds_of(
      plan, cluster::Placement(context.recorder.run().topology, context.recorder.run().ranks), context.word);
  for (const cluster::Round& round : rounds) {
    if (round.coverage == cluster::SizeCoverage::sweep)
      require_group_sizes(sized.sweep.cases.operations, round.groups);
  }
  if (alone) {
    sized.findings = {{Code::one_rank, Severity::note, Subject::of_host(context.device_set.ranks()[0].host)}};
  }
  context.recorder.add_findings(sized.findings);
  context.recorder.add_findings(empty_scope_notes(rounds, plan.scopes));

  std::optional<StallWatch> stall_watch;
  if (plan.burn_in) {
    if (alone) throw InputError("--duration needs two ranks or more, since it runs collectives");
    context.stall_watch = &stall_watch.emplace(context.device_set, context.recorder);
  }

  const std::vector<Counter> before = read_run_counters(context.device_set, context.recorder.run().topology);
  if (!alone) {
    require_runnable_size(sized.sweep.cases, rounds);
    context.session.enter({.name = "allocating buffers"});
    context.device_set.reserve(sized.buffer);
    measure_rounds(context, sized, rounds);
  }
  // Last, because a board with broken peer access hangs here and the collectives should be kept.
  if (plan.probes || alone) record_link_probes(context);
  context.recorder.add_findings(transport_findings(context.device_set, context.recorder.run()));
  context.recorder.add_findings(analysis::find_stragglers(context.recorder.run()));
  if (plan.burn_in) run_burn_in(context, *plan.burn_in, sized, std::move(rounds));
  context.stall_watch = nullptr;
  record_conclusions(context, before);
}

}  // namespace busgauge::measure
