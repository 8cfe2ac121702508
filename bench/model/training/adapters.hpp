#pragma once

#include <vector>

#include "model/training/workload.hpp"

namespace busgauge {

// Freezes every tensor and puts an A and a B after each targeted linear layer, as peft does. Fused experts
// and their router are not linear layers. Throws InputError for a target that the model lacks.
void add_adapters(std::vector<ModuleBlock>& blocks, const Lora& lora);

}  // namespace busgauge
