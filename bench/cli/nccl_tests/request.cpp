#include "cli/nccl_tests/request.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include "core/settings.hpp"
#include "core/text.hpp"
#include "core/worker_protocol.hpp"
#include "formats/text_file.hpp"

namespace busgauge::cli {
namespace {

constexpr int most_iterations = 1'000'000;
constexpr int most_aggregated = 4096;
constexpr Bytes largest_matrix_file = 256 * mib;

int integer_flag(const Arguments& flags, std::string_view name, int least, int most, int otherwise) {
  const auto text = flags.one(name);
  return text ? static_cast<int>(parse_integer(*text, name, least, most)) : otherwise;
}

double number_from_zero(std::string_view text, std::string_view what) {
  return whole_number<double>(trim(text)) == 0.0 ? 0 : parse_positive(text, what);
}

std::optional<double> number_in_variable(const std::string& name) {
  const auto text = environment_variable(name);
  return text ? std::optional(number_from_zero(*text, name)) : std::nullopt;
}

std::uint64_t split_operand(std::string_view text, int base, std::string_view variable) {
  const std::string lowered = lower_case(trim(text));
  const bool prefixed = lowered.starts_with("0x") || (base != 16 && lowered.starts_with("0b"));
  if (prefixed) base = lowered[1] == 'x' ? 16 : 2;
  const std::string_view digits = std::string_view(lowered).substr(prefixed ? 2 : 0);
  std::uint32_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end())
    throw InputError("{}: '{}' is not a number", variable, text);
  return value;
}

std::function<std::uint64_t(int)> split_rule() {
  if (const auto mask = environment_variable("NCCL_TESTS_SPLIT_MASK")) {
    return [bits = split_operand(*mask, 16, "NCCL_TESTS_SPLIT_MASK")](int process) { return process & bits; };
  }
  static constexpr auto operators = name_list("and", "&", "or", "|", "mod", "%", "div", "/");
  static constexpr std::size_t first_dividing = 2;
  const std::string rule = lower_case(trim(environment_variable("NCCL_TESTS_SPLIT").value_or("and 0")));
  for (std::size_t i = 0; i < operators.size(); ++i) {
    if (!rule.starts_with(operators[i])) continue;
    const std::uint64_t operand =
        split_operand(std::string_view(rule).substr(operators[i].size()), 10, "NCCL_TESTS_SPLIT");
    const std::size_t kind = i / 2;
    if (kind >= first_dividing && operand == 0)
      throw InputError("NCCL_TESTS_SPLIT: '{}' divides by zero", rule);
    return [operand, kind](int process) -> std::uint64_t {
      if (kind < first_dividing) return kind == 0 ? process & operand : process | operand;
      return kind == first_dividing ? process % operand : process / operand;
    };
  }
  throw InputError("NCCL_TESTS_SPLIT: '{}' is not AND, OR, MOD or DIV and a number", rule);
}

// A row of numbers for each sender, with a column for each receiver.
std::vector<std::vector<Bytes>> read_traffic_matrix(const std::string& path, double scale) {
  const std::string text = formats::read_text_file(path, largest_matrix_file);
  std::vector<std::vector<Bytes>> matrix;
  int line_number = 0;
  for (const std::string_view line : split(text, '\n')) {
    const std::string where = fmt::format("{}:{}", path, ++line_number);
    std::vector<Bytes> row;
    for (const std::string_view word : words(line)) {
      const double bytes = number_from_zero(word, where) * scale;
      if (bytes > static_cast<double>(largest_size))
        throw InputError("{}: {} times {} bytes is too large", where, scale, word);
      row.push_back(static_cast<Bytes>(bytes));
    }
    if (!row.empty()) matrix.push_back(std::move(row));
  }
  if (matrix.empty()) throw InputError("{}: the traffic matrix is empty", path);
  for (const std::vector<Bytes>& row : matrix) {
    if (row.size() != matrix.size()) {
      throw InputError("{}: a traffic matrix must be square, and this has {} and a row of {}", path,
                       counted(matrix.size(), "row"), counted(row.size(), "number"));
    }
  }
  return matrix;
}

void read_uneven_traffic(report::NcclTestsJob& job) {
  job.method.traffic.spread = std::min(number_in_variable("NCCL_TESTS_ALLTOALLV_SPREAD").value_or(1), 1.0);
  job.matrix_scale = number_in_variable("NCCL_TESTS_ALLTOALLV_MATRIX_SCALE").value_or(1);
  job.traffic_summary = number_in_variable("NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY").value_or(0) > 0;
  const auto path = environment_variable("NCCL_TESTS_ALLTOALLV_MATRIX_FILE");
  if (!path) return;
  if (job.first_size != job.last_size)
    throw InputError("a traffic matrix sets the sizes itself, so -b and -e must be equal");
  job.method.traffic.matrix = read_traffic_matrix(*path, job.matrix_scale);
}

TimedLoop loop_of_flags(const Arguments& flags, const TimedLoop& usual) {
  TimedLoop loop{.iterations = integer_flag(flags, "-n", 1, most_iterations, usual.iterations),
                 .aggregated = integer_flag(flags, "-m", 1, most_aggregated, 1),
                 .blocking = static_cast<Blocking>(integer_flag(flags, "-z", 0, 3, 0)),
                 .graph_launches = integer_flag(flags, "-G", 0, most_iterations, 0)};
  if (loop.graph_launches == 0 || loop.blocking == Blocking::none) return loop;
  // nccl-tests fails inside CUDA with the other two.
  if (loop.blocking != Blocking::untimed_barrier)
    throw InputError("-z waits after each operation, which a CUDA graph (-G) cannot do; leave one out");
  print_message("# -z 3 is ignored, since a CUDA graph (-G) cannot wait between iterations");
  loop.blocking = Blocking::none;
  return loop;
}

report::NcclTestsJob job_of_flags(Collective collective, const Arguments& flags) {
  report::NcclTestsJob job;
  LoopMethod& method = job.method;
  job.threads = integer_flag(flags, "-t", 1, most_gpus_per_process, 1);
  method.ranks_per_thread = integer_flag(flags, "-g", 1, most_gpus_per_process / job.threads, 1);
  for (const auto& [name, size] :
       {std::pair("-b", &job.first_size), {"-e", &job.last_size}, {"-i", &job.step}}) {
    if (const auto text = flags.one(name)) *size = parse_bytes(*text, name);
  }
  if (job.first_size > job.last_size)
    throw InputError("-b {} is above -e {} (each is 32M unless given)", job.first_size, job.last_size);
  job.factor = integer_flag(flags, "-f", 0, 1024, 1);
  job.warm_ups = integer_flag(flags, "-w", 0, most_iterations, job.warm_ups);
  job.cycles = integer_flag(flags, "-N", 0, std::numeric_limits<int>::max(), job.cycles);
  job.timestamps = integer_flag(flags, "-S", 0, 1, 0) == 1;
  job.least_average_gbs = number_in_variable("NCCL_TESTS_MIN_BW");
  method.loop = loop_of_flags(flags, method.loop);
  method.checks = integer_flag(flags, "-c", 0, most_iterations, method.checks);
  method.rank_time =
      static_cast<RankTime>(integer_flag(flags, "-a", 0, 3, static_cast<int>(method.rank_time)));
  integer_flag(flags, "-p", 0, 1, 0);
  if (collective == Collective::all_to_all_v) read_uneven_traffic(job);
  return job;
}

std::vector<Operation> operations_of_flags(Operation operation, const Arguments& flags) {
  operation.registration = static_cast<Registration>(integer_flag(flags, "-R", 0, 2, 0));
  const auto reductions = parse_names<Reduction>(flags.one("-o").value_or("sum"), "-o reduction");
  const std::string name = flags.one("-d").value_or("float");
  if (name == "all") return measure::operations_like(operation, all_values<DataType>(), reductions);
  const auto type = static_cast<DataType>(require_name(name, nccl_tests_type_names, "-d data type"));
  return measure::operations_like(operation, {&type, 1}, reductions);
}

measure::DeviceOptions devices_of_flags(Collective collective, int ranks, const Arguments& flags) {
  measure::DeviceOptions devices = read_device_options(flags);
  // A health check must not pass on a host that has lost its GPUs, so host memory has to be asked for.
  if (!flags.has("--backend")) {
    devices.backend =
        parse_name<Backend>(environment_variable("BUSGAUGE_BACKEND").value_or("nccl"), "BUSGAUGE_BACKEND");
  }
  // Without a launcher there is no MPI, and one rank needs none.
  if (devices.backend == Backend::mpi && runtime::detect_launch().launcher == runtime::Launcher::none)
    devices.backend = Backend::tcp;
  devices.gpus_per_process = ranks;
  if (const auto first = environment_variable("NCCL_TESTS_DEVICE")) {
    devices.first_gpu =
        static_cast<int>(parse_integer(*first, "NCCL_TESTS_DEVICE", 0, most_gpus_per_process));
  }
  if (flags.has("-x"))
    devices.environment["NCCL_CTA_POLICY"] = std::to_string(integer_flag(flags, "-x", 0, 2, 0));
  // sendrecv_perf tells NCCL 2.30 and later that a rank has two peers, which gives each more channels.
  if (collective == Collective::sendrecv && devices.backend == Backend::nccl &&
      !environment_variable("NCCL_P2P_MAX_PEERS"))
    devices.environment["NCCL_P2P_MAX_PEERS"] = "2";
  return devices;
}

std::string loop_flags(const TimedLoop& loop) {
  return fmt::format("-n {} -m {} -z {} -G {}", loop.iterations, loop.aggregated,
                     static_cast<int>(loop.blocking), loop.graph_launches);
}

measure::Fingerprint fingerprint_of_request(const StandInRequest& request) {
  const report::NcclTestsJob& job = request.job;
  const LoopMethod& method = job.method;
  return {{"-t and -g", fmt::format("{} and {}", job.threads, method.ranks_per_thread)},
          {"-b, -e, -i and -f",
           fmt::format("{}, {}, {} and {}", job.first_size, job.last_size, job.step, job.factor)},
          {"the timed loop", loop_flags(method.loop)},
          {"-w, -c and -N", fmt::format("{}, {} and {}", job.warm_ups, method.checks, job.cycles)},
          {"-a", std::string(name_of(method.rank_time))},
          {"-r", request.every_root ? "every rank" : "one rank"},
          {"the traffic of alltoallv",
           fmt::format("{:x}", std::hash<std::string>()(json_text(Json(method.traffic))))}};
}

}  // namespace

