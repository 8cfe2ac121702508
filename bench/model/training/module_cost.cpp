// The kernels that each transformers or peft module launches, and the tensors that autograd keeps. Lists in
// braces have one entry a kernel: its bytes for each element. Activations are bf16, by autocast if need be.

#include "model/training/workload.hpp"

#include <algorithm>
#include <cmath>

#include "model/training/conventions.hpp"

namespace busgauge::model {
namespace {

class ModulePricer {
 public:
  ModulePricer(const Module& module, const Job& job, const KernelModel& kernels)
      : module_(module),
        job_(job),
        k_(kernels),
        tokens_(static_cast<double>(job.local_tokens()) / (module.by_sequence ? job.tensor_ranks() : 1)),
        inputs_(local(module.inputs, Split::inputs)),
        outputs_(local(module.outputs, Split::outputs)),
        size_(tokens_ * outputs_),
        fused_(fuses_layers(job)),
        adapters_cast_(job.lora.rank > 0 && trained_type(job) == DataType::fp32 && !fused_) {}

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
    return work;
  }

  ModuleWork layer_norm() const {
    return {k_.general(size_, {4}), k_.general(size_, {6}) + k_.vectorised(size_, {4}),
            2 * size_ + kept_output()};
  }

  ModuleWork linear(bool trained) const {
    ModuleWork work = matrices(tokens_, 1, trained);
    // Projections of one input add up its gradient.
    if (module_.split == Split::outputs && module_.input_has_gradient) {
      work.backward += k_.vectorised(tokens_ * inputs_, {6});
    }
    return work;
  }

  // A chunked loss runs the head once for each chunk, and adds up the weight's gradient. TRL's also
  // checkpoints each chunk.
  ModuleWork output_head(bool trained) const {
    ModuleWork work = linear(trained);
    if (logits_of(job_) == Logits::whole) return work;
    if (job_.framework == Framework::trl) work.backward += work.forward;
    if (trained) work.backward.gpu += k_.vectorised(inputs_ * outputs_, {6}).gpu * (loss_chunks() - 1);
    return work;
  }

  ModuleWork experts() const {
    const double routed = tokens_ * static_cast<double>(experts_run(job_));
    const double count = local_experts();  // with even routing, a rank gets as many tokens as it sends
    constexpr double half_a_tile = 64;     // groups are uneven, so each one's last tile is part empty
    ModuleWork work = matrices(routed / count + half_a_tile, count, module_.trainable());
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
    const double moved = routed * static_cast<double>(job_.model.hidden);
    work.forward += fused_ ? k_.vectorised(moved, {4}) : k_.general(moved, {4, 6});
    work.backward += fused_ ? k_.vectorised(moved, {4}) : k_.general(moved, {4, 6, 8, 8});
    work.saved += 2 * moved;
    return work;
  }

  // Softmax, top-k, sorting by expert, counting and inverting the order take many small kernels.
  ModuleWork router(bool trained) const {
    constexpr double forward_kernels = 20;
    constexpr double backward_kernels = 10;
    ModuleWork work = linear(trained);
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
    if (module_.input_has_gradient && !fused_) work.backward += k_.vectorised(size, {6});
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
    } else if (!fused_) {
      work.forward += k_.vectorised(size_, {4, 6});
      work.backward += k_.vectorised(size_, {4});
    }
    return work;
  }

  // Queries and keys each get their own kernels.
  ModuleWork rotary() const {
    if (fused_) return {k_.vectorised(size_, {4}), k_.vectorised(size_, {4})};
    const double half = size_ / 2;
    ModuleWork work{
        (k_.general(half, {4, 4, 4, 6}) + k_.general(half / 2, {4})) * 2,
        (k_.general(half, {4, 4, 6}) + k_.general(half / 2, {4, 4, 4}) + k_.vectorised(half, {2, 2, 6})) * 2};
    if (joint_projections()) {  // it slices off the part to rotate, and joins the rest on again
      work.forward += k_.general(half, {4}) * 2;
      work.backward += slices_backward(half, 2) * 2;
    }
    return work;
  }

  ModuleWork attention(const LayerKind& layer) const {
    const bool unfused = job_.attention == AttentionKernel::unfused && !layer.linear_attention;
    ModuleWork work = unfused ? unfused_attention() : flash_attention(layer);
    if (masked(layer) &&
        job_.model.kv_heads < job_.model.heads) {  // keys and values are copied for each head
      work.forward += k_.general(size_, {4, 4});
      work.backward += k_.general(size_, {4, 4});
    }
    if (joint_projections()) work.backward += slices_backward(tokens_ * inputs_, 3);
    if (job_.context > 1) add_context_work(work);
    return work;
  }

  ModuleWork gated_activation() const {
    if (fused_) return {k_.vectorised(size_, {6}), k_.vectorised(size_, {10}), 4 * size_ + kept_output()};
    ModuleWork work{k_.vectorised(size_, {4, 6}), k_.vectorised(size_, {6, 6, 6}), 6 * size_ + kept_output(),
                    4 * size_};
    if (joint_projections()) work.backward += k_.general(2 * size_, {4});  // joins the two gradients
    return work;
  }

