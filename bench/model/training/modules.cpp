// The orders below are those of transformers 5: named_parameters() for definition, and hooks on a
// backward pass for gradients, which become ready in the reverse of the order that modules run in.

#include "model/training/modules.hpp"

#include <utility>

namespace busgauge::model {
namespace {

// Values of Module::defined. Modules with the same value keep the order that they run in.
enum DefinedAt {
  defined_first,
  defined_attention,
  defined_head_norms,
  defined_router,
  defined_experts,
  defined_last_experts,
  defined_mlp,
  defined_norms
};

class ModuleList {
 public:
  explicit ModuleList(const ModelShape& shape) : shape_(shape) {}

  bool is_gpt() const { return shape_.family != Family::llama; }

  void embedding() {
    if (!shape_.encoders.empty()) {
      Module& encoder = add("vision", ModuleKind::stored, 0);
      for (const Extent& extent : shape_.encoders) encoder.tensors.push_back({extent.rows, extent.columns});
    }
    add("embed_tokens", ModuleKind::embedding, shape_.hidden).tensors = {{shape_.vocabulary, shape_.hidden}};
    if (shape_.positions > 0) {
      add("wpe", ModuleKind::embedding, shape_.hidden).tensors = {{shape_.positions, shape_.hidden}};
    }
    if (const Extent& table = shape_.layer_inputs; table.columns > 0) {
      const Count width = table.columns * std::ssize(shape_.layers);
      add("embed_tokens_per_layer", ModuleKind::embedding, width).tensors = {{table.rows, width}};
      add("per_layer_model_projection", ModuleKind::stored, width).tensors = {{width, shape_.hidden},
                                                                              {table.columns}};
    }
    stream_projections();
    if (shape_.dropout) add("dropout", ModuleKind::dropout, shape_.hidden);
  }

  void layer(const LayerKind& kind, Count experts_run) {
    const Count streams = shape_.streams;
    if (streams > 1) mix_streams({{streams * streams, streams}, {streams, shape_.hidden}, {shape_.hidden}});
    if (kind.full_attention || kind.linear_attention) mixing_branch(kind);
    if (kind.feed_forward) feed_forward_branch(kind, experts_run);
    if (streams > 1) mix_streams({{shape_.hidden}, {streams, streams}});
    if (const Count width = shape_.layer_inputs.columns; width > 0) {
      linear("per_layer_input_gate", shape_.hidden, width, Split::none, defined_norms);
      linear("per_layer_projection", width, shape_.hidden, Split::none, defined_norms);
      norm();
    }
    if (!is_gpt()) return;
    for (Module& module : modules_) module.defined = defined_first;
  }

  void head() {
    stream_projections();
    norm().defined = defined_first;
    Module& output = add("lm_head", ModuleKind::output_head, shape_.hidden);
    output.outputs = shape_.vocabulary;
    if (!shape_.tied) output.tensors = {{shape_.vocabulary, shape_.hidden}};
    if (shape_.has(Trait::head_bias)) output.tensors.push_back({shape_.vocabulary});
    add("loss", ModuleKind::loss, shape_.vocabulary);
  }

  std::vector<Module> take() { return std::move(modules_); }

 private:
  Module& add(std::string_view name, ModuleKind kind, Count width, Split split = Split::none,
              int defined = defined_first) {
    return modules_.emplace_back(Module{name, kind, width, width, split, defined});
  }

  Module& linear(std::string_view name, Count inputs, Count outputs, Split split, int defined,
                 bool bias = false) {
    Module& module = add(name, ModuleKind::linear, inputs, split, defined);
    module.outputs = outputs;
    // GPT-2's Conv1D stores its weight transposed.
    module.tensors = {shape_.family == Family::gpt2 ? Tensor{inputs, outputs} : Tensor{outputs, inputs}};
    if (bias) module.tensors.push_back({outputs});
    return module;
  }

