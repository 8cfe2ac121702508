#include <algorithm>
#include <cmath>

#include "model/training/module_cost.hpp"

namespace busgauge::model {
namespace {

constexpr double backward_gemms = 2.5;  // for each of forward's, since the scores are made again

class AttentionPricer : ModuleSizes {
 public:
  explicit AttentionPricer(const ModuleSizes& sizes) : ModuleSizes(sizes) {}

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
      work.saved = 2 * size_;  // the values keep the whole projection alive
    }
    return work;
  }

  ModuleWork attention(const LayerKind& layer) const {
    const bool unfused = job_.attention == AttentionKernel::unfused;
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

  ModuleWork linear_attention() const {
    switch (job_.model.linear_attention.mixer) {
      case Mixer::mamba:
        return selective_scan();
      case Mixer::mamba2:
        return chunked_scan();
      case Mixer::short_convolution:
        return short_convolution();
      case Mixer::delta_rule:
        break;
    }
    ModuleWork work =
        tiled_attention(2, 2 * static_cast<double>(job_.model.linear_attention.value_head_size));
    if (job_.model.has(Trait::decay_by_feature)) {  // its softplus is spelled out in fp32
      work.forward += k_.general(size_, {6, 8, 8}) + k_.vectorised(size_, {5, 8, 8, 8, 13});
      work.backward += k_.general(size_, {8, 6}) + k_.vectorised(size_, {9, 9, 12, 12, 12});
      work.saved += 17 * size_;
    }
    if (job_.context > 1) add_context_work(work);
    return work;
  }

 private:
  // mamba_ssm's selective_scan_fn after causal_conv1d_fn. The states stay in registers and get no tensor
  // cores. Backward makes them again, and then scans in reverse.
  ModuleWork selective_scan() const {
    constexpr double bytes_as_slow_as_a_state = 4;  // an estimate for an exponential and a dozen operations
    const KernelTime scan = k_.vectorised(size_ * static_cast<double>(job_.model.linear_attention.state),
                                          {bytes_as_slow_as_a_state});
    return {scan + k_.vectorised(size_, {4}) + k_.general(size_, {4}),
            KernelTime{scan.gpu * 3, scan.host} + k_.vectorised(size_, {6, 6}) + k_.general(size_, {4, 8}),
            2 * tokens_ * (inputs_ + 2 * outputs_), 8 * size_};
  }

  // mamba_ssm's mamba_split_conv1d_scan_combined: attention within each chunk, and a state in fp32 between
  // chunks. It keeps only its input and the scan's result, and backward makes all else again.
  ModuleWork chunked_scan() const {
    const LinearAttention& sizes = job_.model.linear_attention;
    const auto state = static_cast<double>(sizes.state);
    const auto chunk = static_cast<double>(sizes.chunk);
    const double convolved = tokens_ * inputs_ - size_;
    const double states = size_ * state / chunk;
    const double scores = tokens_ * chunk * static_cast<double>(sizes.key_width) / state;
    const KernelTime products =
        k_.attention(size_ * (chunk + 4 * state) + 2 * scores * state, AttentionKernel::flash2);
    const KernelTime to_states =
        k_.vectorised(convolved, {4, 2}) + k_.vectorised(states, {4, 6}) + k_.vectorised(scores, {4});
    return {to_states + products + k_.vectorised(size_, {4, 6}),
            to_states + products * backward_gemms + k_.vectorised(states, {4, 8, 2, 2}) +
                k_.vectorised(size_, {12, 4, 6, 4, 4, 4, 4}) + k_.vectorised(convolved, {6}),
            2 * tokens_ * (inputs_ + outputs_), 4 * tokens_ * inputs_ + 4 * size_ + 12 * states};
  }

  // LFM2 multiplies by a gate before and after its convolution, on transposed tensors. It keeps the inputs of
  // all three, and of the projection that follows.
  ModuleWork short_convolution() const {
    return {k_.general(size_, {6, 4, 6, 4}), k_.general(size_, {6, 6, 4, 4, 6, 6, 12, 12}),
            2 * tokens_ * (inputs_ + 3 * outputs_), 8 * size_};
  }

  ModuleWork flash_attention(const LayerKind& layer) const {
    constexpr double mask_slowdown = 1.7;  // the kernel loads a mask's entry for each score
    // Scores take a key's width and their sum a value's, which differ in latent attention.
    const auto value = static_cast<double>(job_.model.latent.value_size);
    const double widths = value > 0 ? 1 + static_cast<double>(job_.model.head_size) / value : 2;
    return tiled_attention(widths, keys_seen(layer) * (masked(layer) ? mask_slowdown : 1));
  }

  ModuleWork tiled_attention(double widths, double keys) const {
    const double flops = 2 * widths * size_ * head_padding() * keys;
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

  // The tokens among which attention stays.
  Count span() const { return std::min(job_.seq_len, job_.sample_len.value_or(job_.seq_len)); }

  // SDPA takes a window, or the borders that transformers finds between packed samples, only as a mask. It
  // then skips nothing.
  bool masked(const LayerKind& layer) const {
    if (job_.attention != AttentionKernel::sdpa) return false;
    return (!fused_ && layer.window > 0 && layer.window < job_.seq_len) ||
           (uses_accelerate(job_) && span() < job_.seq_len);
  }

  // By the average query.
  double keys_seen(const LayerKind& layer) const {
    if (masked(layer)) return static_cast<double>(job_.seq_len);
    const auto sequence = static_cast<double>(span());
    const auto window = static_cast<double>(layer.window);
    if (window == 0 || window >= sequence) return sequence / 2;
    return job_.model.has(Trait::chunked_attention) ? window / 2 : window - window * window / (2 * sequence);
  }
};

}  // namespace

ModuleWork rotary_work(const ModuleSizes& sizes) { return AttentionPricer(sizes).rotary(); }

ModuleWork attention_work(const ModuleSizes& sizes, const LayerKind& layer) {
  return AttentionPricer(sizes).attention(layer);
}

ModuleWork linear_attention_work(const ModuleSizes& sizes) {
  return AttentionPricer(sizes).linear_attention();
}

}  // namespace busgauge::model
