#include "report/nccl_tests_table.hpp"
#include "report/wording/wording.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>
#include <iterator>

namespace busgauge::report {
namespace {

constexpr double share_of_minimum_that_passes = 0.9;

// As many of two decimals as the column holds. Times keep all their digits, where nccl-tests would
// print 2.9e+07.
std::string fitted_figure(double value, std::size_t width) {
  std::string text;
  for (int decimals = 2; decimals >= 0 && (text.empty() || text.size() > width); --decimals) {
    text = fmt::format("{:>{}.{}f}", value, width, decimals);
  }
  return text;
}

std::string nccl_tests_titles(bool timestamps) {
  const auto line = [&](std::array<std::string_view, 10> cells) {
    const std::string half =
        fmt::format("  {:>7}  {:>6}  {:>6}  {:>6}", cells[5], cells[6], cells[7], cells[8]);
    return fmt::format("# {:>10}  {:>12}  {:>8}  {:>6}  {:>6}{}{} {}\n", cells[0], cells[1], cells[2],
                       cells[3], cells[4], half, half, timestamps ? fmt::format("{:>19}", cells[9]) : "");
  };
  return fmt::format("#\n#{:>74}{:>31}{:10}\n", "out-of-place", "in-place", "") +
         line({"size", "count", "type", "redop", "root", "time", "algbw", "busbw", "#wrong", "timestamp"}) +
         line({"(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "", "%Y-%m-%d %H:%M:%S"});
}

std::string nccl_tests_half(const NcclTestsJob& job, const NcclTestsRow& row, std::size_t half) {
  const std::optional<std::uint64_t> wrong = row.shown_wrong(job, half);
  return fmt::format("  {}  {}  {}{}", fitted_figure(to_us(row.halves[half].time), 7),
                     fitted_figure(row.algbw(half), 6), fitted_figure(row.busbw(half), 6),
                     wrong ? fmt::format("  {:>6}", *wrong) : "    N/A");
}

std::string uneven_traffic_summary(const NcclTestsJob& job, const NcclTestsRow& row, Seconds time) {
  const UnevenTraffic& traffic = job.method.traffic;
  std::string text = "# NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY: ";
  text += traffic.matrix.empty()
              ? fmt::format("mode=generated nranks={} total_bytes={} spread={:.3f}", row.ranks,
                            row.shape.count * element_bytes(row.operation.type) * row.ranks, traffic.spread)
              : fmt::format("mode=matrix nranks={} matrix_dim={} scale={:.3f}", row.ranks,
                            traffic.matrix.size(), job.matrix_scale);
  text += fmt::format(" time_usec={:.2f}\n", to_us(time));
  for (int rank = 0; rank < row.ranks; ++rank) {
    const Bytes sent = traffic.sent_by(rank, row.ranks, row.requested);
    const Bytes received = traffic.received_by(rank, row.ranks, row.requested);
    const double algbw = Bandwidth(static_cast<double>(std::max(sent, received)), time).gbs();
    text += fmt::format("#   rank={} send_bytes={} recv_bytes={} alg_bw={:.2f} bus_bw={:.2f}\n", rank, sent,
                        received, algbw, algbw * bus_factor(row.operation.collective, row.ranks));
  }
  return text;
}

}  // namespace

double NcclTestsRow::busbw(std::size_t half) const {
  return shape.bytes == 0 ? 0
                          : bus_bandwidth(operation.collective, shape.bytes, ranks, halves[half].time).gbs();
}

double NcclTestsRow::algbw(std::size_t half) const {
  // hypercube_perf leaves a rank's own chunk out of both figures.
  if (shape.bytes == 0 || operation.collective == Collective::hypercube) return busbw(half);
  return Bandwidth(static_cast<double>(shape.bytes), halves[half].time).gbs();
}

std::optional<std::uint64_t> NcclTestsRow::shown_wrong(const NcclTestsJob& job, std::size_t half) const {
  const bool checked =
      job.method.checks > 0 && (half == 0 || traits_of(operation.collective).can_be_in_place);
  const std::uint64_t wrong = halves[half].wrong_elements;
  return checked || wrong > 0 ? std::optional(wrong) : std::nullopt;
}

std::string_view NcclTestsRow::type_name() const {
  return nccl_tests_type_names[static_cast<std::size_t>(operation.type)];
}

// hypercube_perf leaves the column blank, and parsers that count 13 fields then drop its rows.
Reduction NcclTestsRow::shown_reduction() const {
  const Collective collective = operation.collective;
  return collective == Collective::sendrecv || collective == Collective::bisection ? Reduction::sum
                                                                                   : operation.reduction;
}

int NcclTestsRow::shown_root() const { return traits_of(operation.collective).rooted ? operation.root : -1; }

void NcclTestsTotals::add(const NcclTestsRow& row) {
  for (std::size_t half = 0; half < row.halves.size(); ++half) {
    gbs_sum += row.busbw(half);
    ++halves;
    failed_checks += row.halves[half].wrong_ranks;
  }
}

bool NcclTestsTotals::is_below_minimum(const NcclTestsJob& job) const {
  return average_gbs() < share_of_minimum_that_passes * job.least_average_gbs.value_or(0);
}

std::string nccl_tests_local_time() {
  const std::time_t now = std::time(nullptr);
  return fmt::format("{:%Y-%m-%d %H:%M:%S}", *std::localtime(&now));
}

std::string nccl_tests_header(const NcclTestsJob& job, const Run& run, std::span<const NcclTestsRank> ranks) {
  static constexpr auto waits =
      name_list("", "wait for all ranks after each operation", "wait after each operation, no barrier",
                "wait and barrier after each iteration; time excludes barrier");
  const TimedLoop& loop = job.method.loop;
  std::string text = "# busgauge " BUSGAUGE_VERSION ", standing in for nccl-tests\n";
  const auto out = std::back_inserter(text);
  if (const auto nccl = run.versions.find("nccl"); nccl != run.versions.end()) {
    fmt::format_to(out, "# NCCL version {}\n", nccl->second);
  }
  if (!run.on_interconnect()) fmt::format_to(out, "# {}\n", caveat_of(run.kind()));
  fmt::format_to(
      out,
      "# Collective test starting: {}\n"
      "# nThread {} nGpus {} minBytes {} maxBytes {} step: {}({}) warmup iters: {} iters: {} agg iters: {} "
      "validation: {} graph: {} unalign: 0\n",
      job.program, job.threads, job.method.ranks_per_thread, job.first_size, job.last_size,
      job.factor > 1 ? job.factor : job.step, job.factor > 1 ? "factor" : "bytes", job.warm_ups,
      loop.iterations, loop.aggregated, job.method.checks, loop.graph_launches);
  if (loop.blocking != Blocking::none)
    fmt::format_to(out, "# Blocking Enabled: {}\n", waits[static_cast<std::size_t>(loop.blocking)]);
  text += "#\n# Using devices\n";
  for (const auto& [device, pid] : ranks) {
    fmt::format_to(out, "#  Rank {:2} Group {:2} Pid {:6} on {:>10} device {:2} [{}] {}\n", device.rank,
                   device.group, pid, device.host, device.index, device.bus_id, device.name);
  }
  if (job.memory_limit < job.last_size)
    fmt::format_to(out, "#\n# Reducing maxBytes to {} due to memory limitation\n", job.memory_limit);
  return text + nccl_tests_titles(job.timestamps);
}

std::string nccl_tests_row(const NcclTestsJob& job, const NcclTestsRow& row) {
  std::string text =
      fmt::format("{:>12}  {:>12}  {:>8}  {:>6}  {:>6}{}{}{}\n", row.shape.bytes, row.shape.count,
                  row.type_name(), row.shown_reduction(), row.shown_root(), nccl_tests_half(job, row, 0),
                  nccl_tests_half(job, row, 1), job.timestamps ? "  " + nccl_tests_local_time() : "");
  if (job.traffic_summary && row.shape.bytes > 0) {
    for (const LoopFigures& half : row.halves) text += uneven_traffic_summary(job, row, half.time);
  }
  return text;
}

std::string nccl_tests_footer(const NcclTestsJob& job, const NcclTestsTotals& totals) {
  const auto outcome = [](bool failed) { return failed ? "FAILED" : "OK"; };
  return fmt::format(
      "# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:g} {}\n#\n# Collective test concluded: "
      "{}\n#\n\n",
      totals.failed_checks, outcome(totals.failed_checks > 0), totals.average_gbs(),
      job.least_average_gbs ? outcome(totals.is_below_minimum(job)) : "", job.program);
}

}  // namespace busgauge::report