  // GPT-2 spells out the tanh approximation in eight kernels.
  ModuleWork gelu() const {
    if (fused_ || job_.model.family != Family::gpt2) {
      return {k_.general(size_, {4}), k_.general(size_, {6}), 2 * size_ + kept_output(), 2 * size_};
    }
    return {k_.vectorised(size_, {4, 4, 4, 6, 4, 4, 4, 6}),
            k_.vectorised(size_, {6, 6, 6, 4, 4, 4, 4, 6, 6, 4, 6}), 8 * size_ + kept_output(), 4 * size_};
  }

  ModuleWork dropout() const { return {k_.general(size_, {5}), k_.vectorised(size_, {5}), size_}; }

  ModuleWork residual() const { return {k_.vectorised(size_, {6})}; }

  // Unfused, the logits go to fp32, and backward holds their log-softmax and two gradients of that size.
  // accelerate's copy of the model's output in fp32 makes the end of forward higher still.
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
    if (fuses_loss(job_)) return {k_.vectorised(size_, {2, 6, 8}), k_.vectorised(size_, {6}), 4 * size_, 2 * size_};
    ModuleWork work{k_.general(size_, {6, 12}), k_.vectorised(size_, {4, 6}) + k_.general(size_, {16}),
                    4 * size_, (uses_accelerate(job_) ? 10 : 8) * size_};
    if (job_.model.capped_logits) {
      work.forward += k_.vectorised(size_, {4, 4, 4});
      work.backward += k_.vectorised(size_, {4, 6, 4});
      work.saved += 2 * size_;
    }
    return work;
  }

 private:
  ModuleWork flash_attention(const LayerKind& layer) const {
    constexpr double backward_gemms = 2.5;  // flash attention makes the scores again
    constexpr double mask_slowdown = 1.7;   // the kernel loads a mask's entry for each score
    // Scores take a key's width and their sum a value's, which differ in latent attention.
    const auto value = static_cast<double>(job_.model.latent.value_size);
    const double widths = value > 0 ? 1 + static_cast<double>(job_.model.head_size) / value : 2;
    const double flops =
        2 * widths * size_ * head_padding() * keys_seen(layer) * (masked(layer) ? mask_slowdown : 1);
    const KernelTime forward = k_.attention(flops, job_.attention);
    const KernelTime passes = k_.vectorised(size_, {4});
    return {forward + passes, forward * backward_gemms + passes * 3, 2 * tokens_ * (inputs_ + outputs_)};
  }

  // All scores are made and stored, the masked ones too.
  ModuleWork unfused_attention() const {
    const auto head = static_cast<double>(job_.model.head_size);
    const auto keys = static_cast<double>(job_.seq_len);
    const double queries = keys / job_.context;
    const double batch = size_ / (head * queries);
    const double scores = batch * queries * keys;
    const KernelTime to_scores = k_.gemm(queries, keys, head, batch);
    const KernelTime from_scores = k_.gemm(queries, head, keys, batch);
    const KernelTime reordering = k_.general(size_, {4, 4});
    ModuleWork work{to_scores + from_scores + reordering, to_scores + from_scores * 3 + reordering * 2,
                    8 * size_ + (fused_ ? 2 : 6) * scores, (fused_ ? 4 : 8) * scores};
    // Scale, mask, softmax in fp32 and cast, in one kernel or four.
    work.forward += fused_ ? k_.vectorised(scores, {4}) : k_.vectorised(scores, {4, 4, 6, 6});
    work.backward += fused_ ? k_.vectorised(scores, {6}) : k_.vectorised(scores, {6, 12, 6, 4});
    if (job_.model.dropout) {
      work.forward += k_.vectorised(scores, {5});
      work.backward += k_.vectorised(scores, {5});
      work.saved += 3 * scores;
    }
    return work;
  }

  // Ulysses reorders what it exchanges. A ring runs one kernel for each rank's keys, and merges in fp32.
  void add_context_work(ModuleWork& work) const {
    const double keys_and_values = tokens_ * inputs_ - size_;
    if (context_kind_of(job_) == ContextKind::ulysses) {
      const KernelTime reordering = k_.general(size_, {4, 4}) + k_.general(keys_and_values / 2, {4, 4});
      work.forward += reordering;
      work.backward += reordering;
      work.saved += 2 * size_;
      return;
    }
    const KernelTime merging = is_megatron(job_)
                                   ? k_.vectorised(size_, {0, 6})
                                   : k_.general(size_, {6, 8, 10}) + k_.vectorised(size_, {0, 0, 12});
    work.forward += merging * job_.context;
    work.backward += (k_.general(size_, {0, 10}) + k_.general(keys_and_values, {10, 8})) * job_.context;
    work.scratch += 4 * size_ + (is_megatron(job_) ? 8 : 8 + 2 * job_.context) * keys_and_values;
  }

  double local_experts() const { return static_cast<double>(job_.model.experts.count) / job_.expert; }

  double loss_chunks() const {
    constexpr double trl_chunk_tokens = 256;
    constexpr double usual_chunks = 8;
    return job_.framework == Framework::trl ? std::ceil(tokens_ / trl_chunk_tokens) : usual_chunks;
  }

  double local(Count features, Split side) const {
    if (module_.split != side && module_.split != Split::both) return static_cast<double>(features);
    const Count share = divide_up(features, job_.tensor_ranks());
    // Megatron pads the vocabulary, which keeps the head's GEMMs aligned.
    const bool vocabulary = module_.kind == ModuleKind::output_head || module_.kind == ModuleKind::loss;
    return static_cast<double>(vocabulary && is_megatron(job_) ? round_up_to(share, 128) : share);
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

  // Phi-3 makes queries, keys and values in one GEMM, and the gate and its input in another.
  bool joint_projections() const { return !fused_ && job_.model.has(Trait::fused_qkv); }

  // Each slice's gradient is copied into zeros of the whole tensor's size, and these are added up.
  KernelTime slices_backward(double elements, double slices) const {
    return (k_.vectorised(elements, {2}) + k_.general(elements / slices, {4})) * slices +
           k_.vectorised(elements, {6}) * (slices - 1);
  }

  // FlashAttention-2 has kernels for heads in steps of 32; the others are taken to fill tiles of 64.
  double head_padding() const {
    const double tile = job_.attention == AttentionKernel::flash2 ? 32 : 64;
    const auto head = static_cast<double>(job_.model.head_size);
    return head > 0 ? std::ceil(head / tile) * tile / head : 1;
  }

  // SDPA takes a window only as a mask, and then skips nothing.
  bool masked(const LayerKind& layer) const {
    return !fused_ && job_.attention == AttentionKernel::sdpa && !layer.linear_attention &&
           layer.window > 0 && layer.window < job_.seq_len;
  }

  // By the average query.
  double keys_seen(const LayerKind& layer) const {
    const auto sequence = static_cast<double>(job_.seq_len);
    if (layer.linear_attention) return 2 * static_cast<double>(job_.model.linear_attention.value_head_size);
    const auto window = static_cast<double>(layer.window);
    if (window == 0 || window >= sequence) return sequence / 2;
    if (masked(layer)) return sequence;
    return job_.model.has(Trait::chunked_attention) ? window / 2 : window - window * window / (2 * sequence);
  }

  ModuleWork matrices(double rows, double count, bool trained) const {
    const double weights = count * inputs_ * outputs_;
    const bool in_layer = module_.kind == ModuleKind::linear || module_.kind == ModuleKind::experts;
    const GemmType type = in_layer ? job_.gemm_type : GemmType::bf16;
    ModuleWork work{k_.gemm(type, rows, outputs_, inputs_, count)};
    if (module_.input_has_gradient) work.backward += k_.gemm(type, rows, inputs_, outputs_, count);
    if (trained) {
      work.backward += k_.gemm(type, inputs_, outputs_, rows, count);
      if (module_.tensors.size() > 1) work.backward += k_.vectorised(count * rows * outputs_, {2});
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
      if (trained) work.backward += k_.general(weights, {6});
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

  const Module& module_;
  const Job& job_;
  const KernelModel& k_;
  double tokens_;
  double inputs_;  // features on this GPU
  double outputs_;
  double size_;  // elements of the output
  bool fused_;
  bool adapters_cast_;  // peft casts each adapter's input to fp32
};

ModuleWork work_by_kind(const ModulePricer& pricer, const Module& module, const LayerKind& layer, bool full) {
  switch (module.kind) {
    case ModuleKind::embedding:
      return pricer.embedding();
    case ModuleKind::rms_norm:
    case ModuleKind::head_norm:
      return pricer.rms_norm();
    case ModuleKind::layer_norm:
      return pricer.layer_norm();
    case ModuleKind::router:
      return pricer.router(full);
    case ModuleKind::linear:
      return pricer.linear(full);
    case ModuleKind::output_head:
      return pricer.output_head(full);
    case ModuleKind::adapter_in:
      return pricer.adapter_in();
    case ModuleKind::adapter_out:
      return pricer.adapter_out();
    case ModuleKind::expert_adapter:
      return pricer.expert_adapter();
    case ModuleKind::experts:
      return pricer.experts();
    case ModuleKind::rotary:
      return pricer.rotary();
    case ModuleKind::attention:
      return pricer.attention(layer);
    case ModuleKind::gated_activation:
      return pricer.gated_activation();
    case ModuleKind::gelu:
      return pricer.gelu();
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
  const ModuleWork work = work_by_kind(ModulePricer(module, job, kernels), module, layer, job.lora.rank == 0);
  return module.runs_backward() ? work : ModuleWork{work.forward};
}

}  // namespace busgauge::model
