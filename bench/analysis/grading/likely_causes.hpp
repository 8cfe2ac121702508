#pragma once

// Why a curve may be slow, and what to try.

#include <optional>
#include <span>
#include <vector>

#include "cluster/nccl_settings.hpp"
#include "model/collective/links.hpp"
#include "model/collective/measured_curve.hpp"

namespace busgauge::analysis {

struct LikelyCause {
  Subject subject;
  Statement cause;
  std::optional<Statement> otherwise;  // where `cause` is inferred from the speed alone
};

// How a run had its hardware set up.
struct Configuration {
  NodeSpec system;  // as the settings and the transport leave it
  const Environment* settings = nullptr;
  cluster::MachineTraits machine;
  bool transport_known = false;  // NCCL reported it, so no other is guessed at
};

// What takes a run from the link `best` to the slower `used`.
LikelyCause cause_of_slower_path(const Configuration& configured, model::LinkKind used, model::LinkKind best);

// The known failure whose modelled time is nearest to `measured`, or else what is usual for the limiting
// link.
LikelyCause cause_of_shortfall(const Configuration& configured, Collective collective,
                               const cluster::GroupShape& shape, Bytes bytes, Seconds measured);

// For a curve across hosts that collapses at large sizes.
LikelyCause fabric_congested();

// Bands of sizes that are far slower than the same curve's other sizes allow; the deepest for each scope and
// collective. One that lasts to the end of the curve is a collapse. This needs no model.
std::vector<Finding> find_cliffs(const Run& run, std::span<const Curve> series);

}  // namespace busgauge::analysis
