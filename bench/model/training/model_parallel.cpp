// What the tensor, context and expert axes do to a block: which tensors they divide, and what they exchange.

#include <algorithm>
#include <utility>

#include "model/training/conventions.hpp"
#include "model/training/workload.hpp"

namespace busgauge::model {
namespace {

using cluster::MeshGroup;

bool is_adapter_of_any_kind(const Module& module) {
  return module.is_adapter() || module.kind == ModuleKind::expert_adapter;
}

// Queries, keys and values become one GEMM, and so do the MLP's gate and input.
void join_projections(std::vector<Module>& modules) {
  std::size_t first = modules.size();
  for (std::size_t i = 0; i < modules.size(); ++i) {
    Module& module = modules[i];
    if (module.split == Split::inputs) first = modules.size();
    if (module.kind != ModuleKind::linear || module.split != Split::outputs) continue;
    if (first > i) {
      first = i;
      continue;
    }
    modules[first].outputs += std::exchange(module.outputs, 0);
    for (std::size_t k = 0; k < module.tensors.size(); ++k)
      modules[first].tensors[k].rows += module.tensors[k].rows;
  }
  std::erase_if(
      modules, [](const Module& module) { return module.kind == ModuleKind::linear && module.outputs == 0; });
}

void assign_axes(std::vector<Module>& modules, const Job& job) {
  bool among_experts = false;
  for (Module& module : modules) {
    const ModuleKind kind = module.kind;
    among_experts = among_experts || kind == ModuleKind::experts || kind == ModuleKind::expert_adapter;
    module.of_experts = among_experts && job.expert > 1;
    if (kind == ModuleKind::experts && module.split == Split::inputs) among_experts = false;
    if (module.of_experts) module.split = Split::none;
    if (divides_vocabulary(job)) {
      if (module.name == "embed_tokens") module.split = Split::inputs;
      if (kind == ModuleKind::output_head) module.split = Split::outputs;
      if (kind == ModuleKind::loss) module.split = Split::both;
    }
    module.by_sequence = is_sequence_parallel(job) && module.split == Split::none && !module.is_adapter();
  }
}

void divide_tensors(Module& module, const Job& job) {
  if (module.tensors.empty()) return;
  if (module.of_experts) {
    for (Tensor& tensor : module.tensors) tensor.rows = divide_up(tensor.rows, job.expert);
    return;
  }
  if (module.split != Split::inputs && module.split != Split::outputs) return;
  // The rows are the outputs, an embedding's tokens, or the experts.
  const bool by_rows = module.kind == ModuleKind::embedding ||
                       (module.split == Split::outputs && module.kind != ModuleKind::experts);
  for (Tensor& tensor : module.tensors) {
    Count& side = by_rows ? tensor.rows : tensor.columns;
    side = divide_up(side, job.tensor_ranks());
    if (module.split == Split::inputs) break;  // the bias is added after the sum
  }
}

void add_tensor_exchanges(std::vector<Module>& modules, const Job& job) {
  const bool by_sequence = is_sequence_parallel(job);
  const auto exchange = [&](Collective collective, double issued, double needed) {
    const Bytes bytes = bytes_of(job.local_tokens() * job.model.hidden, job.param_type);
    return Exchange{MeshGroup::tensor, collective, job.param_type, bytes, issued, needed};
  };
  // Overlapped, a GEMM runs in pieces, of which the first or the last has nothing beside it.
  const double hidden = job.tensor_overlap ? 1 - 1.0 / job.tensor_ranks() : 0;
  // PyTorch's asynchronous tensor parallelism gains about half as much as Megatron's, so only its gathers
  // count.
  const double sum_issued = is_megatron(job) ? 1 - hidden : 1;
  const Exchange gather = exchange(Collective::all_gather, 0, hidden);
  const Collective sum = by_sequence ? Collective::reduce_scatter : Collective::all_reduce;
  bool in_branch = false;
  for (Module& module : modules) {
    if (is_adapter_of_any_kind(module)) continue;
    if (module.kind == ModuleKind::loss && module.split == Split::both) {  // the maximum, the sum, the target
      module.forward_exchanges.assign(3, {MeshGroup::tensor, Collective::all_reduce, DataType::fp32,
                                          bytes_of(job.local_tokens(), DataType::fp32), 0.5, 0.5});
    } else if (module.split == Split::inputs) {
      in_branch = false;
      module.forward_exchanges.push_back(exchange(sum, sum_issued, 1));
      if (by_sequence && module.runs_backward()) module.backward_exchanges.push_back(gather);
    } else if (module.split == Split::outputs) {
      const bool opens_branch = !std::exchange(in_branch, true);
      if (by_sequence && opens_branch) module.forward_exchanges.push_back(gather);
      // PyTorch's plain plan sums the input's gradient for each projection.
      if (!module.input_has_gradient || (!opens_branch && (by_sequence || is_megatron(job)))) continue;
      // Megatron gathers the input again beside its gradient's GEMM, and sums that beside the weight's.
      const bool two_gemms = is_megatron(job) && job.lora.rank == 0;
      if (two_gemms && by_sequence)
        module.backward_exchanges.push_back(exchange(Collective::all_gather, 0, 0.5));
      module.backward_exchanges.push_back(exchange(sum, two_gemms ? 0.5 : sum_issued, 1));
    }
  }
}

void add_ulysses_exchanges(Module& attention, const Job& job) {
  const auto heads = [&](Count count, double at) {
    const Bytes bytes = bytes_of(job.local_tokens() * count * job.model.head_size, job.param_type);
    return Exchange{MeshGroup::context, Collective::all_to_all, job.param_type, bytes, at, at};
  };
  const Count queries = job.model.heads / job.tensor_ranks();
  const Count keys = std::max<Count>(job.model.kv_heads / job.tensor_ranks(), job.context);  // else repeated
  attention.forward_exchanges = {heads(queries, 0), heads(keys, 0), heads(keys, 0), heads(queries, 1)};
  attention.backward_exchanges = {heads(queries, 0), heads(keys, 1), heads(keys, 1), heads(queries, 1)};
}

// Attention runs in one step for each rank's keys and values, its own first.
void add_ring_exchanges(Module& attention, const Job& job) {
  const Count shard = 2 * job.local_tokens() * job.model.kv_heads / job.tensor_ranks() * job.model.head_size;
  const auto during = [&](int step, Collective collective, DataType type, Count elements) {
    const auto share = [&](int steps) { return std::min(1.0, 1.0 * steps / job.context); };
    return Exchange{MeshGroup::context,       collective,  type,
                    bytes_of(elements, type), share(step), share(step + 1)};
  };
  std::vector<Exchange>& forward = attention.forward_exchanges;
  std::vector<Exchange>& backward = attention.backward_exchanges;
  if (is_megatron(job)) {  // each step passes keys and values on, in backward with their gradients
    for (int step = 0; step + 1 < job.context; ++step) {
      forward.push_back(during(step, Collective::sendrecv, job.param_type, shard));
      backward.push_back(during(step, Collective::sendrecv, job.param_type, 2 * shard));
    }
    backward.push_back(during(job.context, Collective::sendrecv, job.param_type, shard));
    return;
  }
  // PyTorch gathers them all during the first step, and passes the gradients on in fp32 after each.
  forward = backward = {during(0, Collective::all_gather, job.param_type, shard * job.context)};
  for (int step = 1; step <= job.context; ++step)
    backward.push_back(during(step, Collective::sendrecv, DataType::fp32, shard));
}

// axolotl passes Mamba-2's last state to the next rank, and no gradient back.
void add_state_exchange(Module& scan, const Job& job) {
  const Count state = job.sequences() * scan.outputs * job.model.linear_attention.state;
  scan.forward_exchanges = {
      {MeshGroup::context, Collective::sendrecv, DataType::fp32, bytes_of(state, DataType::fp32), 1, 1}};
}

// Tokens go to their experts before the first matrix, and come back after the second.
void add_expert_exchanges(std::vector<Module>& modules, const Job& job) {
  const Count routed = divide_up(job.local_tokens(), job.tensor_ranks()) * job.model.experts.active;
  const auto at = [&](double share) {
    return Exchange{MeshGroup::expert,
                    Collective::all_to_all,
                    job.param_type,
                    bytes_of(routed * job.model.expert_width(), job.param_type),
                    share,
                    share};
  };
  double before = 0;
  for (Module& module : modules) {
    if (module.kind != ModuleKind::experts) continue;
    module.forward_exchanges.push_back(at(before));
    if (module.input_has_gradient) module.backward_exchanges.push_back(at(1 - before));
    before = 1;
  }
}

}  // namespace

void apply_mesh(ModuleBlock& block, const Job& job) {
  std::vector<Module>& modules = block.modules;
  if ((is_megatron(job) || job.tensor_overlap) && job.lora.rank == 0) join_projections(modules);
  assign_axes(modules, job);
  if (!job.is_model_parallel()) return;
  for (Module& module : modules) {
    divide_tensors(module, job);
    if (!module.is_attention() || job.context == 1) continue;
    const bool linear = module.kind == ModuleKind::linear_attention;
    if (linear && job.model.has(Mixer::mamba2)) {
      add_state_exchange(module, job);
    } else if (context_kind_of(job) == ContextKind::ulysses || linear) {
      add_ulysses_exchanges(module, job);
    } else {
      add_ring_exchanges(module, job);
    }
    if (!module.input_has_gradient) module.backward_exchanges.clear();
  }
  if (job.tensor_ranks() > 1) add_tensor_exchanges(modules, job);
  if (job.expert > 1) add_expert_exchanges(modules, job);
}

}  // namespace busgauge::model