  Module& norm() {
    const bool biased = shape_.has(Trait::layer_norms) || (is_gpt() && shape_.mlp_bias);
    Module& module = add("norm", is_gpt() || biased ? ModuleKind::layer_norm : ModuleKind::rms_norm,
                         shape_.hidden, Split::none, defined_norms);
    module.tensors.assign(biased ? 2 : 1, {shape_.hidden});
    return module;
  }

  void head_norm(Count heads, Count size) {
    add("head_norm", ModuleKind::head_norm, heads * size, Split::both, defined_head_norms).tensors = {
        {shape_.has(Trait::qk_norm_of_all_heads) ? heads * size : size}};
  }

  void close_branch() {
    if (shape_.has(Trait::norms_around)) norm();
    if (shape_.dropout) add("dropout", ModuleKind::dropout, shape_.hidden);
    add("residual", ModuleKind::residual, shape_.hidden);
  }

  void stream_projections() {
    if (shape_.streams == 1) return;
    add("altup_projections", ModuleKind::stored, shape_.hidden)
        .tensors.assign(shape_.streams - 1, {shape_.hidden, shape_.hidden});
  }

  void mix_streams(std::vector<Tensor> tensors) {
    add("altup", ModuleKind::stream_mixing, shape_.hidden, Split::none, defined_norms).tensors =
        std::move(tensors);
  }

  void mixing_branch(const LayerKind& kind) {
    norm();
    if (shape_.laurel_rank > 0) {
      linear("linear_left", shape_.hidden, shape_.laurel_rank, Split::none, defined_norms);
      linear("linear_right", shape_.laurel_rank, shape_.hidden, Split::none, defined_norms);
      close_branch();
    }
    if (kind.linear_attention) linear_attention();
    if (kind.full_attention && shape_.has(Trait::latent_attention)) {
      latent_attention(kind);
    } else if (kind.full_attention) {
      attention(kind);
    }
    if (kind.linear_attention && kind.full_attention) add("residual", ModuleKind::residual, shape_.hidden);
    close_branch();
  }

  void feed_forward_branch(const LayerKind& kind, Count experts_run) {
    if (!shape_.has(Trait::parallel_branches)) norm();
    if (!kind.sparse || shape_.has(Trait::mlp_beside_experts))
      mlp(kind.intermediate > 0 ? kind.intermediate : shape_.intermediate);
    if (kind.sparse) experts(experts_run);
    close_branch();
  }

  void separate_projections(const LayerKind& kind, Count kv_heads, Count size) {
    const auto project = [&](std::string_view name, Count heads) {
      linear(name, shape_.hidden, heads * size, Split::outputs, defined_attention, shape_.qkv_bias);
    };
    const bool norm_at_once =
        shape_.has(Trait::qk_norm_after_each) || shape_.has(Trait::qk_norm_of_all_heads);
    project("q_proj", shape_.heads * (shape_.has(Trait::gated_queries) ? 2 : 1));
    if (norm_at_once) head_norm(shape_.heads, size);
    if (kind.shares_keys) return;
    project("k_proj", kv_heads);
    if (norm_at_once) head_norm(kv_heads, size);
    if (!kind.keys_are_values) project("v_proj", kv_heads);
    if (!shape_.has(Trait::qk_norm_after_all)) return;
    head_norm(shape_.heads, size);
    head_norm(kv_heads, size);
  }

