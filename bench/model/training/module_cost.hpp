#pragma once

#include "model/training/job.hpp"
#include "model/training/kernel_model.hpp"
#include "model/training/modules.hpp"

namespace busgauge {

// One module's share of a micro-batch on one GPU.
struct ModuleWork {
  KernelTime forward;
  KernelTime backward;
  double saved = 0;  // as in ModuleCost
  double scratch = 0;
};

ModuleWork work_of(const Module& module, const LayerKind& layer, const Job& job, const KernelModel& kernels);

}  // namespace busgauge
