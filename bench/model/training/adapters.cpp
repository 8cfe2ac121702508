#include "model/training/adapters.hpp"

#include <algorithm>
#include <utility>

namespace busgauge {
namespace {

std::vector<std::string_view> adapter_targets(const std::vector<ModuleBlock>& blocks, const Lora& lora) {
  std::vector<std::string_view> names;
  for (const ModuleBlock& block : blocks) {
    for (const Module& module : block.modules) {
      if (module.kind == ModuleKind::linear && std::ranges::find(names, module.name) == names.end()) {
        names.push_back(module.name);
      }
    }
  }
  if (lora.targets.empty()) return names;
  std::vector<std::string_view> targets;
  for (const std::string& target : lora.targets) {
    const auto abbreviated = find_name(target + "_proj", names);
    targets.push_back(names[abbreviated ? *abbreviated : require_name(target, names, "LoRA target")]);
  }
  return targets;
}

void append_adapter(std::vector<Module>& modules, const Module& base, Count rank) {
  const auto split_if = [&](Split side) { return base.split == side ? side : Split::none; };
  modules.push_back({base.name,
                     ModuleKind::adapter_in,
                     base.inputs,
                     rank,
                     split_if(Split::inputs),
                     base.defined,
                     {{rank, base.inputs}}});
  modules.push_back({base.name,
                     ModuleKind::adapter_out,
                     rank,
                     base.outputs,
                     split_if(Split::outputs),
                     base.defined,
                     {{base.outputs, rank}}});
}

}  // namespace

void add_adapters(std::vector<ModuleBlock>& blocks, const Lora& lora) {
  const std::vector<std::string_view> targets = adapter_targets(blocks, lora);
  for (ModuleBlock& block : blocks) {
    for (Module& module : std::exchange(block.modules, {})) {
      const bool linear = module.kind == ModuleKind::linear;
      for (Tensor& tensor : module.tensors) tensor.trainable = false;
      if (linear || module.kind == ModuleKind::experts) module.tensors.front().quantized = lora.quantized;
      block.modules.push_back(module);
      if (linear && std::ranges::find(targets, module.name) != targets.end()) {
        append_adapter(block.modules, module, lora.rank);
      }
    }
  }
}

}  // namespace busgauge
