#pragma once

// Trainers' files, translated into values of the job's flags.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/findings.hpp"
#include "model/training/job.hpp"

namespace busgauge::formats {

// A value replaces an earlier one that is no firmer.
enum class Firmness { by_default, implied, stated };

struct FileSetting {
  model::Setting setting;
  Firmness firmness = Firmness::stated;
  std::optional<Finding> note;  // for the report, unless a flag replaces the value
};

struct TrainerJob {
  std::map<std::string, FileSetting, std::less<>> settings;  // by the flag's name
  std::vector<Finding> findings;                             // among them, every key that was left out
};

// Files of axolotl, LLaMA-Factory, TRL, torchtune, torchtitan, accelerate and DeepSpeed. Throws InputError,
// naming it, for a setting without which the answer would be far off.
TrainerJob read_trainer_configs(const std::vector<std::string>& paths);

}  // namespace busgauge::formats
