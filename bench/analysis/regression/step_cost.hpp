#pragma once

#include <optional>
#include <string>

#include "analysis/regression/comparison.hpp"
#include "model/training/job_request.hpp"

namespace busgauge {

// One training step, priced from a baseline's curves and from the run's.
struct StepCost {
  struct Side {
    Seconds communication{};
    std::optional<Seconds> step;  // unknown without a known GPU or a measured compute time
  };
  Job job;
  Side baseline;  // the middle one of the latest baselines
  Side run;
  Basis basis = Basis::measured;  // of the collectives' times

  // The step's growth where compute is known, since overlap hides some communication.
  Seconds added() const {
    return run.step && baseline.step ? *run.step - *baseline.step
                                     : run.communication - baseline.communication;
  }
};

// Throws InputError if the request lists several jobs, or the runs did not measure what the job needs.
StepCost step_cost(const Comparison& comparison, const JobRequest& request);

}  // namespace busgauge
