#!/usr/bin/env python3
"""Records the collectives of a small Llama or Mixtral on a device mesh, and prints tests/data/training/meshes.txt.

It runs on a CPU, as one rank of PyTorch's fake process group, and needs torch, deepspeed, transformers and
torchtitan 0.2.0.
The model is written out here. Every collective comes from those libraries.
"""

import importlib
import json
import sys
import tempfile
import types
from collections.abc import Callable
from importlib import metadata
from itertools import groupby
from typing import Any

torch: Any = importlib.import_module("torch")
dist: Any = importlib.import_module("torch.distributed")
dtensor: Any = importlib.import_module("torch.distributed.tensor")
styles: Any = importlib.import_module("torch.distributed.tensor.parallel")
fsdp: Any = importlib.import_module("torch.distributed.fsdp")
nn: Any = torch.nn
Module: Any = nn.Module
DispatchMode: Any = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode

HIDDEN, MLP, HEADS, KV_HEADS, HEAD, VOCABULARY, TOKENS, EXPERTS, ACTIVE = 128, 352, 8, 4, 16, 1000, 32, 8, 2
PIPELINED = 8  # micro-batches
# The operator, its code, and the argument that is the whole buffer (None: the result).
OPERATORS = {
    "_allgather_base_": ("AG", 0),
    "_reduce_scatter_base_": ("RS", 1),
    "allreduce_": ("AR", 0),
    "allgather_into_tensor_coalesced_": ("AG", 0),
    "reduce_scatter_tensor_coalesced_": ("RS", 1),
    "allreduce_coalesced_": ("AR", 0),
    "alltoall_base_": ("A2A", 0),
    "send": ("SR", 0),
    "all_gather_into_tensor": ("AG", None),
    "reduce_scatter_tensor": ("RS", 0),
    "all_reduce": ("AR", 0),
    "all_to_all_single": ("A2A", 0),
}
# The last two gather positions and share the first weights.
SILENT = {"wait_tensor", "_wrap_tensor_autograd", "recv_", "barrier", "allgather_", "broadcast_"}
Attention = Callable[[Any, Any, Any], Any]


class Recorder(DispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.entries: list[str] = []

    def __torch_dispatch__(self, func: Any, kinds: Any, args: Any = (), kwargs: Any = None) -> Any:
        if dtensor.DTensor in kinds:
            return NotImplemented  # DTensor calls back with the local operators
        if func.namespace == "deepspeed":  # its own operator, which hides the collective inside
            with self:
                return func.redispatch(torch.DispatchKeySet(torch.DispatchKey.CPU), *args)
        result = func(*args, **(kwargs or {}))
        if "c10d" in func.namespace and func._opname in OPERATORS:
            self.add(*OPERATORS[func._opname], args, result)
        elif "c10d" in func.namespace and func._opname not in SILENT:
            raise NotImplementedError(f"{func} is not recorded")
        return result

    def add(self, code: str, whole: int | None, args: Any, result: Any) -> None:
        buffer = result if whole is None else args[whole]
        buffer = torch.cat([part.flatten() for part in buffer]) if isinstance(buffer, list) else buffer
        if not buffer.is_floating_point():
            return  # counts of tokens and positions
        boxed = [dist.ProcessGroup.unbox(arg) for arg in args if isinstance(arg, torch.ScriptObject) and is_group(arg)]
        named = args[-1] if isinstance(args[-1], dist.ProcessGroup) else None
        ranks = (boxed[0] if boxed else named or dist.distributed_c10d._resolve_process_group(args[-1])).size()
        if ranks == 1:
            return
        if code == "A2A" and isinstance(args[2], list) and sum(size > 0 for size in args[2]) == 1:
            code = "SR"  # a ring shift, written as an all-to-all with one receiver
        suffix = "" if ranks == dist.get_world_size() else f"/{ranks}"
        self.entries.append(f"{code}:{buffer.numel() * buffer.element_size()}{suffix}")


def is_group(boxed: Any) -> bool:
    return bool(boxed._type().name() == "ProcessGroup")


def plain_attention(query: Any, key: Any, value: Any) -> Any:
    return nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)


