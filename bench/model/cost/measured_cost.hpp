#pragma once

// Prices collectives from measurements, and from the model where they end. docs/model.md gives the order.

#include <span>
#include <vector>

#include "model/cost/algorithms.hpp"
#include "model/cost/measured_curve.hpp"

namespace busgauge {

class MeasuredCost : public CollectiveCost {
 public:
  // `wiring` tells which GPUs lie alike. It is also modelled if `modelled`; otherwise its GPU is never read.
  // Throws InputError when the runs hold no usable point.
  MeasuredCost(std::span<const Run> runs, System wiring, bool modelled);

  CostCurve curve(Collective collective, const Footprint& footprint) const override;

 private:
  // The slowest of the groups that lie alike.
  struct Tier {
    Collective collective;
    Footprint footprint;
    Layout layout;
    int ranks;
    MeasuredCurve times;
    unsigned link_kinds = 0;  // a bit for each; 0 without a model
  };

  unsigned link_kinds_of(const Footprint& footprint) const;
  void calibrate();
  const Tier* nearest_tier(Collective collective, const Footprint& footprint, unsigned link_kinds) const;
  CostCurve scaled_by_model(const Tier& tier, Collective collective, const Footprint& footprint) const;
  static CostCurve scaled_as_a_ring(const Tier& tier, Collective collective, const Footprint& footprint);
  CostCurve calibrated_model(Collective collective, const Footprint& footprint, unsigned link_kinds) const;
  [[noreturn]] void refuse(Collective collective, const Footprint& footprint) const;

  System wiring_;
  bool modelled_;
  std::vector<Tier> tiers_;
  Calibration calibration_{};
};

}  // namespace busgauge
