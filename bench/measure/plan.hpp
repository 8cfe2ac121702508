#pragma once

// What the user asked `run` to measure, and what follows from it once the devices are known.

#include <optional>
#include <vector>

#include "cluster/groups.hpp"
#include "measure/agreement.hpp"
#include "measure/sampler.hpp"

namespace busgauge::measure {

struct BurnInPlan {
  Seconds duration{};
  bool gemm = false;  // a GEMM load runs beside the collectives
};

struct Plan {
  std::vector<Operation> operations;
  std::vector<Bytes> sizes;   // empty: the backend's usual range, and on until the bandwidth levels off
  std::vector<Scope> scopes;  // empty: every tier once, and the pairs of the search for stragglers
  std::optional<ClusterTopology> topology;  // in place of discovery
  std::optional<Seconds> budget;            // for a round that sweeps
  bool skips_refused = false;               // as in SamplingPolicy
  bool allows_one_rank = false;             // even on host memory, where it has no link to probe
  bool probes = true;
  std::optional<BurnInPlan> burn_in;  // follows the other measurements
  Fingerprint further_fingerprint;    // what else the ranks must agree on
  Environment further_settings;       // for the result, where figures are not taken as `run` takes them
};

// `like` with each type and, if its collective reduces, each reduction. Throws InputError if that needs one.
std::vector<Operation> operations_like(Operation like, std::span<const DataType> types,
                                       std::vector<Reduction> reductions);

// What ranks must agree on.
Fingerprint fingerprint_of(const Plan& plan);

// One kind of round's work.
struct RoundPlan {
  Cases cases;
  SamplingPolicy policy;
};

struct SizedPlan {
  RoundPlan sweep;
  RoundPlan single_size;
  RoundPlan one_way;
  Bytes buffer = 0;
  Bytes extension_limit = 0;      // the size up to which the sweep may grow; 0 for sizes that were asked for
  std::vector<Finding> findings;  // about sizes that do not fit
};

// Throws InputError if the backend lacks what the plan needs.
void require_backend_support(const Plan& plan, Backend backend);

// Throws InputError if nothing fits, or the backend lacks what the plan needs.
SizedPlan size_plan(const Plan& plan, Backend backend, Bytes largest_buffer);

// Throws InputError if the ranks form none of the scopes that were asked for.
std::vector<cluster::Round> rounds_of(const Plan& plan, const cluster::Placement& placement,
                                      WordFinding word);

// A note for each scope that was asked for and has no group.
std::vector<Finding> empty_scope_notes(std::span<const cluster::Round> rounds, std::span<const Scope> scopes);

}  // namespace busgauge::measure
