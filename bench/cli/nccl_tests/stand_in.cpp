#include "cli/nccl_tests/stand_in.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <thread>

#include "cli/nccl_tests/output.hpp"
#include "cli/nccl_tests/request.hpp"
#include "cluster/groups.hpp"
#include "core/handles.hpp"
#include "core/pattern.hpp"
#include "formats/read_points.hpp"
#include "measure/loop_timer.hpp"
#include "report/wording/wording.hpp"

namespace busgauge::cli {
namespace {

void require_stand_in_backend(const StandInRequest& request, Backend backend) {
  measure::require_backend_support(request.run.plan, backend);
  if (backend == Backend::nccl) return;
  const report::NcclTestsJob& job = request.job;
  if (request.run.devices.gpus_per_process > 1) {
    throw InputError("-g {} -t {} needs GPUs, and this run is on host memory; start a process for each rank",
                     job.method.ranks_per_thread, job.threads);
  }
  if (request.run.devices.environment.contains("NCCL_CTA_POLICY"))
    throw InputError("-x needs NCCL, and this run is on host memory");
}

// nccl-tests' own limit holds too, although it allows for a third buffer that we lack. Otherwise a sweep
// could have one more size, and its footer another average.
Bytes memory_limit_of(const measure::DeviceSet& device_set, int checks) {
  constexpr Bytes most_reserved = 4 * gib;
  Bytes limit = device_set.largest_buffer() / sizeof(Vector) * sizeof(Vector);
  for (const measure::RankDevice& rank : device_set.ranks()) {
    const Bytes total = rank.device.total_memory;
    const Bytes reserved = std::min(divide_up(total, 16 * gib) * gib, most_reserved) + gib;
    if (total > reserved) limit = std::min(limit, (total - reserved) / (checks > 0 ? 3 : 2));
  }
  if (limit == 0) throw InputError("no size fits: a rank has no free memory");
  return limit;
}

void require_matrix_fits(const UnevenTraffic& traffic, std::span<const Group> groups, Bytes buffer) {
  if (traffic.matrix.empty()) return;
  const int ranks = std::ranges::max(groups, {}, &Group::size).size();
  if (ranks > std::ssize(traffic.matrix)) {
    throw InputError("the traffic matrix has {}, too few for {} ranks", counted(traffic.matrix.size(), "row"),
                     ranks);
  }
  const Bytes needed = shape_of(Collective::all_to_all_v, DataType::uint8, buffer, ranks, traffic).bytes;
  if (needed > buffer) {
    throw InputError("the traffic matrix needs buffers of {} bytes, but -e and the memory allow {}", needed,
                     buffer);
  }
}

std::vector<Operation> with_each_root(const std::vector<Operation>& operations, int roots) {
  std::vector<Operation> rooted;
  for (Operation operation : operations) {
    for (operation.root = 0; operation.root < roots; ++operation.root) rooted.push_back(operation);
  }
  return rooted;
}

// One rank with -N 0 is how scripts keep a GPU busy, and they look for the process that they started in
// nvidia-smi's list. So it opens the GPU as well as its worker. If it cannot, nothing else is lost.
void appear_on_gpu(const std::string& bus_id) {
  const auto driver = SharedLibrary::if_present("libcuda.so.1");
  int device = 0;
  void* context = nullptr;
  if (driver && driver->require<int(unsigned)>("cuInit")(0) == 0 &&
      driver->require<int(int*, const char*)>("cuDeviceGetByPCIBusId")(&device, bus_id.c_str()) == 0) {
    driver->require<int(void**, int)>("cuDevicePrimaryCtxRetain")(&context, device);
  }
}

std::vector<report::NcclTestsRank> stand_in_ranks(measure::RunContext& context,
                                                  const StandInRequest& request) {
  static constexpr std::size_t bus_id_shown = std::string_view("0000:61:00").size();
  const std::vector<int> pids = runtime::exchange(context.session.control(), static_cast<int>(::getpid()));
  std::vector<report::NcclTestsRank> ranks;
  for (const measure::RankDevice& rank : context.device_set.ranks()) {
    const bool gpu = !rank.device.bus_id.empty();
    ranks.push_back(
        {{.rank = static_cast<int>(ranks.size()),
          .group = static_cast<int>(request.colour(rank.process)),
          .host = rank.host,
          .index = context.recorder.run().ranks[ranks.size()].local,
          .bus_id = gpu ? canonical_bus_id(rank.device.bus_id).substr(0, bus_id_shown) : "0000:00:00",
          .name = gpu ? rank.device.name : "host memory"},
         pids[rank.process]});
  }
  return ranks;
}

// Log parsers read standard output, so what nccl-tests has no words for goes to standard error.
void print_stand_in_findings(const Run& run) {
  for (const report::WordedFinding& finding : report::worded(run.findings)) {
    print_message(fmt::format("# {}: {}: {}{}{}", finding.severity, finding.subject, finding.message,
                              finding.fix.empty() ? "" : " Try: ", finding.fix));
  }
}

class StandIn {
 public:
  explicit StandIn(StandInRequest request) : request_(std::move(request)), job_(request_.job) {}