  void attention(const LayerKind& kind) {
    const Count size = kind.head_size > 0 ? kind.head_size : shape_.head_size;
    const Count kv_heads = kind.kv_heads > 0 ? kind.kv_heads : shape_.kv_heads;
    const Count queries = shape_.heads * size;
    const Count keys = kv_heads * size;
    const bool gpt2 = shape_.family == Family::gpt2;
    const bool fused = shape_.has(Trait::fused_qkv);
    if (is_gpt() || fused) {
      linear(fused ? "qkv_proj" : (gpt2 ? "c_attn" : "Wqkv"), shape_.hidden, queries + 2 * keys,
             Split::outputs, defined_attention, shape_.qkv_bias);
    } else {
      separate_projections(kind, kv_heads, size);
    }
    if (!is_gpt() && !shape_.has(Trait::no_rotary))
      add("rotary", ModuleKind::rotary, queries + keys, Split::both);
    Module& core = add("attention", ModuleKind::attention, queries + 2 * keys, Split::both);
    core.outputs = queries;
    if (shape_.has(Trait::attention_sinks)) core.tensors = {{shape_.heads}};
    if (shape_.has(Trait::attention_gate)) {
      linear("gate_proj", shape_.hidden, queries, Split::outputs, defined_head_norms);
      add("activation", ModuleKind::gated_activation, queries, Split::both);
    }
    const bool like_phi3 = fused && shape_.has(Trait::fused_gate_up);
    linear(is_gpt() ? (gpt2 ? "c_proj" : "out_proj") : "o_proj", queries, shape_.hidden, Split::inputs,
           like_phi3 ? defined_first : defined_attention, shape_.output_bias);
  }

  void latent_attention(const LayerKind& kind) {
    const LatentAttention& latent = shape_.latent;
    const Count queries = shape_.heads * shape_.head_size;
    const Count values = shape_.heads * latent.value_size;
    const auto narrow = [&](std::string_view name, Count rank, Count beside) {
      linear(name, shape_.hidden, rank + beside, Split::none, defined_attention, shape_.qkv_bias);
      add("latent_norm", ModuleKind::rms_norm, rank, Split::none, defined_attention).tensors = {{rank}};
    };
    if (latent.query_rank > 0) {
      narrow("q_a_proj", latent.query_rank, 0);
      linear("q_b_proj", latent.query_rank, queries, Split::outputs, defined_attention);
    } else {
      linear("q_proj", shape_.hidden, queries, Split::outputs, defined_attention);
    }
    narrow("kv_a_proj_with_mqa", latent.key_rank, latent.rotary_size);
    linear("kv_b_proj", latent.key_rank, queries - shape_.heads * latent.rotary_size + values, Split::outputs,
           defined_attention);
    if (!shape_.has(Trait::no_rotary))
      add("rotary", ModuleKind::rotary, (shape_.heads + 1) * latent.rotary_size, Split::both);
    if (kind.indexer) {
      add("indexer", ModuleKind::stored, shape_.hidden, Split::none, defined_head_norms).tensors = {
          {latent.index_heads * latent.index_size, latent.query_rank},
          {latent.index_size, shape_.hidden},
          {latent.index_size},
          {latent.index_size},
          {latent.index_heads, shape_.hidden}};
    }
    add("attention", ModuleKind::attention, 2 * queries + values, Split::both).outputs = values;
    linear("o_proj", values, shape_.hidden, Split::inputs, defined_attention, shape_.output_bias);
  }

  void linear_attention() {
    const LinearAttention& sizes = shape_.linear_attention;
    switch (sizes.mixer) {
      case Mixer::delta_rule:
        delta_rule();
        break;
      case Mixer::mamba:
        mamba();
        break;
      case Mixer::mamba2:
        mamba2();
        break;
      case Mixer::short_convolution:
        mixer_input(3 * sizes.values());
        add_convolution(mixer_core(3 * sizes.values()), sizes.values());
        break;
    }
    linear(shape_.has(Trait::decay_by_feature) ? "o_proj" : "out_proj", sizes.values(), shape_.hidden,
           Split::inputs, defined_attention, sizes.output_bias)
        .mixer_output = true;
  }

  void mixer_input(Count outputs) {
    linear("in_proj", shape_.hidden, outputs, Split::outputs, defined_attention,
           shape_.linear_attention.input_bias);
  }

  Module& mixer_core(Count inputs) {
    Module& core = add("attention", ModuleKind::linear_attention, inputs, Split::both);
    core.outputs = shape_.linear_attention.values();
    return core;
  }

  void add_convolution(Module& module, Count channels) const {
    module.tensors.push_back({channels, shape_.linear_attention.kernel});
    if (shape_.linear_attention.convolution_bias) module.tensors.push_back({channels});
  }