class SelfAttention(Module):  # type: ignore[misc]
    def __init__(self, attend: Attention) -> None:
        super().__init__()
        self.attend = attend
        self.q, self.k, self.v = (nn.Linear(HIDDEN, heads * HEAD, bias=False) for heads in (HEADS, KV_HEADS, KV_HEADS))
        self.o = nn.Linear(HEADS * HEAD, HIDDEN, bias=False)

    def forward(self, x: Any) -> Any:
        heads = [project(x).unflatten(-1, (-1, HEAD)).transpose(1, 2) for project in (self.q, self.k, self.v)]
        return self.o(self.attend(*heads).transpose(1, 2).flatten(2))


class Mlp(Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.gate, self.up = nn.Linear(HIDDEN, MLP, bias=False), nn.Linear(HIDDEN, MLP, bias=False)
        self.down = nn.Linear(MLP, HIDDEN, bias=False)

    def forward(self, x: Any) -> Any:
        return self.down(nn.functional.silu(self.gate(x)) * self.up(x))


class Experts(Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.gate_up = nn.Parameter(torch.zeros(EXPERTS, HIDDEN, 2 * MLP))
        self.down = nn.Parameter(torch.zeros(EXPERTS, MLP, HIDDEN))

    def forward(self, x: Any, _counts: Any) -> Any:
        gate_up, down = self.gate_up.to_local(), self.down.to_local()
        gate, up = (x.view(len(gate_up), -1, HIDDEN) @ gate_up).chunk(2, -1)
        return ((nn.functional.silu(gate) * up) @ down).view(-1, HIDDEN)


class EvenMixture(Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.router, self.experts = nn.Linear(HIDDEN, EXPERTS, bias=False), Experts()

    def forward(self, x: Any) -> Any:
        routed = (x[0, :, None] * self.router(x)[0, :, :ACTIVE, None]).flatten(0, 1)
        counts = torch.full((EXPERTS,), len(routed) // EXPERTS)
        return self.experts(routed, counts).view(1, -1, ACTIVE, HIDDEN).sum(2)


class Layer(Module):  # type: ignore[misc]
    def __init__(self, attend: Attention, sparse: bool) -> None:
        super().__init__()
        self.norm1, self.attention = nn.RMSNorm(HIDDEN), SelfAttention(attend)
        self.norm2, self.mlp = nn.RMSNorm(HIDDEN), EvenMixture() if sparse else Mlp()

    def forward(self, x: Any) -> Any:
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class Model(Module):  # type: ignore[misc]
    def __init__(self, attend: Attention = plain_attention, sparse: bool = False) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, HIDDEN)
        self.layers = nn.Sequential(Layer(attend, sparse), Layer(attend, sparse))
        self.norm, self.head = nn.RMSNorm(HIDDEN), nn.Linear(HIDDEN, VOCABULARY, bias=False)
        self.to(torch.bfloat16)

    def forward(self, tokens: Any) -> Any:
        return self.head(self.norm(self.layers(self.embedding(tokens))))


def start(ranks: int, rank: int = 0, **axes: int) -> Any:
    if dist.is_initialized():
        dist.destroy_process_group()
    store = importlib.import_module("torch.testing._internal.distributed.fake_pg").FakeStore()
    dist.init_process_group("fake", rank=rank, world_size=ranks, store=store)
    return dist.init_device_mesh("cpu", tuple(axes.values()), mesh_dim_names=tuple(axes))


def shard_and_record(model: Any, mesh: Any, tokens: int = TOKENS) -> list[str]:
    for module in [*model.layers, model]:
        fsdp.fully_shard(module, mesh=mesh)
    batch = torch.zeros(1, tokens, dtype=torch.long)
    with Recorder() as recorder, styles.loss_parallel():
        nn.functional.cross_entropy(model(batch).flatten(0, 1).float(), batch[0]).backward()
    return list(recorder.entries)


def tensor_parallel(ranks: int, tensor: int, by_sequence: bool) -> list[str]:
    mesh = start(ranks, data=ranks // tensor, tensor=tensor)
    model = Model()
    whole = dtensor.Replicate()
    between = dtensor.Shard(1) if by_sequence else whole
    plan = {"embedding": styles.RowwiseParallel(input_layouts=whole, output_layouts=between)}
    plan["head"] = styles.ColwiseParallel(input_layouts=between, use_local_output=False)
    plan |= {f"layers.*.{name}": styles.ColwiseParallel() for name in ("attention.[qkv]", "mlp.gate", "mlp.up")}
    plan |= {f"layers.*.{name}": styles.RowwiseParallel(output_layouts=between) for name in ("attention.o", "mlp.down")}
    if by_sequence:
        plan |= {name: styles.SequenceParallel() for name in ("norm", "layers.*.norm[12]")}
        gather = styles.PrepareModuleInput(input_layouts=between, desired_input_layouts=whole)
        plan |= {"layers.*.attention": gather, "layers.*.mlp": gather}
    return shard_and_record(styles.parallelize_module(model, mesh["tensor"], plan), mesh["data"])


def ring(ranks: int, context: int) -> list[str]:
    mesh = start(ranks, data=ranks // context, context=context)
    library = importlib.import_module("torch.distributed.tensor.experimental._context_parallel._attention")
    group = mesh["context"].get_group()
    forward_kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    backward_kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward
    function: Any = torch.autograd.Function

    # PyTorch hooks these two functions to its CUDA kernels only.
    class RingAttention(function):  # type: ignore[misc]
        @staticmethod
        def forward(saved: Any, *heads: Any) -> Any:
            out, logsumexp = library._templated_ring_attention(group, 2, forward_kernel, *heads, is_causal=True)
            saved.save_for_backward(*heads, out, logsumexp)
            return out

        @staticmethod
        def backward(saved: Any, gradient: Any) -> Any:
            return library._templated_ring_attention_backward(
                group, 2, backward_kernel, gradient, "grad_out", *saved.saved_tensors, True, dropout_p=0.0
            )

    return shard_and_record(Model(RingAttention.apply), mesh._flatten("all"), TOKENS // context)


def ulysses(ranks: int, context: int) -> list[str]:
    mesh = start(ranks, data=ranks // context, context=context)
    importlib.import_module("deepspeed.comm").init_distributed(dist_backend="gloo", dist_init_required=False)
    library = importlib.import_module("deepspeed.runtime.sequence_parallel.ulysses_sp")

    def attend(_module: Any, query: Any, key: Any, value: Any, *_: Any, **__: Any) -> Any:
        return plain_attention(query, key, value).transpose(1, 2), None

    local = TOKENS // context
    group = mesh["context"].get_group()
    exchange = library.UlyssesSPAttentionHF(attend, 1, HEADS, HEAD, KV_HEADS, 2, group, False, local, TOKENS)
    layer = types.SimpleNamespace(training=True, num_key_value_groups=HEADS // KV_HEADS)
    positions = torch.arange(local)[None]
    model = Model(lambda *heads: exchange(layer, *heads, None, position_ids=positions)[0].transpose(1, 2))
    return shard_and_record(model, mesh._flatten("all"), local)


def expert_parallel(ranks: int, expert: int) -> list[str]:
    mesh = start(ranks, data=ranks // expert, expert=expert)
    # torchtitan sorts the tokens that it has received with a GPU kernel, which sends nothing and is left out.
    sorting: Any = types.ModuleType("sorting")
    sorting._permute = lambda x, counts, *_: (None, x, None, counts)
    sorting._unpermute = lambda x, *_: x
    sys.modules["torchtitan.models.moe.utils"] = sorting
    source = metadata.distribution("torchtitan").locate_file("torchtitan/distributed/expert_parallel.py")
    style = importlib.import_module("runpy").run_path(str(source))["ExpertParallel"]
    model = Model(sparse=True)
    for layer in model.layers:
        styles.parallelize_module(layer.mlp.experts, mesh["expert"], style())
        fsdp.fully_shard(layer.mlp.experts, mesh=mesh["data"])
    return shard_and_record(model, mesh._flatten("all"))


def pipeline_rank(rank: int, stages: int, chunks: int, store: str) -> None:
    """The second rank prints the order of its passes and what it sends. The stages need real peers, so this is gloo."""
    dist.init_process_group("gloo", store=dist.FileStore(store, stages), rank=rank, world_size=stages)
    library = importlib.import_module("torch.distributed.pipelining")
    passes: list[str] = []
    hidden = torch.zeros(PIPELINED, TOKENS, HIDDEN, dtype=torch.bfloat16)
    parts = []
    for chunk in range(chunks):
        layer = Layer(plain_attention, False).to(torch.bfloat16)
        layer.register_forward_hook(lambda *_, chunk=chunk: passes.append(f"F{chunk}"))
        layer.register_full_backward_hook(lambda *_, chunk=chunk: passes.append(f"B{chunk}"))
        parts.append(library.PipelineStage(layer, rank + chunk * stages, stages * chunks, torch.device("cpu")))
    kind = library.Schedule1F1B if chunks == 1 else library.ScheduleInterleaved1F1B
    schedule = kind(parts[0] if chunks == 1 else parts, PIPELINED, loss_fn=nn.functional.mse_loss)
    inputs = [hidden] if rank == 0 else []
    schedule.step(*inputs, target=hidden)  # the first step also agrees on shapes
    passes.clear()
    with Recorder() as recorder:
        schedule.step(*inputs, target=hidden)
    if rank == 1:
        print("# The second rank's passes, by chunk:", *passes)
        flags = f"--strategy ddp --pp {stages} --virtual-stages {chunks} --grad-accum {PIPELINED}"
        print_case(stages, flags, recorder.entries)
    dist.barrier()


def print_model(layers: int, **more: object) -> None:
    sizes = {"hidden_size": HIDDEN, "intermediate_size": MLP, "num_hidden_layers": layers, "vocab_size": VOCABULARY}
    heads = {"num_attention_heads": HEADS, "num_key_value_heads": KV_HEADS}
    print("model", json.dumps({"model_type": "llama", **sizes, **heads, **more}), flush=True)


def print_case(ranks: int, flags: str, entries: list[str]) -> None:
    runs = [(entry, len(list(repeats))) for entry, repeats in groupby(entries)]
    print(f"exact --gpus {ranks} --seq-len {TOKENS} {flags}")
    print("  " + " ".join(entry if count == 1 else f"{entry}*{count}" for entry, count in runs), flush=True)


def main() -> None:
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("torch", "deepspeed", "torchtitan"))
    print(f"# Recorded by tools/record_collectives.py from {versions}.")
    print("# The format is that of small_llama.txt. SR is a send to the next rank. Messages of integers are left out.")
    print_model(2)
    for ranks, size in ((8, 2), (8, 4)):
        print_case(ranks, f"--strategy fsdp2 --tp {size}", tensor_parallel(ranks, size, False))
        print_case(ranks, f"--strategy fsdp2 --tp {size} --sequence-parallel", tensor_parallel(ranks, size, True))
        print_case(ranks, f"--strategy fsdp2 --cp {size} --cp-kind ring", ring(ranks, size))
    for ranks, size in ((8, 2), (8, 8)):
        print_case(ranks, f"--strategy fsdp2 --cp {size} --cp-kind ulysses", ulysses(ranks, size))
    print_model(2, model_type="mixtral", num_local_experts=EXPERTS, num_experts_per_tok=ACTIVE)
    for ranks, size in ((8, 4), (8, 8)):
        print_case(ranks, f"--strategy fsdp2 --ep {size}", expert_parallel(ranks, size))
    print_model(8)
    dist.destroy_process_group()
    for chunks in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.start_processes(pipeline_rank, (4, chunks, f"{folder}/store"), 4, start_method="fork")


if __name__ == "__main__":
    main()
