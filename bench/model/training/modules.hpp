#pragma once

// A model as transformers builds it: modules in the order that they run, and their tensors.

#include <string_view>
#include <vector>

#include "cluster/mesh.hpp"
#include "core/collectives.hpp"
#include "core/units.hpp"
#include "model/training/model_shape.hpp"

namespace busgauge::model {

struct Tensor {
  Count rows = 1;  // the first dimension
  Count columns = 1;
  bool trainable = true;
  int bits = 0;  // of each element, if it is quantized

  Count elements() const { return rows * columns; }
};

enum class ModuleKind {
  embedding,
  rms_norm,
  head_norm,  // an RMS norm over each head of queries or keys
  layer_norm,
  linear,
  adapter_in,      // LoRA's A
  adapter_out,     // LoRA's B, and adding its result
  expert_adapter,  // an A and a B for each expert, merged into its weights
  router,
  experts,
  rotary,
  attention,
  linear_attention,  // with the convolution, gate and norm that its kernels include
  gated_activation,
  activation,     // without a gate
  stream_mixing,  // AltUp's, with the router that gives its coefficients
  dropout,
  residual,
  output_head,
  loss,
  stored,  // tensors whose work is left out
};

// Which side tensor parallelism divides.
enum class Split { none, outputs, inputs, both };

// For one micro-batch on one GPU.
struct ModuleCost {
  Seconds forward{};
  Seconds backward{};
  Seconds recompute{};
  double saved = 0;    // bytes kept from forward for backward
  double scratch = 0;  // bytes more at the worst moment of its backward
};

// A collective on activations. It is issued when the share `issued` of its module's pass is done, and the
// pass waits for it at the share `needed`.
struct Exchange {
  cluster::MeshGroup group = cluster::MeshGroup::tensor;
  Collective collective = Collective::all_reduce;
  DataType type = DataType::bf16;
  Bytes bytes = 0;
  double issued = 0;
  double needed = 0;
};

struct Module {
  std::string_view name;
  ModuleKind kind = ModuleKind::stored;
  Count inputs = 0;  // features of a token
  Count outputs = 0;
  Split split = Split::none;
  int defined = 0;              // sorts a block's modules into the order of named_parameters()
  std::vector<Tensor> tensors;  // in that order; a tied output head has none
  bool in_mlp = false;          // a dense one, or the shared experts
  bool mixer_output = false;    // the projection that follows linear attention

  // The rest depends on the job.
  bool input_has_gradient = true;
  bool adapted = false;      // an adapter follows it
  bool recomputed = false;   // backward runs its forward again
  bool by_sequence = false;  // each rank of the tensor axis runs it on its own share of the tokens
  bool of_experts = false;   // expert parallelism divides it
  std::vector<Exchange> forward_exchanges;  // in order, and none during another
  std::vector<Exchange> backward_exchanges;
  ModuleCost cost;

  bool is_adapter() const { return kind == ModuleKind::adapter_in || kind == ModuleKind::adapter_out; }
  bool is_attention() const { return kind == ModuleKind::attention || kind == ModuleKind::linear_attention; }
  bool trainable() const { return !tensors.empty() && tensors.front().trainable; }
  bool runs_backward() const { return input_has_gradient || trainable(); }

  // Its tensors by when their gradients are ready: a linear layer's bias comes before its weight.
  const Tensor& ready_tensor(std::size_t position) const {
    const bool as_defined = kind == ModuleKind::layer_norm || kind == ModuleKind::experts;
    return tensors[as_defined ? position : tensors.size() - 1 - position];
  }
};

std::vector<Module> embedding_modules(const ModelShape& shape);
// `experts_run` is the number of experts that each token passes.
std::vector<Module> layer_modules(const ModelShape& shape, const LayerKind& kind, Count experts_run);
std::vector<Module> head_modules(const ModelShape& shape);

Count count_parameters(const ModelShape& shape);

// The name by which peft finds the module. It lives as long as `shape`.
std::string_view target_name(const Module& module, const ModelShape& shape);
// Whether peft can give it an adapter of the usual kind.
bool is_adaptable_matrix(const Module& module, const ModelShape& shape);

// How much of a tensor is sent.

// Quantized weights travel packed; their scales stay on every GPU.
inline Count stored_elements(const Tensor& tensor, DataType type) {
  return tensor.bits > 0 ? tensor.elements() * tensor.bits / (8 * static_cast<Count>(element_bytes(type)))
                         : tensor.elements();
}

constexpr Count round_up_to(Count value, Count multiple) { return divide_up(value, multiple) * multiple; }

inline Bytes bytes_of(Count elements, DataType type) {
  return static_cast<Bytes>(elements) * element_bytes(type);
}

inline double size_of(DataType type) { return static_cast<double>(element_bytes(type)); }

}  // namespace busgauge::model