StandInRequest read_stand_in_request(Collective collective, const Arguments& flags) {
  StandInRequest request{
      .job = job_of_flags(collective, flags), .colour = split_rule(), .json_path = flags.one("-J")};
  if (request.json_path && !lower_case(*request.json_path).ends_with(".json"))
    throw InputError("-J: the name '{}' does not end in .json", *request.json_path);

  const LoopMethod& method = request.job.method;
  Operation operation = default_operation(collective);
  operation.graph = method.loop.graph_launches > 0;
  const int root = traits_of(collective).rooted ? integer_flag(flags, "-r", -1, most_iterations, 0) : 0;
  operation.root = std::max(root, 0);
  request.every_root = root < 0;

  RunRequest& run = request.run;
  run.devices = devices_of_flags(collective, request.job.threads * method.ranks_per_thread, flags);
  run.plan = {.operations = operations_of_flags(operation, flags),
              .allows_one_rank = true,
              .further_fingerprint = fingerprint_of_request(request),
              .further_settings = {{"rank_time", std::string(name_of(method.rank_time))},
                                   {"timed_loop", loop_flags(method.loop)}}};
  run.show_progress = false;
  if (flags.has("-T")) {
    const int seconds = integer_flag(flags, "-T", 0, static_cast<int>(longest_timeout.count()), 0);
    run.timeout = seconds == 0 ? longest_timeout : Seconds(seconds);
  }
  if (flags.has(out_option.name)) run.destination = read_destination(flags);
  return request;
}

}  // namespace busgauge::cli