  ExitStatus run() {
    request_.run.status = [this](std::span<const Run> /*runs*/) {
      return totals_.failed_checks > 0 || totals_.is_below_minimum(job_) ? ExitStatus::fault
                                                                         : ExitStatus::fine;
    };
    const auto present = [this](std::span<const Run> runs) {
      output_.end(runs.front().complete ? std::optional(totals_) : std::nullopt);
      print_stand_in_findings(runs.front());
    };
    return run_session(request_.run, present,
                       [this](measure::RunContext& context, const measure::Plan&) { measure_all(context); });
  }

 private:
  Bytes first_size() const { return std::min(job_.first_size, last_size()); }
  Bytes last_size() const { return std::min(job_.last_size, job_.memory_limit); }

  void measure_all(measure::RunContext& context) {
    const measure::DeviceSet& device_set = context.device_set;
    require_stand_in_backend(request_, device_set.backend());
    job_.memory_limit = memory_limit_of(device_set, job_.method.checks);
    const cluster::Placement placement(context.recorder.run().topology, context.recorder.run().ranks);
    const std::vector<Group> groups = cluster::split_groups(placement, [&](int rank) {
                                        return request_.colour(device_set.ranks()[rank].process);
                                      }).groups;
    std::vector<Operation> operations = request_.run.plan.operations;
    context.recorder.add_findings(measure::leave_out_unsupported_types(operations, device_set));
    if (request_.every_root)
      operations = with_each_root(operations, std::ranges::min(groups, {}, &Group::size).size());
    measure::require_group_sizes(operations, groups);
    require_matrix_fits(job_.method.traffic, groups, last_size());

    const std::vector<report::NcclTestsRank> ranks = stand_in_ranks(context, request_);
    if (context.session.control().process() == 0)
      output_.begin(context.recorder.run(), ranks, request_.json_path);
    measure::LoopTimer timer(context, job_.method, groups, last_size());
    if (job_.cycles == 0 && ranks.size() == 1 && device_set.backend() == Backend::nccl)
      appear_on_gpu(device_set.ranks()[0].device.bus_id);

    const auto has_rank_0 = [](const Group& group) { return group.members.front() == 0; };
    const int shown_ranks = std::ranges::find_if(groups, has_rank_0)->size();
    for (const Operation& operation : operations) {
      for (Bytes size = first_size(); size <= last_size(); size *= 2)
        timer.warm_up(operation, size, job_.warm_ups);
      for (std::int64_t cycle = 0; job_.cycles == 0 || cycle < job_.cycles; ++cycle)
        sweep(timer, operation, shown_ranks);
    }
    timer.conclude();
  }

  void sweep(measure::LoopTimer& timer, const Operation& operation, int ranks) {
    // What cannot run in place is timed a second time for those columns.
    Operation second = operation;
    second.in_place = traits_of(operation.collective).can_be_in_place;
    for (Bytes size = first_size(); size <= last_size();
         size = job_.factor > 1 ? size * job_.factor : size + job_.step) {
      const report::NcclTestsRow row{
          .operation = operation,
          .ranks = ranks,
          .requested = size,
          .shape = shape_of(operation.collective, operation.type, size, ranks, job_.method.traffic),
          .halves = {timer.time(operation, size), timer.time(second, size)}};
      totals_.add(row);
      output_.add(row);
      // Rows of zeros take no time, and without an end they would fill a disk.
      if (row.shape.bytes == 0 && job_.cycles == 0)
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

  StandInRequest request_;
  report::NcclTestsJob& job_;
  StandInOutput output_{job_};
  report::NcclTestsTotals totals_;
};

}  // namespace

std::optional<ExitStatus> stand_in_for_nccl_tests(int argc, char** argv) {
  const std::string program = argc > 0 ? std::filesystem::path(argv[0]).filename().string() : "";
  const std::size_t suffix = program.find("_perf");
  if (suffix == std::string::npos) return std::nullopt;
  const auto collective = formats::find_collective(program.substr(0, suffix));
  if (!collective)
    throw InputError("there is no {} collective to measure as {}", program.substr(0, suffix), program);
  ::prctl(PR_SET_NAME, program.c_str());  // scripts find it by this name

  const std::vector<std::string> arguments(argv, argv + argc);
  const Arguments flags = parse_nccl_tests_flags(argc, argv);
  if (flags.has("-h")) {
    fmt::print("{}", nccl_tests_usage(program));
    return ExitStatus::fine;
  }
  StandInRequest request = read_stand_in_request(*collective, flags);
  request.job.program = program;
  request.job.arguments = arguments;
  return StandIn(std::move(request)).run();
}

}  // namespace busgauge::cli
