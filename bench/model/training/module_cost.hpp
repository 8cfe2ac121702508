#pragma once

// The kernels that each transformers or peft module launches, and the tensors that autograd keeps. Lists in
// braces have one entry a kernel: its bytes for each element. Activations are bf16, by autocast if need be.

#include "model/training/conventions.hpp"
#include "model/training/workload.hpp"

namespace busgauge::model {

// A module's share of a micro-batch on one GPU.
class ModuleSizes {
 public:
  ModuleSizes(const Module& module, const Job& job, const KernelModel& kernels)
      : module_(module), job_(job), k_(kernels) {}

 protected:
  double local(Count features, Split side) const {
    if (module_.split != side && module_.split != Split::both) return static_cast<double>(features);
    const Count share = divide_up(features, job_.tensor_ranks());
    // Megatron pads the vocabulary, which keeps the head's GEMMs aligned.
    const bool vocabulary = module_.kind == ModuleKind::output_head || module_.kind == ModuleKind::loss;
    return static_cast<double>(vocabulary && is_megatron(job_) ? round_up_to(share, 128) : share);
  }

  // Phi-3 makes queries, keys and values in one GEMM, and the gate and its input in another.
  bool joint_projections() const { return !fused_ && job_.model.has(Trait::fused_qkv); }

  const Module& module_;
  const Job& job_;
  const KernelModel& k_;
  double tokens_ = static_cast<double>(job_.local_tokens()) / (module_.by_sequence ? job_.tensor_ranks() : 1);
  double inputs_ = local(module_.inputs, Split::inputs);  // features on this GPU
  double outputs_ = local(module_.outputs, Split::outputs);
  double size_ = tokens_ * outputs_;  // elements of the output
  bool fused_ = fuses_layers(job_);
};

ModuleWork rotary_work(const ModuleSizes& sizes);
ModuleWork attention_work(const ModuleSizes& sizes, const LayerKind& layer);
ModuleWork linear_attention_work(const ModuleSizes& sizes);

}  // namespace busgauge::model
