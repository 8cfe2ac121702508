#!/usr/bin/env python3
"""Records what Megatron Core and TRL send to train a small Llama, and prints tests/data/training/frameworks.txt.

It runs on a CPU, and needs torch, triton, megatron-core, trl and peft.
"""

import contextlib
import importlib
import os
import sys
import tempfile
from importlib import metadata
from typing import Any
from unittest import mock

from record_collectives import HEADS, HIDDEN, KV_HEADS, MLP, TOKENS, Recorder, print_case, print_model, start, torch

dist: Any = torch.distributed

RANKS = 8
LAYERS = 2
VOCABULARY = 1024  # Megatron needs a multiple of its tensor axis


def library(name: str) -> Any:
    return importlib.import_module(name)


def norm(config: Any, hidden_size: int, eps: float, **_: Any) -> Any:
    """Without Transformer Engine, Megatron has no norm that takes sequence parallelism."""
    module = torch.nn.RMSNorm(hidden_size, eps, dtype=torch.bfloat16)
    module.weight.sequence_parallel = config.sequence_parallel
    return module


def megatron_model(tensor: int, by_sequence: bool) -> Any:
    config = library("megatron.core.transformer").TransformerConfig(
        **{"num_layers": LAYERS, "hidden_size": HIDDEN, "ffn_hidden_size": MLP, "gated_linear_unit": True},
        **{"num_attention_heads": HEADS, "num_query_groups": KV_HEADS, "add_bias_linear": False},
        **{"tensor_model_parallel_size": tensor, "sequence_parallel": by_sequence, "use_cpu_initialization": True},
        **{"bf16": True, "params_dtype": torch.bfloat16, "hidden_dropout": 0.0, "attention_dropout": 0.0},
    )
    layer = library("megatron.core.models.gpt.gpt_layer_specs").get_gpt_layer_local_spec()
    layer.submodules.input_layernorm = layer.submodules.pre_mlp_layernorm = norm
    block = library("megatron.core.transformer.transformer_block").TransformerBlockSubmodules([layer] * LAYERS, norm)
    gpt = library("megatron.core.models.gpt").GPTModel
    return gpt(config, block, VOCABULARY, TOKENS, position_embedding_type="none").bfloat16()


def megatron(tensor: int, by_sequence: bool, distributed_optimizer: bool, micro_batches: int) -> list[str]:
    start(RANKS, all=RANKS)
    state, wrapping = library("megatron.core.parallel_state"), library("megatron.core.distributed")
    state.destroy_model_parallel()
    state.initialize_model_parallel(tensor, create_gloo_process_groups=False)
    plain = megatron_model(tensor, by_sequence)
    settings = wrapping.DistributedDataParallelConfig(
        grad_reduce_in_fp32=True, use_distributed_optimizer=distributed_optimizer
    )
    model = wrapping.DistributedDataParallel(plain.config, settings, plain)
    tokens = torch.zeros(1, TOKENS, dtype=torch.long)
    with Recorder() as recorder:
        for _ in range(micro_batches):
            model(tokens, tokens, torch.zeros(1, 1, TOKENS, TOKENS, dtype=torch.bool), labels=tokens).mean().backward()
        wrapping.finalize_model_grads([model])
        if distributed_optimizer:
            model.start_param_sync(force_sync=True)
    return list(recorder.entries)


def trl(lora_rank: int, micro_batches: int) -> list[str]:
    """The third step, since DDP rebuilds its buckets after the first."""
    transformers, trainers = library("transformers"), library("trl")
    sizes = {"hidden_size": 8 * HIDDEN, "intermediate_size": 8 * MLP, "num_hidden_layers": LAYERS}
    heads = {"num_attention_heads": HEADS, "num_key_value_heads": KV_HEADS, "vocab_size": VOCABULARY}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, **heads)).bfloat16()
    words = library("tokenizers").Tokenizer(library("tokenizers.models").WordLevel({"a": 0}, "a"))
    samples = library("pyarrow").table({key: [[1] * TOKENS] * 100 for key in ("input_ids", "labels")})
    recorder = Recorder()
    callback: Any = transformers.TrainerCallback()
    callback.on_step_begin = lambda *_, **__: recorder.entries.clear()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        settings = {"max_steps": 3, "per_device_train_batch_size": 1, "gradient_accumulation_steps": micro_batches}
        prepared = {"dataset_kwargs": {"skip_prepare_dataset": True}, "save_strategy": "no", "logging_strategy": "no"}
        trainer = trainers.SFTTrainer(
            model,
            trainers.SFTConfig(folder, use_cpu=True, **prepared, **settings),
            train_dataset=library("datasets").Dataset(samples, fingerprint="none"),
            processing_class=transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="a"),
            peft_config=library("peft").LoraConfig(r=lora_rank, target_modules="all-linear") if lora_rank else None,
            callbacks=[callback],
        )
        with recorder:
            trainer.train()
    return [entry for entry in recorder.entries if int(entry.split(":")[1]) > 256]  # without losses and counts


def trl_rank(rank: int, store: str) -> None:
    """DDP needs real peers, so this is gloo."""
    os.environ |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "RANK": str(rank), "LOCAL_RANK": str(rank)}
    dist.init_process_group("gloo", store=dist.FileStore(store, 2), rank=rank, world_size=2)
    for lora_rank, micro_batches in [(0, 1), (0, 3), (16, 1), (128, 1), (128, 2)]:
        entries = trl(lora_rank, micro_batches)
        flags = f"--framework trl --strategy ddp --lora-rank {lora_rank} --grad-accum {micro_batches}"
        if rank == 0:
            print_case(2, flags, entries)


def main() -> None:
    names = ("torch", "megatron-core", "trl", "transformers", "accelerate", "peft")
    print(f"# Recorded by tools/record_frameworks.py from {', '.join(f'{n} {metadata.version(n)}' for n in names)}.")
    print("# The format is that of small_llama.txt. Messages of losses and counts are left out.")
    os.environ["TORCHDYNAMO_DISABLE"] = "1"
    print_model(LAYERS, vocab_size=VOCABULARY)
    tracker = type(library("megatron.core.tensor_parallel").get_cuda_rng_tracker())
    with (
        mock.patch.multiple(torch.cuda, current_device=lambda: "cpu", current_stream=mock.DEFAULT),
        mock.patch.object(tracker, "fork", lambda *_: contextlib.nullcontext()),
    ):
        for tensor, by_sequence, sharded, micro_batches in [
            (1, False, False, 2),
            (1, False, True, 2),
            (2, False, False, 1),
            (2, True, True, 2),
            (4, False, True, 1),
            (4, True, False, 1),
        ]:
            flags = f"--framework megatron --strategy {'zero1' if sharded else 'ddp'} --tp {tensor}"
            flags += f"{' --sequence-parallel' * by_sequence} --grad-accum {micro_batches}"
            print_case(RANKS, flags, megatron(tensor, by_sequence, sharded, micro_batches))
    print_model(LAYERS, vocab_size=VOCABULARY, hidden_size=8 * HIDDEN, intermediate_size=8 * MLP)
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(trl_rank, (f"{folder}/store",), 2)


if __name__ == "__main__":
    main()
