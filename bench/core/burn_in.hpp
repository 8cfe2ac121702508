#pragma once

// What a burn-in saw, and when. Times count from the start of the run, and hosts go by Rank::node.

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/collectives.hpp"
#include "core/names.hpp"
#include "core/topology.hpp"
#include "core/units.hpp"

namespace busgauge {

// `paused`: a rank's process was not running for most of the time, so the links are not to blame.
BUSGAUGE_ENUM(StallCause, communication, paused)

// A batch of collectives that took far longer than usual.
struct Stall {
  Seconds start{};
  Seconds duration{};  // beyond the batch's usual time
  StallCause cause = StallCause::communication;
  Collective collective = Collective::all_reduce;
  std::optional<std::size_t> group;  // the first in which every rank waited
  std::vector<int> hosts;            // of such groups, or those that paused; ascending. Empty: all hosts

  bool operator==(const Stall&) const = default;
};

// Bandwidths are kept for each group, `counter` for each host, and the sensors for each rank's GPU.
// `best_cpu_share` is kept for the first group of each round: the share of its time that the least favoured
// process was not waiting for a core, in the batch where that was highest.
BUSGAUGE_ENUM(Metric, busbw_gbs, best_busbw_gbs, best_cpu_share, sm_clock_mhz, temperature_c, power_w,
              throttled_s, xid, counter)

constexpr bool is_of_groups(Metric metric) { return metric <= Metric::best_cpu_share; }
// Its values count what happened since the last reading, so they add up, and a zero is not kept.
constexpr bool is_count(Metric metric) { return metric >= Metric::throttled_s; }

// A metric and, where it has several, which one.
struct Quantity {
  Metric metric = Metric::busbw_gbs;
  // An Xid's number, a throttle reason, or the name of an operation, a counter or a later version's reason.
  std::variant<std::string, int, ThrottleReason> which;

  std::string name() const;
  auto operator<=>(const Quantity&) const = default;
};

// One quantity at one time, for consecutive groups, ranks or hosts.
struct Readings {
  Seconds time{};
  Quantity quantity;
  std::size_t first = 0;
  std::vector<std::optional<double>> values;
};

// The readings that fell into one period of a burn-in.
struct PeriodSummary {
  int period = 0;
  int readings = 0;
  float low = 0;
  float high = 0;
  double sum = 0;

  double mean() const { return sum / readings; }
  void join(const PeriodSummary& other);
};

// By ascending period; one without readings is absent.
using Trend = std::vector<PeriodSummary>;

double total_of(const Trend& trend);

// Its size has a limit, however long the burn-in: when the periods run out, each two become one.
struct BurnIn {
  static constexpr int most_periods = 128;

  Seconds start{};
  Seconds planned{};
  bool gemm = false;                                        // a GEMM load ran beside the collectives
  Seconds elapsed{};                                        // from `start` to the latest reading
  Seconds period{0.5};                                      // the length of each
  std::map<Quantity, std::map<std::size_t, Trend>> trends;  // then by group, rank or host

  void add(const Readings& readings);
  Seconds time_of(int index) const { return start + period * index; }
};

// A stall that runs on into the next batch stays one stall.
void add_stall(std::vector<Stall>& stalls, const Stall& stall);

}  // namespace busgauge
