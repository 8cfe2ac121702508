// Written by busgauge-fit (tools/model_fit).
#include "model/cost/constants.hpp"

const busgauge::CostConstants& busgauge::fitted_constants() {
  static constexpr CostConstants fitted{6.6, 0.4, 0.75, 0.81, 0.85, 0.6, 1.2, 8,    60,   1.3, 1.3, 250,
                                        70,  48,  0.7,  0.4,  120,  1.3, 3,   5,    0.96, 0.7, 7,   20,
                                        40,  20,  4,    20,   1.15, 1.3, 1.7, 1.35, 1.4,  2.2};
  return fitted;
}
