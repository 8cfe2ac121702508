// Which tensors a job trains: all, some, or adapters beside frozen ones.

#include "model/training/workload.hpp"

#include <algorithm>
#include <utility>

namespace busgauge::model {
namespace {

bool takes_adapter(const Module& module, const Job& job) {
  if (module.kind == ModuleKind::experts && job.lora.experts) return true;
  const bool of_mixture = module.kind == ModuleKind::experts || module.kind == ModuleKind::router;
  return is_adaptable_matrix(module, job.model) || (of_mixture && job.model.has(Trait::adapted_experts));
}

// What a name from before transformers fused the experts' matrices stands for now.
std::string_view fused_expert_name(std::string_view target) {
  if (find_name(target, name_list("gate_proj", "up_proj", "w1", "w3"))) return "gate_up_proj";
  return target == "w2" ? "down_proj" : "";
}

std::vector<std::string_view> adapter_targets(const std::vector<ModuleBlock>& blocks, const Job& job) {
  std::vector<std::string_view> names;
  for (const ModuleBlock& block : blocks) {
    for (const Module& module : block.modules) {
      const std::string_view name = target_name(module, job.model);
      if (takes_adapter(module, job) && std::ranges::find(names, name) == names.end()) names.push_back(name);
    }
  }
  if (job.lora.targets.empty()) return names;
  std::vector<std::string_view> targets;
  for (const std::string& target : job.lora.targets) {
    const std::string_view fused = job.model.has(Trait::adapted_experts) ? fused_expert_name(target) : "";
    if (!fused.empty()) targets.push_back(fused);
    std::optional<std::size_t> index = find_name(target, names);
    if (!index) index = find_name(target + "_proj", names);
    if (index || fused.empty())
      targets.push_back(names[index ? *index : require_name(target, names, "LoRA target")]);
  }
  return targets;
}

void append_adapter(std::vector<Module>& modules, const Module& base, const Lora& lora) {
  const auto append = [&](ModuleKind kind, Count inputs, Count outputs, Split side) {
    const Split split = base.split == side ? side : Split::none;
    modules.push_back(
        {base.name, kind, inputs, outputs, split, base.defined, {{outputs, inputs}}, base.in_mlp});
  };
  modules.back().adapted = true;
  append(ModuleKind::adapter_in, base.inputs, lora.rank, Split::inputs);
  append(ModuleKind::adapter_out, lora.rank, base.outputs, Split::outputs);
  if (lora.dora) modules.back().tensors.push_back({base.outputs});  // the magnitudes
}

// Each expert has an adapter, of twice the rank where gate and up are fused. They are merged into the weights
// before any expert runs, the last matrix's first.
void insert_expert_adapter(std::vector<Module>& modules, Module base, const Job& job) {
  const bool fused = base.split == Split::outputs && job.model.activation == Activation::gated;
  const Count ranks = base.tensors.front().rows * job.lora.rank * (fused ? 2 : 1);
  base.kind = ModuleKind::expert_adapter;
  base.tensors = {{ranks, base.inputs}, {base.outputs, ranks}};
  const auto first = std::ranges::find_if(modules, [](const Module& module) {
    return module.kind == ModuleKind::experts || module.kind == ModuleKind::expert_adapter;
  });
  modules.insert(first, std::move(base));
}

void set_trainable(Module& module, bool trainable) {
  for (Tensor& tensor : module.tensors) tensor.trainable = trainable;
}

bool is_quantized(const Module& module, const Job& job) {
  if (module.kind == ModuleKind::experts) return job.lora.quantized_experts;
  return module.kind == ModuleKind::linear &&
         !(job.model.has(Trait::unquantized_mixer_output) && module.mixer_output);
}

void add_adapters(std::vector<ModuleBlock>& blocks, const Job& job) {
  const std::vector<std::string_view> targets = adapter_targets(blocks, job);
  for (ModuleBlock& block : blocks) {
    for (Module& module : std::exchange(block.modules, {})) {
      const bool experts = module.kind == ModuleKind::experts;
      set_trainable(module, false);
      if (is_quantized(module, job)) module.tensors.front().bits = job.lora.frozen_bits;
      block.modules.push_back(module);
      const bool targeted = (experts && job.lora.experts) ||
                            std::ranges::find(targets, target_name(module, job.model)) != targets.end();
      if (block.frozen || !takes_adapter(module, job) || !targeted) continue;
      if (experts) {
        insert_expert_adapter(block.modules, module, job);
      } else {
        append_adapter(block.modules, module, job.lora);
      }
    }
  }
}

// peft's modules_to_save trains a copy, and keeps the frozen original beside it.
void add_trained_copy(ModuleBlock& block, ModuleKind kind, const ModelShape& shape) {
  std::vector<Tensor>& tensors = std::ranges::find(block.modules, kind, &Module::kind)->tensors;
  if (kind == ModuleKind::output_head && shape.has(Trait::head_bias))
    tensors.insert(tensors.begin(), Tensor{shape.vocabulary});
  tensors.insert(tensors.begin(), {shape.vocabulary, shape.hidden});
}

}  // namespace

void choose_trained_tensors(std::vector<ModuleBlock>& blocks, const Job& job) {
  const bool full = job.lora.rank == 0;
  const bool head = job.trained.head.value_or(full);
  if (full) {
    for (ModuleBlock& block : blocks) {
      const bool trainable = block.is_layer()                ? !block.frozen
                             : block.role == BlockRole::head ? head
                                                             : job.trains_embedding();
      for (Module& module : block.modules) set_trainable(module, trainable);
    }
  } else {
    add_adapters(blocks, job);
    if (job.trains_embedding()) add_trained_copy(blocks.front(), ModuleKind::embedding, job.model);
    if (head) add_trained_copy(blocks.back(), ModuleKind::output_head, job.model);
  }
  if (!job.model.encoders.empty())
    set_trainable(blocks.front().modules.front(), job.trained.encoders.value_or(full));
}

}  // namespace busgauge::model
