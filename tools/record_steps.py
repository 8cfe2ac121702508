#!/usr/bin/env python3
"""Times training steps on one GPU, with offload and other ways to save memory, and that host's rates alone.

Prints one JSON line for each job, with the flags that describe it to `busgauge predict`. It needs torch,
transformers and peft, but no network: the weights are random. It takes about two minutes. With --host it prints only
the host's flags.
"""

import copy
import gc
import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

torch: Any = importlib.import_module("torch")
dist: Any = importlib.import_module("torch.distributed")
fsdp: Any = importlib.import_module("torch.distributed.fsdp")
peft: Any = importlib.import_module("peft")
transformers: Any = importlib.import_module("transformers")

CONFIG: dict[str, Any] = {"model_type": "qwen2", "hidden_size": 3584, "intermediate_size": 18944, "vocab_size": 65536}
CONFIG |= {"num_hidden_layers": 5, "num_attention_heads": 28, "num_key_value_heads": 4, "tie_word_embeddings": False}


@dataclass(frozen=True)
class Job:
    """Each field is the flag of that name."""

    micro_batch: int = 2
    seq_len: int = 4096
    grad_accum: int = 1
    offload: str = ""
    lora_rank: int = 0
    dora: bool = False
    train: str = ""
    train_layers: int = 0
    objective: str = ""
    optimizer_in_backward: bool = False
    sample_len: int = 0


JOBS = [
    Job(),
    Job(offload="parameters"),
    Job(offload="parameters", micro_batch=6),
    Job(offload="parameters", grad_accum=2),
    Job(offload="parameters", micro_batch=1, seq_len=8192, grad_accum=4),
    Job(offload="parameters", lora_rank=16),
    Job(offload="parameters", lora_rank=16, micro_batch=1, seq_len=2048, grad_accum=4),
    Job(offload="activations", micro_batch=1, seq_len=16384),
    Job(lora_rank=16, dora=True),
    Job(lora_rank=16, train="embedding,head"),
    Job(train_layers=2),
    Job(objective="dpo", micro_batch=1),
    Job(objective="dpo", lora_rank=16),
    Job(optimizer_in_backward=True),
    Job(micro_batch=1, seq_len=16384, sample_len=1024),
]


def median_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


def measure_host() -> dict[str, float]:
    host = torch.zeros(1 << 28, dtype=torch.bfloat16).pin_memory()
    device = host.cuda()
    copies = median_seconds(lambda: (device.copy_(host, non_blocking=True), host.copy_(device, non_blocking=True)))
    pageable = median_seconds(lambda: [part.cpu() for part in device.chunk(8)])
    weights = [torch.nn.Parameter(part.clone()) for part in host.chunk(8)]
    for weight in weights:
        weight.grad = torch.full_like(weight, 0.01)
    update = median_seconds(torch.optim.AdamW(weights, fused=True).step)
    return {
        "host_link": round(2 * host.nbytes / copies / 1e9, 2),
        "host_pageable": round(host.nbytes / pageable / 1e9, 2),
        "host_optimizer": round(host.numel() / update),
    }


def checkpoint_on_host(*arguments: Any) -> Any:
    """As transformers' own `offload` does, which older versions lack."""
    with torch.autograd.graph.save_on_cpu(pin_memory=True):
        return torch.utils.checkpoint.checkpoint(*arguments, use_reentrant=False)


def build(job: Job) -> Any:
    with torch.device("cuda"):
        config = transformers.AutoConfig.for_model(**CONFIG, use_cache=False)
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.gradient_checkpointing_enable({"use_reentrant": False})
    layers = model.model.layers
    if job.train_layers:
        model.requires_grad_(False)
        layers[-job.train_layers :].requires_grad_(True)
    if job.lora_rank:
        saved = ["embed_tokens", "lm_head"] if job.train else None
        lora = peft.LoraConfig(r=job.lora_rank, target_modules="all-linear", use_dora=job.dora, modules_to_save=saved)
        model = peft.get_peft_model(model, lora, autocast_adapter_dtype=not job.offload)
    for layer in layers if job.offload == "activations" else []:
        layer._gradient_checkpointing_func = checkpoint_on_host
    for module in [*layers, model] if job.offload == "parameters" else []:
        fsdp.fully_shard(module, offload_policy=fsdp.CPUOffloadPolicy())
    return model.train()


def time_job(job: Job) -> dict[str, float]:
    model = build(job)
    reference = copy.deepcopy(model) if job.objective and not job.lora_rank else model
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    groups = [[weight] for weight in trained] if job.optimizer_in_backward else [trained]
    optimizers = {group[0]: torch.optim.AdamW(group, fused=True) for group in groups}

    def update(first: Any) -> None:
        optimizers[first].step()
        optimizers[first].zero_grad()

    hooks = [weight.register_post_accumulate_grad_hook(update) for weight in trained if job.optimizer_in_backward]
    tokens = torch.randint(CONFIG["vocab_size"], (job.micro_batch * (1 + bool(job.objective)), job.seq_len)).cuda()
    positions = (torch.arange(job.seq_len) % (job.sample_len or job.seq_len)).expand_as(tokens).cuda()
    batch = {"input_ids": tokens, "labels": tokens} | ({"position_ids": positions} if job.sample_len else {})

    def step() -> None:
        for _ in range(job.grad_accum):
            if job.objective:  # DPO's passes, with the plain loss in place of its own
                with torch.no_grad():
                    reference(**batch)
            model(**batch).loss.backward()
        if not hooks:
            update(trained[0])

    torch.cuda.reset_peak_memory_stats()
    measured = {"step_s": round(median_seconds(step), 5), "peak_gb": round(torch.cuda.max_memory_allocated() / 1e9, 2)}
    for hook in hooks:
        hook.remove()
    return measured


def main() -> None:
    host = measure_host()
    if "--host" in sys.argv:
        print(*(f"--{name.replace('_', '-')} {value}" for name, value in host.items()))
        return
    dist.init_process_group("cuda:nccl,cpu:gloo", store=dist.HashStore(), rank=0, world_size=1)
    common = {"gpu": torch.cuda.get_device_name(), "torch": torch.__version__, "config": CONFIG}
    for job in JOBS:
        flags = {name: value for name, value in asdict(job).items() if value}
        print(json.dumps({**common, "flags": flags, "host": host if job.offload else {}, **time_job(job)}), flush=True)
        gc.collect()
        torch.cuda.empty_cache()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
