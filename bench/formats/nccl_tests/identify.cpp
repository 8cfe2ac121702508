// What a launch measured. Logs from before June 2025 do not name their collective, and pastes lose their list
// of ranks, but the columns of a table are tied to each other in ways that usually settle both.

#include "formats/nccl_tests/launch.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/error.hpp"
#include "formats/read_points.hpp"

namespace busgauge::formats {
namespace {

// How far a printed bandwidth may be from the true one. `generous` is for checking what the log says
// outright, and allows for figures that were retyped or rounded twice.
enum class Rounding { as_printed, generous };

bool within(const Interval<double>& range, double value) { return range.low <= value && value <= range.high; }

double rounding_error(double gbs, Rounding rounding) {
  if (rounding == Rounding::generous) return 0.011 + 0.001 * gbs;
  return gbs < 1000 ? 0.005 : 0.05;  // six characters hold two decimals up to 999.99
}

// Of busbw over algbw.
Interval<double> bus_factor_range(const LoggedRow& row, Rounding rounding) {
  const double alg_error = rounding_error(row.algbw, rounding);
  const double bus_error = rounding_error(row.busbw, rounding);
  return {(row.busbw - bus_error) / (row.algbw + alg_error),
          row.algbw > alg_error ? (row.busbw + bus_error) / (row.algbw - alg_error) : INFINITY};
}

// The size over the bytes of `count` elements: the rank count where a collective works in chunks, else 1.
Bytes chunks_in(const LoggedRow& row) { return row.size / (row.count * element_bytes(row.type)); }

// The rank counts that the row allows; low > high if none.
Interval<double> rank_range(Collective collective, const LoggedRow& row, Rounding rounding) {
  const CollectiveTraits& traits = traits_of(collective);
  if (const auto chunks = static_cast<double>(chunks_in(row)); traits.chunked && chunks > 1)
    return {chunks, chunks};
  if (traits.ring_passes == 0) return {1, INFINITY};
  const double passes = traits.ring_passes;
  const auto ranks_at = [&](double factor) {
    return factor < passes ? passes / (passes - factor) : INFINITY;
  };
  const Interval<double> factor = bus_factor_range(row, rounding);
  return {std::ceil(ranks_at(factor.low)), std::floor(ranks_at(factor.high))};
}

// Whether this collective's program could have printed the row.
bool columns_fit(Collective collective, const LoggedLaunch& launch, const LoggedRow& row) {
  const CollectiveTraits& traits = traits_of(collective);
  const bool reduces = row.reduction.value_or(Reduction::none) != Reduction::none;
  const bool before_2022 = launch.columns && !launch.columns->counts_wrong;
  // These reduce nothing, yet have printed "sum" since the columns became the same for all.
  const bool swaps = collective == Collective::sendrecv || collective == Collective::bisection;
  if (reduces != (swaps ? !before_2022 : traits.reduces)) return false;
  const bool chunked =
      traits.chunked && collective != Collective::all_to_all_v;  // see without_uneven_counts()
  if ((row.root >= 0) != traits.rooted || (chunks_in(row) > 1) != chunked) return false;

  const auto ran = [](LoggedCheck check) {
    return check != LoggedCheck::absent && check != LoggedCheck::not_applicable;
  };
  if (ran(row.check) && row.in_place_check != LoggedCheck::absent &&
      ran(row.in_place_check) != traits.can_be_in_place) {
    return false;
  }
  const Interval<double> factor = bus_factor_range(row, Rounding::generous);
  if (traits.ring_passes == 0 || collective == Collective::hypercube) return within(factor, 1);
  if (!chunked) return true;
  // Until June 2020, algbw already held the factor.
  const int chunks = static_cast<int>(std::min<Bytes>(chunks_in(row), most_ranks_in_a_file));
  return within(factor, bus_factor(collective, chunks)) || (before_2022 && within(factor, 1));
}

bool time_gives_algbw(const LoggedRow& row, Collective collective, int ranks, double microseconds_per_unit) {
  static constexpr double coarsest_time = 0.05;  // "1.0e+07"
  static constexpr double last_decimal = 0.001;  // of the milliseconds of 2017
  const double gbs =
      Bandwidth(static_cast<double>(row.size), from_us(row.time * microseconds_per_unit)).gbs();
  const auto near = [&](double value) {
    return std::abs(value - row.algbw) <=
           rounding_error(row.algbw, Rounding::generous) + (coarsest_time + last_decimal / row.time) * value;
  };
  const bool old_definition = row.algbw == row.busbw && traits_of(collective).chunked;
  return near(gbs) || (old_definition && near(gbs * bus_factor(collective, ranks)));
}

[[noreturn]] void refuse_interleaved_jobs() {
  throw InputError(
      "several jobs printed here at once. If they were meant to be one, nccl-tests was built without MPI=1, "
      "or "
      "the launcher does not match its MPI; otherwise give each its own file");
}

// The ranks of the first communicator, by the list of devices; 0 without a list. A paste may skip its middle.
int listed_ranks(const LoggedLaunch& launch) {
  if (launch.devices.empty()) return 0;
  std::vector<int> ranks;
  for (const LoggedDevice& device : launch.devices) ranks.push_back(device.rank);
  std::ranges::sort(ranks);
  if (ranks.size() > 1 && ranks.back() == 0) {
    throw InputError(
        "these are {} separate jobs of a single rank each, which measure no link; nccl-tests was built "
        "without MPI=1, or the launcher does not match its MPI",
        ranks.size());
  }
  if (const auto jobs = std::ranges::count(ranks, 0); jobs > 1) {
    throw InputError(
        "these are {} separate jobs that printed here at once, so no data crossed between them; nccl-tests "
        "was built without MPI=1, or the launcher does not match its MPI. If they were meant to be "
        "separate, give each its own file",
        jobs);
  }
  if (std::ranges::adjacent_find(ranks) != ranks.end()) refuse_interleaved_jobs();
  const auto in_first_group =
      std::ranges::count(launch.devices, launch.devices[0].group, &LoggedDevice::group);
  return in_first_group < std::ssize(ranks) ? static_cast<int>(in_first_group) : ranks.back() + 1;
}

std::vector<Collective> collectives_that_fit(const LoggedLaunch& launch, const LoggedRow& row, int listed) {
  std::vector<Collective> fitting;
  for (const Collective collective : all_values<Collective>()) {
    if (columns_fit(collective, launch, row) &&
        rank_range(collective, row, Rounding::generous).high >= listed) {
      fitting.push_back(collective);
    }
  }
  return fitting;
}

bool file_name_says(Collective collective, const std::string& file_name) {
  return without_separators(file_name).find(without_separators(name_of(collective))) != std::string::npos;
}

// Their tables can pass for those of all_gather, all_to_all and sendrecv, which are run far more often.
bool needs_naming(Collective collective) {
  return collective == Collective::hypercube || collective == Collective::all_to_all_v ||
         collective == Collective::bisection;
}

std::optional<Collective> named_collective(const LoggedLaunch& launch) {
  return find_collective(std::string_view(launch.program).substr(0, launch.program.find("_perf")));
}

LaunchIdentity settle_collective(const LoggedLaunch& launch, const LoggedRow& row, int listed,
                                 const std::string& file_name, const ReaderOptions& options) {
  if (const auto named = named_collective(launch)) return {*named};

  std::vector<Collective> fitting = collectives_that_fit(launch, row, listed);
  for (const auto hint : {find_collective(launch.mentioned), options.collective}) {
    if (hint && std::ranges::count(fitting, *hint) > 0) return {*hint};
  }
  std::erase_if(fitting, [&](Collective collective) {
    return needs_naming(collective) && !file_name_says(collective, file_name);
  });
  if (fitting.empty()) {
    throw InputError(
        "the log does not name its collective, and its columns fit none of the usual ones; if it is "
        "hypercube "
        "or alltoallv, say so with --log-collective");
  }
  if (fitting.size() == 1) return {.collective = fitting[0], .named_by_file = needs_naming(fitting[0])};
  const std::string choices = fmt::format("{}", fmt::join(fitting, " or "));
  std::erase_if(fitting, [&](Collective collective) { return !file_name_says(collective, file_name); });
  if (fitting.size() == 1) return {.collective = fitting[0], .named_by_file = true};
  throw InputError(
      "the log does not name its collective, and its numbers fit {}; say which with --log-collective",
      choices);
}

int settle_ranks(Collective collective, const LoggedRow& row, int listed, const ReaderOptions& options) {
  const Interval<double> possible = rank_range(collective, row, Rounding::generous);
  if (listed > 0 && within(possible, listed)) return listed;
  if (possible.high < listed || possible.low > std::min<double>(possible.high, most_ranks_in_a_file)) {
    throw InputError("algbw {} and busbw {} at {} bytes do not fit {} on {} ranks", row.algbw, row.busbw,
                     row.size, collective, listed > 0 ? std::to_string(listed) : "any number of");
  }
  const Interval<double> exact = rank_range(collective, row, Rounding::as_printed);
  if (exact.low == exact.high && exact.low <= most_ranks_in_a_file) return static_cast<int>(exact.low);
  if (!options.ranks) {
    throw InputError(
        "the log does not list all its ranks, and its numbers do not settle how many there were; "
        "give the count with --log-ranks");
  }
  if (!within(possible, *options.ranks)) {
    throw InputError("algbw {} and busbw {} do not fit --log-ranks {}", row.algbw, row.busbw, *options.ranks);
  }
  return *options.ranks;
}

[[noreturn]] void refuse_single_rank() {
  throw InputError(
      "the job had a single rank, which measures no link; start it with -g, or under mpirun with a "
      "build that has MPI=1");
}

// The row with the most significant digits.
const LoggedRow& fastest_row(const LoggedLaunch& launch) {
  const LoggedRow* fastest = nullptr;
  for (const LoggedRow& row : launch.rows) {
    if (row.moved_data() && (fastest == nullptr || row.algbw >= fastest->algbw)) fastest = &row;
  }
  if (fastest != nullptr) return *fastest;
  if (!launch.rows.empty()) throw InputError("every row has a count of 0");
  if (!launch.unknown_type.empty())
    throw InputError("busgauge has no data type '{:.40}'", launch.unknown_type);
  if (launch.died_at_its_start())
    throw InputError("the log has no result rows, so the run hung or stopped at its start");
  throw InputError(
      "no row of the table can be read; give it as nccl-tests printed it, or as a CSV with the columns "
      "collective, ranks, bytes and time_us");
}

// One program's rows agree in shape, and its sizes rise until a sweep starts again from its first.
bool rows_are_of_one_job(const LoggedLaunch& launch, const LoggedRow& fastest) {
  const auto sweep_of = [](const LoggedRow& row) { return std::tie(row.type, row.reduction, row.root); };
  const LoggedRow* first = &launch.rows.front();
  Bytes last_size = 0;
  for (const LoggedRow& row : launch.rows) {
    if (sweep_of(row) != sweep_of(*first)) first = &row;
    if (row.size < last_size && row.size != first->size) return false;
    if (row.moved_data() && chunks_in(row) != chunks_in(fastest)) return false;
    last_size = row.size;
  }
  return true;
}

}  // namespace

std::optional<LoggedLaunch> without_uneven_counts(const LoggedLaunch& launch, const std::string& file_name,
                                                  const ReaderOptions& options) {
  std::optional<Collective> collective = named_collective(launch);
  if (!collective) collective = find_collective(launch.mentioned);
  if (!collective) collective = options.collective;
  const bool uneven = collective ? collective == Collective::all_to_all_v
                                 : file_name_says(Collective::all_to_all_v, file_name);
  if (!uneven) return std::nullopt;
  LoggedLaunch whole = launch;
  for (LoggedRow& row : whole.rows) row.count = row.size / element_bytes(row.type);
  return whole;
}

LaunchIdentity identify_launch(const LoggedLaunch& launch, const std::string& file_name,
                               const ReaderOptions& options) {
  static constexpr double microseconds_per_millisecond = 1000;
  const int listed = listed_ranks(launch);
  if (launch.interleaved) refuse_interleaved_jobs();
  const LoggedRow& row = fastest_row(launch);
  if (row.busbw == 0 && bus_factor_range(row, Rounding::generous).high < 0.5) refuse_single_rank();
  if (launch.columns && launch.columns->cpu_time) {
    throw InputError(
        "the cputime column (-C 1) is the time to enqueue an operation, not to finish it; run "
        "nccl-tests again without -C");
  }
  if (!rows_are_of_one_job(launch, row)) refuse_interleaved_jobs();
  LaunchIdentity identity = settle_collective(launch, row, listed, file_name, options);
  identity.ranks = settle_ranks(identity.collective, row, listed, options);
  if (identity.ranks < 2) refuse_single_rank();

  if (launch.columns && launch.columns->milliseconds)
    identity.microseconds_per_unit = microseconds_per_millisecond;
  const auto is_odd = [&](const LoggedRow& each) {
    return each.moved_data() &&
           !time_gives_algbw(each, identity.collective, identity.ranks, identity.microseconds_per_unit);
  };
  if (const auto odd = std::ranges::find_if(launch.rows, is_odd); odd != launch.rows.end())
    identity.odd_row = odd->size;
  if (is_odd(row) && !launch.columns) {
    throw InputError(
        "the times do not give the bandwidths beside them, so they may be cputime or milliseconds; "
        "include the line of column titles");
  }
  return identity;
}

}  // namespace busgauge::formats
