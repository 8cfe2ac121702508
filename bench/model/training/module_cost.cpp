#include "model/training/module_cost.hpp"

#include <algorithm>
#include <cmath>

#include "model/training/conventions.hpp"

namespace busgauge::model {
namespace {

class ModulePricer : ModuleSizes {
 public:
  explicit ModulePricer(const ModuleSizes& sizes) : ModuleSizes(sizes) {}

  ModuleWork embedding() const {
    const double table = static_cast<double>(module_.tensors.front().elements());
    ModuleWork work{k_.vectorised(size_, {4}), k_.vectorised(table, {2}) + k_.general(size_, {6})};
    if (shares_embedding(job_)) work.backward += k_.vectorised(table, {6});  // adds the head's gradient
    return work;
  }

  ModuleWork rms_norm() const {
    if (fused_) return layer_norm();
    // To fp32, square, mean, scale, back to bf16, weigh; each row's mean gets an epsilon and a root.
    ModuleWork work{k_.general(size_, {6, 8, 4}) + k_.vectorised(size_, {8, 4, 6, 0, 0}),
                    k_.general(size_, {4, 6, 8, 4}) + k_.vectorised(size_, {12, 4, 8, 8, 12, 12, 6, 0, 0, 0}),
                    4 * size_ + kept_output(), 12 * size_};
    if (module_.trainable()) {
      work.backward += k_.vectorised(size_, {6, 2});
      work.saved += 2 * size_;
    }
    if (job_.model.has(Trait::centred_norms)) {  // Cohere's subtracts the mean twice, and weighs in fp32
      work.forward += k_.general(size_, {4, 8, 8});
      work.backward += k_.general(size_, {4, 4, 8}) + k_.vectorised(size_, {12, 12});
      work.saved += (module_.trainable() ? 6 : 4) * size_;
    }
    return work;
  }

  ModuleWork layer_norm() const {
    return {k_.general(size_, {4}), k_.general(size_, {6}) + k_.vectorised(size_, {4}),
            2 * size_ + kept_output()};
  }

  ModuleWork linear() const {
    ModuleWork work = matrices(tokens_, 1);
    if (module_.adapted && job_.lora.dora) add_dora_work(work);
    // Projections of one input add up its gradient.
    if (module_.split == Split::outputs && module_.input_has_gradient) {
      work.backward += k_.vectorised(tokens_ * inputs_, {6});
    }
    return work;
  }

  // A chunked loss runs the head once for each chunk, and adds up the weight's gradient. TRL's also
  // checkpoints each chunk.
  ModuleWork output_head() const {
    ModuleWork work = linear();
    if (logits_of(job_) != Logits::chunked) return work;
    if (job_.framework == Framework::trl) work.backward += work.forward;
    if (trained()) work.backward.gpu += k_.vectorised(inputs_ * outputs_, {6}).gpu * (loss_chunks() - 1);
    return work;
  }

  ModuleWork experts() const {
    const double routed = tokens_ * static_cast<double>(experts_run(job_));
    const double count = local_experts();  // with even routing, a rank gets as many tokens as it sends
    constexpr double half_a_tile = 64;     // groups are uneven, so each one's last tile is part empty
    ModuleWork work = matrices(routed / count + half_a_tile, count);
    if (!fused_) {  // each pass copies the result and masks the rows of no expert
      const KernelTime masking = k_.vectorised(routed * outputs_, {4}) + k_.general(routed * outputs_, {4});
      work.forward += masking;
      work.backward += masking;
    }
    if (is_megatron(job_)) {  // the host waits for the counts of tokens, then launches each expert's GEMMs
      constexpr Seconds launch_for_an_expert = from_us(40);
      work.forward.gpu += launch_for_an_expert * count;
      work.backward.gpu += launch_for_an_expert * count * (module_.trainable() ? 2 : 1);
    }
    // Tokens are gathered by expert before the first GEMM, and weighed and summed after the second.
    const double moved = routed * static_cast<double>(job_.model.expert_width());
    work.forward += fused_ ? k_.vectorised(moved, {4}) : k_.general(moved, {4, 6});
    work.backward += fused_ ? k_.vectorised(moved, {4}) : k_.general(moved, {4, 6, 8, 8});
    work.saved += 2 * moved;
    return work;
  }

  // Softmax, top-k, sorting by expert, counting and inverting the order take many small kernels.
  ModuleWork router() const {
    constexpr double forward_kernels = 20;
    constexpr double backward_kernels = 10;
    ModuleWork work = linear();
    const KernelTime small = k_.vectorised(size_, {8});
    work.forward += small * forward_kernels;
    work.backward += small * backward_kernels;
    return work;
  }

