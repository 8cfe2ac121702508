#pragma once

#include <vector>

#include "model/training/workload.hpp"

namespace busgauge {

// Freezes every tensor and puts an A and a B after each targeted linear layer, as peft does. Throws
// InputError for a target that the model lacks.
void add_adapters(std::vector<ModuleBlock>& blocks, const Job& job);

}  // namespace busgauge