  // Jamba's, which has norms on the time step, B and C.
  void mamba() {
    const LinearAttention& sizes = shape_.linear_attention;
    const Count values = sizes.values();
    mixer_input(2 * values);
    add_convolution(add("conv1d", ModuleKind::stored, values, Split::both), values);
    linear("x_proj", values, sizes.step_rank + 2 * sizes.state, Split::none, defined_attention);
    for (const Count width : {sizes.step_rank, sizes.state, sizes.state})
      add("norm", ModuleKind::head_norm, width, Split::none, defined_head_norms).tensors = {{width}};
    linear("dt_proj", sizes.step_rank, values, Split::none, defined_attention, true);
    mixer_core(4 * values).tensors = {{values, sizes.state},
                                      {values}};  // it has x twice, the gate and the step
  }

  void mamba2() {
    const LinearAttention& sizes = shape_.linear_attention;
    const Count mixed = 2 * sizes.key_width + sizes.values();
    const Count projected = sizes.values() + mixed + sizes.value_heads;
    mixer_input(projected);
    Module& core = mixer_core(projected);
    core.tensors.assign(3, {sizes.value_heads});  // dt_bias, A_log and D
    add_convolution(core, mixed);
    if (shape_.has(Trait::mixer_norm)) core.tensors.push_back({sizes.values()});
  }

  // Qwen3.5's, with a gate.
  void delta_rule() {
    const LinearAttention& delta = shape_.linear_attention;
    const Count values = delta.values();
    const Count mixed = 2 * delta.key_width + values;
    const auto project = [&](std::string_view name, Count outputs) {
      linear(name, shape_.hidden, outputs, Split::outputs, defined_head_norms);
    };
    const bool by_feature = shape_.has(Trait::decay_by_feature);
    if (by_feature) {  // Kimi's, whose decay and gate pass through narrow layers
      for (const std::string_view name : {"q_proj", "k_proj", "v_proj"}) project(name, values);
      for (const auto& [down, up] : {std::pair("f_a_proj", "f_b_proj"), {"g_a_proj", "g_b_proj"}}) {
        linear(down, shape_.hidden, delta.value_head_size, Split::none, defined_head_norms);
        linear(up, delta.value_head_size, values, Split::none, defined_head_norms);
      }
      project("b_proj", delta.value_heads);
    } else if (shape_.has(Trait::fused_delta_projections)) {
      project("in_proj_qkvz", mixed + values);
      project("in_proj_ba", 2 * delta.value_heads);
    } else {
      project("in_proj_qkv", mixed);
      project("in_proj_z", values);
      project("in_proj_b", delta.value_heads);
      project("in_proj_a", delta.value_heads);
    }
    add_convolution(add("conv1d", ModuleKind::stored, mixed, Split::both, defined_attention), mixed);
    mixer_core(mixed).tensors = {{by_feature ? values : delta.value_heads}, {delta.value_heads}};
    add("norm", ModuleKind::head_norm, values, Split::both, defined_attention).tensors = {
        {delta.value_head_size}};
  }

  bool is_gated() const { return shape_.activation == Activation::gated; }

  void activation(Count width) {
    Module& module = add("activation", is_gated() ? ModuleKind::gated_activation : ModuleKind::activation,
                         width, Split::both, defined_mlp);
    if (shape_.activation == Activation::xielu) module.tensors.assign(2, {1});
  }

  void mlp(Count width) {
    const auto widen = [&](std::string_view name, Count outputs) {
      linear(name, shape_.hidden, outputs, Split::outputs, defined_mlp, shape_.mlp_bias);
    };
    const bool gpt2 = shape_.family == Family::gpt2;
    const std::size_t first = modules_.size();
    if (!is_gated()) {
      widen(gpt2 ? "c_fc" : "up_proj", width);
    } else if (shape_.has(Trait::fused_gate_up)) {
      widen("gate_up_proj", 2 * width);
    } else {
      widen("gate_proj", width);
      widen("up_proj", width);
    }
    activation(width);
    linear(gpt2 ? "c_proj" : "down_proj", width, shape_.hidden, Split::inputs, defined_mlp, shape_.mlp_bias);
    for (std::size_t i = first; i < modules_.size(); ++i) modules_[i].in_mlp = true;
  }