  // The merged weights are a second copy, whose whole gradient is made before the adapters' own.
  ModuleWork expert_adapter() const {
    const double count = local_experts();
    const double rank = static_cast<double>(module_.tensors.front().rows) / count;
    const double weights = count * inputs_ * outputs_;
    return {k_.vectorised(weights, {4, 2}) + k_.gemm(outputs_, inputs_, rank, count),
            k_.gemm(outputs_, inputs_, tokens_ * static_cast<double>(experts_run(job_)) / count, count) +
                k_.gemm(outputs_, rank, inputs_, count) + k_.gemm(rank, inputs_, outputs_, count),
            2 * weights, 2 * weights};
  }

  ModuleWork adapter_in() const {
    const double size = tokens_ * inputs_;
    ModuleWork work = adapter_gemms();
    if (module_.input_has_gradient && !adapters_fused_) work.backward += k_.vectorised(size, {6});
    if (adapters_cast_) {
      const KernelTime up = k_.general(size, {6});
      const KernelTime down = k_.vectorised(size, {6});
      // Autocast undoes the cast to fp32 that peft makes.
      work.forward += autocast() ? up + down : up;
      if (module_.input_has_gradient) work.backward += autocast() ? up + down : down;
      work.saved = (autocast() ? 2 : 4) * size;
      work.scratch = 6 * size;
    }
    if (job_.lora.dropout) {
      const KernelTime masking = k_.vectorised(size, {adapters_cast_ ? 9.0 : 5.0});
      work.forward += masking;
      work.backward += masking;
      work.saved += (adapters_cast_ ? 1 : 3) * size;
    }
    return work;
  }

  ModuleWork adapter_out() const {
    ModuleWork work = adapter_gemms();
    work.saved = (in_fp32() ? 4 : 2) * tokens_ * inputs_;
    if (in_fp32()) {  // scale, add to the bf16 result, cast back
      work.forward += k_.vectorised(size_, {8, 6}) + k_.general(size_, {10});
      work.backward += k_.vectorised(size_, {8, 6}) + k_.general(size_, {6});
      work.scratch = 8 * size_;
    } else if (!adapters_fused_) {
      work.forward += k_.vectorised(size_, {4, 6});
      work.backward += k_.vectorised(size_, {4});
    }
    return work;
  }

  ModuleWork gated_activation() const {
    if (fused_) return {k_.vectorised(size_, {6}), k_.vectorised(size_, {10}), 4 * size_ + kept_output()};
    ModuleWork work{k_.vectorised(size_, {4, 6}), k_.vectorised(size_, {6, 6, 6}), 6 * size_ + kept_output(),
                    4 * size_};
    if (joint_projections()) work.backward += k_.general(2 * size_, {4});  // joins the two gradients
    return work;
  }

  ModuleWork activation() const {
    const Activation kind = job_.model.activation;
    // Liger has no kernel for relu2 or xielu, which only a compiler or Transformer Engine fuses.
    if (kind == Activation::gelu || (fused_ && (kind == Activation::gelu_new || !uses_accelerate(job_)))) {
      return {k_.general(size_, {4}), k_.general(size_, {6}), 2 * size_ + kept_output(), 2 * size_};
    }
    if (kind == Activation::relu2) {
      return {k_.vectorised(size_, {4, 4}), k_.vectorised(size_, {4, 4, 6, 6}), 2 * size_ + kept_output(),
              4 * size_};
    }
    if (kind == Activation::xielu) {  // both sides of zero are computed for every element
      return {k_.general(size_, {4, 4, 4, 4, 4}) + k_.vectorised(size_, {3, 6, 6, 4, 6, 6, 7}),
              k_.general(size_, {4, 4, 4, 4, 3, 3, 5, 5}) +
                  k_.vectorised(size_, {5, 5, 6, 6, 4, 4, 6, 6, 6, 6, 6, 6}),
              (module_.trainable() ? 9 : 7) * size_ + kept_output(), 6 * size_};
    }
    return {k_.vectorised(size_, {4, 4, 4, 6, 4, 4, 4, 6}),
            k_.vectorised(size_, {6, 6, 6, 4, 4, 4, 4, 6, 6, 4, 6}), 8 * size_ + kept_output(), 4 * size_};
  }

  // The router has a norm. Then all streams are copied, combined, and added to what they were.
  ModuleWork stream_mixing() const {
    const double all = size_ * static_cast<double>(job_.model.streams);
    ModuleWork work = rms_norm();
    work.forward += k_.general(all, {4, 4, 6, 4});
    work.backward += k_.general(all, {4, 6, 4, 4, 6});
    work.saved += 2 * all;
    return work;
  }

  ModuleWork dropout() const { return {k_.general(size_, {5}), k_.vectorised(size_, {5}), size_}; }

