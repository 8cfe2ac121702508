#pragma once

// Advice: changes that were evaluated, and that make a job faster or make it fit.

#include <optional>
#include <vector>

#include "analysis/ranking/job_changes.hpp"
#include "analysis/ranking/ranked_jobs.hpp"

namespace busgauge::analysis {

// A `setting` costs nothing and trains the same. `training` costs nothing, and changes the batch, the
// precision or what is trained.
BUSGAUGE_ENUM(ChangeKind, setting, training, hardware)

struct WhatIf {
  Statement change;
  std::optional<double> speedup;  // empty for a change that makes the job fit
  ChangeKind kind = ChangeKind::setting;
  double tokens_per_s = 0;  // with the change
  double filled = 0;        // likewise, of a GPU's memory
  std::vector<Statement> side_effects;
  std::optional<double> speedup_after_settings;  // of hardware, where a setting helps too
  bool unvalidated = false;                      // the changed job rests on such a part of the model
};

// By kind, and then the most helpful first.
std::vector<WhatIf> what_would_help(const RankedJob& ranked, const model::JobRequest& request,
                                    const ReadJob& read_job = {});

struct ScalingPoint {
  int gpus = 0;
  model::StepTimes times;
  bool fits = true;
};

// The same job on 1, 2, 4 and more of its GPUs.
std::vector<ScalingPoint> scaling_curve(const RankedJob& ranked, const model::JobRequest& request);

}  // namespace busgauge::analysis
