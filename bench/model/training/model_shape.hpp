#pragma once

// A language model's shape, as its Hugging Face config gives it.

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/findings.hpp"
#include "core/names.hpp"

namespace busgauge::model {

using Count = std::int64_t;  // of parameters, features or tokens

// The GPT families have layer norms, learned positions and an MLP without a gate.
BUSGAUGE_ENUM(Family, llama, gpt2, mpt)

// How an architecture's layers differ from Llama's. docs/models.md explains each.
BUSGAUGE_ENUM(Trait, qk_norm_after_each, qk_norm_after_all, qk_norm_of_all_heads, norms_around, fused_qkv,
              fused_gate_up, gated_queries, attention_sinks, linear_attention, fused_delta_projections,
              chunked_attention, last_layer_full, latent_attention, indexer, experts, router_last,
              adapted_experts, shared_expert_gate, mlp_beside_experts, every_expert_runs, layer_norms,
              parallel_branches, no_rotary, head_bias, attention_beside_mixer, one_branch_layers, mixer_norm,
              unadapted_mixer_output, unquantized_mixer_output, centred_norms, attention_gate, linear_router,
              decay_by_feature)

// What lies between an MLP's matrices. Only the first has a gate. gelu_new is spelled out in eight kernels.
BUSGAUGE_ENUM(Activation, gated, gelu, gelu_new, relu2, xielu)

// How a layer of linear attention passes information along the sequence.
BUSGAUGE_ENUM(Mixer, delta_rule, mamba, mamba2, short_convolution)

struct LayerKind {
  Count window = 0;            // of sliding or chunked attention; 0: the whole sequence
  bool full_attention = true;  // with a softmax over earlier keys, in a window or not
  bool linear_attention = false;
  bool feed_forward = true;  // it has an MLP or experts
  bool sparse = false;       // it has experts
  bool indexer = false;
  bool shares_keys = false;  // it takes an earlier layer's keys and values
  bool keys_are_values = false;
  // 0: as in the model's other layers.
  Count head_size = 0;
  Count kv_heads = 0;
  Count intermediate = 0;

  bool operator==(const LayerKind&) const = default;
};

struct Experts {
  Count count = 0;
  Count active = 0;  // for each token
  Count intermediate = 0;
  Count shared_intermediate = 0;  // of an MLP that every token also passes; 0: none
  Count width = 0;                // to which tokens are projected for the routed experts; 0: they are not
};

// Any mixer whose work grows linearly with the sequence. Mamba's B and C are its keys and queries, and x is
// its values. A mixer without heads has one.
struct LinearAttention {
  Mixer mixer = Mixer::delta_rule;
  Count key_width = 0;  // of all heads together
  Count value_heads = 0;
  Count value_head_size = 0;
  Count kernel = 0;     // of the convolution
  Count state = 0;      // Mamba's, for each feature of the values
  Count chunk = 0;      // the tokens between two states that Mamba-2 stores
  Count step_rank = 0;  // of Mamba-1's projection to time steps
  bool input_bias = false;
  bool convolution_bias = false;
  bool output_bias = false;

  Count values() const { return value_heads * value_head_size; }
};

// DeepSeek's: queries, keys and values pass through a narrow layer. ModelShape::head_size is that of the
// keys.
struct LatentAttention {
  Count query_rank = 0;  // 0: the queries do not
  Count key_rank = 0;
  Count rotary_size = 0;  // of each key, and shared by all heads
  Count value_size = 0;
  Count index_heads = 0;
  Count index_size = 0;
};

// A parameter's first dimension, which FSDP2 pads, and the product of the others.
struct Extent {
  Count rows = 1;
  Count columns = 1;
};

struct ModelShape {
  std::string name;
  std::vector<Statement> assumptions;
  Family family = Family::llama;
  std::set<Trait> traits;
  Activation activation = Activation::gated;
  std::map<std::string, std::string, std::less<>> matrix_names;  // the class's own, by Llama's
  Count hidden = 0;
  Count heads = 0;
  Count kv_heads = 0;
  Count head_size = 0;
  Count intermediate = 0;
  Count vocabulary = 0;
  Count streams = 1;      // Gemma 3n's AltUp passes several sums of that width from layer to layer
  Count laurel_rank = 0;  // of Gemma 3n's narrow branch beside attention
  Count positions = 0;    // learned position embeddings
  bool tied = false;      // the output head is the embedding
  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
  bool dropout = false;
  bool capped_logits = false;
  int packed_bits = 0;  // of a checkpoint whose matrices stay quantized while adapters are trained
  std::vector<LayerKind> layers;
  Experts experts;
  LinearAttention linear_attention;
  LatentAttention latent;
  Extent layer_inputs{
      0, 0};  // Gemma 4's table of an embedding for each layer: its vocabulary, and a layer's width
  std::vector<Extent> encoders;  // the tensors of image and audio encoders: stored and sent, but not run

  bool has(Trait trait) const { return traits.contains(trait); }
  bool has(Mixer mixer) const { return has(Trait::linear_attention) && linear_attention.mixer == mixer; }
  Count expert_width() const { return experts.width > 0 ? experts.width : hidden; }
};

}  // namespace busgauge::model