  ModuleWork residual() const { return {k_.vectorised(size_, {6})}; }

  // Unfused, the logits go to fp32, and backward holds their log-softmax and two gradients of that size.
  // accelerate's copy of the model's output in fp32 makes the end of forward higher still. It makes none
  // under DeepSpeed.
  ModuleWork loss() const {
    if (logits_of(job_) == Logits::chunked) {
      ModuleWork work{k_.vectorised(size_, {4}), k_.vectorised(size_, {4}), 0,
                      6 * std::min(size_ / loss_chunks(), tokens_ * static_cast<double>(job_.model.hidden))};
      if (job_.framework == Framework::trl) {  // eager kernels, with the entropy, and run twice
        work.forward = k_.general(size_, {6, 12}) + k_.vectorised(size_, {4, 8, 12, 4});
        work.backward = work.forward + k_.general(size_, {16});
      }
      return work;
    }
    if (logits_of(job_) == Logits::narrow) {
      constexpr double chunks = 8;  // torchtune's
      return {k_.vectorised(size_, {2}), k_.vectorised(size_, {4}), 2 * size_, 2 * size_ / chunks};
    }
    if (fuses_loss(job_))
      return {k_.vectorised(size_, {2, 6, 8}), k_.vectorised(size_, {6}), 4 * size_, 2 * size_};
    ModuleWork work{k_.general(size_, {6, 12}), k_.vectorised(size_, {4, 6}) + k_.general(size_, {16}),
                    4 * size_, (uses_accelerate(job_) && !job_.is_zero() ? 10 : 8) * size_};
    if (job_.model.capped_logits) {
      work.forward += k_.vectorised(size_, {4, 4, 4});
      work.backward += k_.vectorised(size_, {4, 6, 4});
      work.saved += 2 * size_;
    }
    return work;
  }

 private:
  // peft multiplies A and B out for the norms of the merged weight's rows, and rescales both results. After a
  // dropout it also runs the frozen matrix again.
  void add_dora_work(ModuleWork& work) const {
    const auto rank = static_cast<double>(job_.lora.rank);
    if (job_.lora.dropout) work = {work.forward * 2, work.backward * 2, work.saved, work.scratch};
    work.forward += k_.vectorised(inputs_ * inputs_, {4, 6}) + k_.gemm(inputs_, rank, inputs_) +
                    k_.gemm(inputs_, outputs_, rank) + k_.general(inputs_ * outputs_, {4, 6, 6, 4}) +
                    k_.general(size_, {6, 6}) + k_.vectorised(size_, {8, 12});
    work.backward += k_.general(size_, {8, 8, 6, 6}) + k_.vectorised(size_, {8, 4, 4, 6, 6, 6});
    work.saved += 4 * size_;
  }

  // A tied head has no tensor of its own.
  bool trained() const {
    return module_.tensors.empty() ? job_.lora.rank == 0 && job_.trains_embedding() : module_.trainable();
  }

  double local_experts() const { return static_cast<double>(job_.model.experts.count) / job_.expert; }

  double loss_chunks() const {
    constexpr double trl_chunk_tokens = 256;
    constexpr double usual_chunks = 8;
    return job_.framework == Framework::trl ? std::ceil(tokens_ / trl_chunk_tokens) : usual_chunks;
  }

  bool autocast() const { return uses_accelerate(job_) || job_.param_type == DataType::fp32; }
  bool in_fp32() const { return adapters_cast_ && !autocast(); }

  // What feeds a linear layer is kept for its weight's gradient, unless only a copy of it is needed.
  double kept_output() const {
    const bool copied = adapters_cast_ || job_.lora.dropout;
    if (module_.kind == ModuleKind::head_norm || copied) return 0;
    // Under sequence parallelism PyTorch keeps the gathered tokens, and Megatron gathers them again.
    const bool gathered = module_.by_sequence && !module_.of_experts && !is_megatron(job_);
    return (job_.gemm_type == GemmType::bf16 ? 2 : 1) * size_ * (gathered ? job_.tensor_ranks() : 1);
  }