  // All experts' matrices are one tensor, with the experts along its first dimension.
  void expert_matrices(std::string_view name, Count inputs, Count outputs, Split split) {
    Module& module = add(name, ModuleKind::experts, inputs, split,
                         split == Split::outputs ? defined_experts : defined_last_experts);
    module.outputs = outputs;
    module.tensors = {{shape_.experts.count, inputs * outputs}};
    if (shape_.mlp_bias && is_gated()) module.tensors.push_back({shape_.experts.count, outputs});
  }

  void experts(Count run) {
    const Experts& mixture = shape_.experts;
    if (mixture.shared_intermediate > 0) mlp(mixture.shared_intermediate);
    linear("gate", shape_.hidden, mixture.count, Split::none,
           shape_.has(Trait::router_last) ? defined_mlp : defined_router, shape_.mlp_bias && is_gated())
        .kind = ModuleKind::router;
    if (shape_.has(Trait::linear_router))
      add("expert_bias", ModuleKind::stored, mixture.count, Split::none, defined_router).tensors = {
          {mixture.count}};
    const bool latent = mixture.width > 0;
    const Count width = shape_.expert_width();
    if (latent) linear("fc1_latent_proj", shape_.hidden, width, Split::none, defined_mlp, shape_.mlp_bias);
    expert_matrices(is_gated() ? "gate_up_proj" : "up_proj", width,
                    (is_gated() ? 2 : 1) * mixture.intermediate, Split::outputs);
    activation(run * mixture.intermediate);
    expert_matrices("down_proj", mixture.intermediate, width, Split::inputs);
    if (latent) linear("fc2_latent_proj", width, shape_.hidden, Split::none, defined_mlp, shape_.mlp_bias);
    if (shape_.has(Trait::shared_expert_gate))
      linear("shared_expert_gate", shape_.hidden, 1, Split::none, defined_mlp);
    if (!shape_.has(Trait::mlp_beside_experts)) return;
    add("router_scales", ModuleKind::stored, shape_.hidden, Split::none, defined_router).tensors = {
        {shape_.hidden}, {mixture.count}};
    for (int count = 0; count < 3; ++count) norm();  // after the MLP, and on both sides of the experts
  }

  const ModelShape& shape_;
  std::vector<Module> modules_;
};

Count parameters_in(const std::vector<Module>& modules) {
  Count total = 0;
  for (const Module& module : modules) {
    for (const Tensor& tensor : module.tensors) total += tensor.elements();
  }
  return total;
}

}  // namespace

std::vector<Module> embedding_modules(const ModelShape& shape) {
  ModuleList list(shape);
  list.embedding();
  return list.take();
}

std::vector<Module> layer_modules(const ModelShape& shape, const LayerKind& kind, Count experts_run) {
  ModuleList list(shape);
  list.layer(kind, experts_run);
  return list.take();
}

std::vector<Module> head_modules(const ModelShape& shape) {
  ModuleList list(shape);
  list.head();
  return list.take();
}

Count count_parameters(const ModelShape& shape) {
  Count total = parameters_in(embedding_modules(shape)) + parameters_in(head_modules(shape));
  for (const LayerKind& kind : shape.layers) total += parameters_in(layer_modules(shape, kind, 1));
  return total;
}

std::string_view target_name(const Module& module, const ModelShape& shape) {
  if (module.kind != ModuleKind::linear) return module.name;
  const auto own = shape.matrix_names.find(module.name);
  return own != shape.matrix_names.end() ? own->second : module.name;
}

bool is_adaptable_matrix(const Module& module, const ModelShape& shape) {
  if (module.kind == ModuleKind::router) return shape.has(Trait::linear_router);
  return module.kind == ModuleKind::linear &&
         !(shape.has(Trait::unadapted_mixer_output) && module.mixer_output);
}

}  // namespace busgauge::model
