#pragma once

// "Is this number good?": measurements against the model of their hardware.

#include <optional>
#include <string_view>
#include <vector>

#include "analysis/verdict/verdict.hpp"
#include "core/measurements.hpp"
#include "core/node_spec.hpp"
#include "model/collective/constants.hpp"
#include "model/collective/cost.hpp"

namespace busgauge::analysis {

BUSGAUGE_ENUM(Grade, below, expected, above)

// One collective on one group, judged by its largest sizes.
struct TierGrade {
  std::size_t group = 0;  // index into Run::groups
  Collective collective = Collective::all_reduce;
  Bytes bytes = 0;  // the size that the bus bandwidths below belong to
  Bandwidth measured;
  Bandwidth expected;  // on the path that the run's settings chose
  Interval<Bandwidth> range;
  Bandwidth best;                 // on the hardware's best path
  std::string_view limited_by;    // static text
  Grade grade = Grade::expected;  // against the range, and below also where the curve fails
  Verdict verdict = Verdict::not_judged;
  Bandwidth pass_mark;
  Bytes size_needed = 0;  // for a verdict, where the curve ends too early; else 0

  double share() const { return measured / expected; }
};

// How the curve stands against its pass mark, or why that decides nothing.
Statement statement_of(const TierGrade& tier, const Group& group);

struct Grading {
  std::optional<ClusterTopology>
      system;                           // what the run was held against; empty: nothing was graded but cliffs
  std::optional<Statement> not_graded;  // why some or all groups were not
  std::vector<std::optional<model::Estimate>> expected;  // one for each of Run::points
  std::vector<TierGrade> tiers;
  std::vector<Finding> findings;  // a fault for each kind of curve that fails
};

// Without `system`, the run's own topology implies the hardware where it can. Host and shared-GPU runs are
// not graded. With `p2p_in_doubt`, no finding advises turning P2P on.
Grading grade(const Run& run, const std::optional<ClusterTopology>& system,
              std::optional<bool> p2p_in_doubt = {},
              const model::CostConstants& constants = model::fitted_constants());

}  // namespace busgauge::analysis