  ModuleWork matrices(double rows, double count) const {
    const double weights = count * inputs_ * outputs_;
    const bool in_layer = module_.kind == ModuleKind::linear || module_.kind == ModuleKind::experts;
    const GemmType type = in_layer ? job_.gemm_type : GemmType::bf16;
    ModuleWork work{k_.gemm(type, rows, outputs_, inputs_, count)};
    if (module_.input_has_gradient) work.backward += k_.gemm(type, rows, inputs_, outputs_, count);
    if (trained()) {
      work.backward += k_.gemm(type, inputs_, outputs_, rows, count);
      if (in_layer && module_.tensors.size() > 1)
        work.backward += k_.vectorised(count * rows * outputs_, {2});
      // Every micro-batch but the first adds to the gradient that is there. Megatron's GEMM does that itself.
      if (!is_megatron(job_)) work.backward += k_.vectorised(weights, {6}) * (1 - 1.0 / job_.grad_accum);
    }
    const int bits = module_.tensors.empty() ? 0 : module_.tensors.front().bits;
    if (type != GemmType::bf16) {  // each operand's largest value is found, and it is cast in both layouts
      const auto quantizing = [&](double elements) {  // a compiler joins most of that to the kernel before
        return fused_ && !is_megatron(job_) ? k_.vectorised(elements, {2}) : k_.vectorised(elements, {2, 4});
      };
      work.forward += quantizing(count * rows * inputs_);
      work.backward += quantizing(count * rows * outputs_);
      if (bits == 0) work.forward += quantizing(weights) * (is_megatron(job_) ? 1.0 / job_.grad_accum : 1);
    } else if (bits > 0) {
      const KernelTime unpacking = k_.general(weights, {2 + bits / 8.0});
      work.forward += unpacking;
      if (module_.input_has_gradient) work.backward += unpacking;
      work.scratch = 2 * weights;
    } else if (job_.param_type == DataType::fp32) {  // autocast copies the weight, and keeps the copy
      work.forward += k_.vectorised(weights, {6});
      if (trained()) work.backward += k_.general(weights, {6});
      work.saved = 2 * weights;
    }
    return work;
  }

  ModuleWork adapter_gemms() const {
    const auto gemm = [&](double rows, double columns, double depth) {
      return in_fp32() ? k_.fp32_gemm(rows, columns, depth) : k_.gemm(rows, columns, depth);
    };
    ModuleWork work{gemm(tokens_, outputs_, inputs_), gemm(inputs_, outputs_, tokens_)};
    if (module_.input_has_gradient) work.backward += gemm(tokens_, inputs_, outputs_);
    return work;
  }

  // Liger, which is how the Hugging Face trainers fuse a layer, leaves peft's adapters as they are.
  bool adapters_fused_ = fused_ && (!uses_trainer_defaults(job_) || job_.framework == Framework::unsloth);
  // peft casts each adapter's input to fp32.
  bool adapters_cast_ = job_.lora.rank > 0 && trained_type(job_) == DataType::fp32 && !adapters_fused_;
};

ModuleWork work_by_kind(const ModuleSizes& sizes, const Module& module, const LayerKind& layer) {
  const ModulePricer pricer(sizes);
  switch (module.kind) {
    case ModuleKind::embedding:
      return pricer.embedding();
    case ModuleKind::rms_norm:
    case ModuleKind::head_norm:
      return pricer.rms_norm();
    case ModuleKind::layer_norm:
      return pricer.layer_norm();
    case ModuleKind::router:
      return pricer.router();
    case ModuleKind::linear:
      return pricer.linear();
    case ModuleKind::output_head:
      return pricer.output_head();
    case ModuleKind::adapter_in:
      return pricer.adapter_in();
    case ModuleKind::adapter_out:
      return pricer.adapter_out();
    case ModuleKind::expert_adapter:
      return pricer.expert_adapter();
    case ModuleKind::experts:
      return pricer.experts();
    case ModuleKind::rotary:
      return rotary_work(sizes);
    case ModuleKind::attention:
      return attention_work(sizes, layer);
    case ModuleKind::linear_attention:
      return linear_attention_work(sizes);
    case ModuleKind::gated_activation:
      return pricer.gated_activation();
    case ModuleKind::activation:
      return pricer.activation();
    case ModuleKind::stream_mixing:
      return pricer.stream_mixing();
    case ModuleKind::dropout:
      return pricer.dropout();
    case ModuleKind::residual:
      return pricer.residual();
    case ModuleKind::loss:
      return pricer.loss();
    case ModuleKind::stored:
      break;
  }
  return {};
}

}  // namespace

ModuleWork work_of(const Module& module, const LayerKind& layer, const Job& job, const KernelModel& kernels) {
  ModuleWork work = work_by_kind(ModuleSizes(module, job, kernels), module, layer);
  if (!module.runs_backward()) return {work.forward};
  if (!job.tiled_mlp || !module.in_mlp) return work;
  // DeepSpeed's TiledMLP gives a tile as many of a sequence's tokens as the model is wide.
  const auto tiles = static_cast<double>(divide_up(divide_up(job.seq_len, job.context), job.model.hidden));
  work.backward += work.forward;
  work.forward.host *= tiles;
  work.backward.host *= tiles;
  return {work.forward, work.backward, work.saved / tiles, work.scratch / tiles};
}

}  // namespace busgauge::model
