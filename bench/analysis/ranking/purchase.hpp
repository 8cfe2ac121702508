#pragma once

// The jobs of a request on several systems, ranked for a buyer.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/ranking/money.hpp"
#include "analysis/ranking/ranked_jobs.hpp"
#include "analysis/ranking/what_if.hpp"
#include "core/findings.hpp"
#include "model/training/job.hpp"

namespace busgauge::analysis {

// A `rank` is an index into Purchase::ranking.

// The best job of one model on one system.
struct SystemBest {
  std::size_t rank = 0;
  std::vector<WhatIf> what_ifs;
  std::vector<ScalingPoint> scaling;
};

// The best job of one model on one number of a system's GPUs.
struct Offer {
  std::size_t rank = 0;
  bool late = false;
  bool over_budget = false;  // both to buy and to rent
  // Against the offer that is cheapest to rent. Infinite if buying never pays.
  std::optional<double> break_even_hours;
};

// `lowest_price` is among those that meet the deadline, and `lowest_rent` is for each token.
BUSGAUGE_ENUM(Merit, fastest, lowest_price, lowest_rent)

// Its members index the offers.
struct Choice {
  std::optional<std::size_t> pick;  // empty if none fits and keeps to the terms
  Merit merit = Merit::fastest;
  std::optional<std::size_t> to_buy;  // the best of each kind, where all can be compared by price
  std::optional<std::size_t> to_rent;
};

// What could make another choice the right one.
struct Doubt {
  // `memory`: a tight fit. `close_call`: the prediction's own range. `free_fix`: each system's best settings.
  enum class Kind { memory, close_call, assumed_value, free_fix };
  Kind kind = Kind::close_call;
  std::optional<std::size_t> instead;  // the offer that would be picked
  std::size_t changed = 0;             // the offer that `change` is made to
  Statement change;
};

constexpr auto names_of(Doubt::Kind) {
  return name_list("memory", "close_call", "assumed_value", "free_fix");
}

// The offers for one model and sequence length, best first.
struct QuoteComparison {
  std::vector<Offer> offers;
  Choice choice;
  std::optional<Doubt> doubt;
  std::optional<double> margin;  // how many times slower the pick may be before it is not
};

enum class Unknown { model, seq_len, gpus, nic, jobs };
constexpr auto names_of(Unknown) { return name_list("model", "seq-len", "gpus", "nic", "jobs"); }

// One value that was solved for: parameters, tokens, GPUs, Gb/s, or jobs that run at once.
struct Limit {
  std::size_t system = 0;
  std::string model;                // empty where it is the unknown
  model::Count seq_len = 0;         // 0 likewise
  int gpus = 0;                     // 0 likewise
  AddedFlags flags;                 // that it needs beside those given
  std::optional<double> value;      // empty if none meets the goal
  std::optional<std::size_t> rank;  // the job at the limit, or else the one that came closest
  // With room for the error in memory and, for a deadline, for the slow end of the range.
  std::optional<double> safe_value;
  std::string safe_model;            // that has `safe_value` parameters
  std::optional<double> speed_kept;  // by a NIC, of the speed with NICs that are no limit
};

struct Purchase {
  std::vector<RankedJob> ranking;  // best first; jobs that do not fit last
  std::vector<SystemBest> bests;   // likewise
  std::vector<Finding> findings;   // what was left out or assumed, and which systems are too close to call
  Terms terms;
  std::vector<QuoteComparison> comparisons;
  std::vector<Limit> limits;  // in place of the comparisons, where something was solved for
};

// A job that cannot run on a system is left out, with a note. Throws InputError if none can.
Purchase rank_for_purchase(const model::JobRequest& request, std::vector<model::ClusterModel> clusters,
                           const Terms& terms = {}, const ReadJob& read_job = {});

// The parts of rank_for_purchase().

// Throws InputError if the request lists too many jobs, each tried `trials` times, for one call.
void require_few_jobs(const model::JobRequest& request, std::size_t systems, double trials = 1);
// Warns of a system whose measurements are not a GPU interconnect's.
void note_kind_of_system(std::vector<Finding>& findings, const model::ClusterModel& cluster);
// Warns of a system that was grown for the job, or whose GPU is unknown.
void note_cluster(std::vector<Finding>& findings, const RankedJob& ranked,
                  const model::ClusterModel& as_given);
// The job on other hardware: in its own layout, or else in the best one there. Empty if it cannot run.
using Repricer =
    std::function<std::optional<RankedJob>(const model::ClusterModel&, const model::Job&, bool same_layout)>;
// Fills in all but the offers' ranks.
void recommend(QuoteComparison& comparison, const Purchase& purchase, const Repricer& reprice);
// What a buyer should know beside the ranking: assumptions, tight fits and close calls.
void add_purchase_notes(Purchase& purchase, const model::JobRequest& request,
                        const std::vector<model::ClusterModel>& clusters);

// By what factor the uncertainty that the two do not share may move the first towards the second.
double unshared_uncertainty(const RankedJob& ahead, const RankedJob& behind);
// Whether the gap in tokens per second is within that.
bool too_close_to_call(const RankedJob& one, const RankedJob& other);

}  // namespace busgauge::analysis
