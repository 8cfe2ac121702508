#pragma once

// axolotl, accelerate and DeepSpeed files, translated into the values of the JOB flags.

#include <string>
#include <vector>

#include "model/training/job.hpp"

namespace busgauge {

// A later setting of one name replaces an earlier one. Throws InputError, naming it, for a setting that
// would change the answer and is not modelled.
std::vector<Setting> read_trainer_configs(const std::vector<std::string>& paths);

}  // namespace busgauge
