#!/usr/bin/env python3
"""Scores `busgauge predict` against published training runs of many layouts, and prints Markdown tables.

FOLDER holds one CSV for each source; they are not ours to ship. The groups in tools/held_out_step_groups.csv are
scored only with --held-out, and nothing may be tuned to them. Runs with a caution are left out.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from typing import Any

from validate_training import PUBLISHED_GPUS, ROOT, Predictor, print_table

Run = dict[str, str]

# Where a source leaves the variant open, it is the most common one.
GPUS: dict[str, Any] = PUBLISHED_GPUS | {
    "A100": "a100-sxm",
    "A100 SXM 40GB": "a100-sxm-40gb",
    "H100": "h100-sxm",
    "H100 SXM 80GB": "h100-sxm",
    "RTX PRO 6000 Server": "rtx-pro-6000",
    "RTX PRO 6000": "rtx-pro-6000",
}
EFA = {"fabric": "efa", "nics_per_node": 8, "gbps": 400}
NETWORKS: dict[str, dict[str, Any]] = {
    "atorch": {"fabric": "roce", "nics_per_node": 4, "gbps": 200},
    "torchtitan": {"fabric": "roce", "nics_per_node": 8, "gbps": 400},
    "trl": EFA,
    "ultrascale": EFA,
}
# The nearest preset, by the first word of the framework's name. Any other is priced as plain PyTorch.
FRAMEWORKS = {
    "Megatron-LM": "megatron",
    "Megatron-Bridge": "megatron",
    "Megatron-DeepSpeed": "megatron",
    "nanotron": "megatron",
    "TorchTitan": "torchtitan",
    "torchtitan": "torchtitan",
    "torchtune": "torchtune",
    "TRL": "trl",
    "LLaMA-Factory": "llama-factory",
    "fms-hf-tuning": "transformers",
}
# What a source's text or scripts say beyond its columns. These win over the columns.
SOURCE_FLAGS: dict[str, dict[str, object]] = {
    "gdgpt": {"zero-overlap": "on", "zero-reduce-bucket": "1e7"},
    "hf-ulysses": {"kernels": "eager"},  # before TRL's chunked loss
    "megatron-bridge": {"grad-overlap": "on", "sequence-parallel": True, "tp-overlap": True},
    "torchtitan": {"attention": "flash2", "logits": "whole"},  # SDPA was FlashAttention-2 then
    "torchtune": {"attention": "flash2"},
    "ultrascale": {"sequence-parallel": True, "grad-overlap": "on"},
}
KERNELS: dict[str, dict[str, object]] = {
    "": {},
    "eager": {"kernels": "eager"},
    "fused": {"kernels": "fused"},
    "partly fused": {"kernels": "fused", "logits": "whole"},
    "compiled, with the whole logits": {"kernels": "fused", "logits": "whole"},
}
STRATEGIES = {"": "ddp", "fsdp (Megatron)": "fsdp2", "weights and optimizer": "zero3"}
OFFLOADED = {"opt-m": "optimizer", "opt-v": "optimizer", "master": "optimizer", "gradients": "optimizer"}
OFFLOADED |= {"quants": "parameters", "residual": "activations"}


class NotExpressed(Exception):
    """No flags of busgauge describe the run."""


@dataclass(frozen=True)
class Scored:
    source: str
    run: Run
    prediction: dict[str, Any]

    @property
    def measured(self) -> float:
        return float(self.run["step_s"] or 0)

    @property
    def time_error(self) -> float:
        return float(self.prediction["step_s"]) / self.measured - 1

    @property
    def in_range(self) -> bool:
        return bool(self.prediction["step_s_low"] <= self.measured <= self.prediction["step_s_high"])

    @property
    def memory_error(self) -> float:
        peak = float(self.prediction["peak_bytes_per_gpu"]) / 1e9
        whole_device = self.run["memory_kind"] == "device"  # with the runtime's share, as `fits` counts it
        return (peak * 1.03 + 1.5 if whole_device else peak) / float(self.run["peak_memory_gb"]) - 1


def is_stated(run: Run) -> bool:
    return bool(run["model_config"] and run["micro_batch"] and run["grad_accum"]) and run["lora_rank"] != "unstated"


def system_of(source: str, run: Run) -> dict[str, Any]:
    on_a_node = min(int(run["gpus_per_node"]), int(run["gpus"]))
    system = {"gpu": GPUS.get(run["gpu"], run["gpu"]), "nodes": int(run["gpus"]) // on_a_node}
    system["gpus_per_node"] = 8 if "NVSwitch" in run["interconnect"] and system["nodes"] == 1 else on_a_node
    if system["nodes"] > 1:
        system["network"] = NETWORKS.get(source, {"fabric": "infiniband", "nics_per_node": on_a_node, "gbps": 400})
    return system


def flags_of(source: str, run: Run) -> dict[str, object]:
    if run["checkpointing"].startswith("partial"):
        raise NotExpressed("only chosen modules are recomputed")
    framework = FRAMEWORKS.get(run["framework"].split()[0], "torch")
    columns = ["gpus", "tp", "cp", "cp_kind", "ep", "pp", "virtual_stages", "micro_batch", "grad_accum", "seq_len"]
    columns += ["attention", "lora_rank"]
    flags: dict[str, object] = {column.replace("_", "-"): run[column] for column in columns}
    flags |= {
        "framework": framework,
        "strategy": STRATEGIES.get(run["sharding"], run["sharding"]),
        "sequence-parallel": bool(run["sequence_parallel"]),
        "tp-overlap": "Async TP" in run["published_as"],
        "reduce-dtype": run["grad_dtype"],
        "param-dtype": "fp16" if run["precision"] == "fp16" else "",
        "gemm-dtype": next((kind for kind in ("fp8", "fp4") if kind in run["precision"]), ""),
        "optimizer-in-backward": "in backward" in run["optimizer"],
        "optimizer": "adamw-8bit" if "8-bit" in run["optimizer"] else run["optimizer"].removesuffix(" in backward"),
        "qlora": bool(run["qlora"]),
        "quantize-experts": "on" if run["qlora"] else "",  # as transformers 4 did
        "lora-targets": ",".join(run["lora_targets"].split()),
        "lora-dropout": float(run["lora_dropout"] or 0) > 0,
        "offload": ",".join(OFFLOADED.get(part, part) for part in run["offload"].split()),
        "checkpointing": run["checkpointing"] == "layers",
        "recompute": {"none": "off", "ops": "ops"}.get(run["checkpointing"], ""),
    }
    if source == "megatron-bridge":
        flags["strategy"] = "fsdp2" if run["sharding"] else "zero1"  # its recipes' default
        flags["gemm-dtype"] = flags["gemm-dtype"] if run["precision"] else "fp8"  # as its notes imply
    if source == "trl" and run["attention"] != "flash3":
        flags["attention"] = "flash2"  # its SDPA is not cuDNN's: the same source times FlashAttention-3 far faster
    if run["framework"] == "FSDP + DTensor" or run["framework"] == "DeepSpeed AutoTP":
        flags |= {"strategy": "tp", "tp": ""}  # these divide only the layers
    return flags | KERNELS[run["kernels"]] | SOURCE_FLAGS.get(source, {})


def predict_run(predictor: Predictor, source: str, run: Run) -> Scored:
    config = run["model_config"]
    words = ["--model", predictor.file("config.json", json.loads(config)) if config.startswith("{") else config]
    words += ["--system", predictor.file("system.yaml", system_of(source, run))]
    for name, value in flags_of(source, run).items():
        if value:
            words += [f"--{name}"] if value is True else [f"--{name}", str(value)]
    try:
        return Scored(source, run, predictor.predict(*words))
    except subprocess.CalledProcessError as error:
        raise NotExpressed("busgauge refuses it") from error


def percent(values: Iterable[float], form: str = ".1%") -> str:
    listed = list(values)
    return format(mean(listed), form) if listed else "-"


def print_errors(scored: list[Scored]) -> None:
    table: list[list[object]] = []
    averages: dict[str, list[float]] = defaultdict(list)
    for source in sorted({each.source for each in scored}):
        timed = [each for each in scored if each.source == source and each.measured]
        sized = [each for each in scored if each.source == source and each.run["peak_memory_gb"]]
        figures = {
            "time": [abs(each.time_error) for each in timed],
            "range": [float(each.in_range) for each in timed],
            "memory": [abs(each.memory_error) for each in sized],
        }
        for name, values in figures.items():
            averages[name] += [mean(values)] if values else []
        time_bias = percent((each.time_error for each in timed), "+.1%")
        memory_bias = percent((each.memory_error for each in sized), "+.1%")
        time, held, memory = map(percent, figures.values())
        table.append([source, len(timed), time, time_bias, held, memory, memory_bias])
    time, held, memory = map(percent, averages.values())
    table.append(["**Mean of sources**", sum(bool(each.measured) for each in scored), time, "", held, memory, ""])
    print_table("Errors", ["Source", "Runs", "Time", "signed", "In range", "Peak memory", "signed"], table)
    ran = [each for each in scored if each.measured]
    refused = Counter(each.source for each in ran if not each.prediction["fits"])
    print(f"\nOf {len(ran)} jobs that ran, {refused.total()} are said not to fit: {dict(refused)}.")
    failed = [each for each in scored if each.run["out_of_memory"] == "yes"]
    print(
        f"Of {len(failed)} that ran out of memory, {sum(each.prediction['fits'] for each in failed)} are said to fit."
    )


def print_choices(scored: list[Scored]) -> None:
    groups: dict[tuple[str, str], list[Scored]] = defaultdict(list)
    for each in scored:
        if each.measured:
            groups[each.source, each.run["group"]].append(each)
    losses: dict[str, list[float]] = defaultdict(list)
    for (source, _), runs in groups.items():
        if len({each.prediction["step_s"] for each in runs}) < 5:
            continue
        picked = min(runs, key=lambda each: (not each.prediction["fits"], each.prediction["step_s"]))
        loss = picked.measured / min(each.measured for each in runs) - 1
        losses[source].append(loss)
        losses["**All**"].append(loss)
    table = [[name, len(found), f"{median(found):.1%}", f"{max(found):.1%}"] for name, found in sorted(losses.items())]
    title = "The picked layout against the fastest, in groups of five or more"
    print_table(title, ["Source", "Groups", "Slower by, median", "worst"], table[1:] + table[:1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--busgauge", default=str(ROOT / "build/busgauge"))
    parser.add_argument("--held-out", action="store_true")
    arguments = parser.parse_args()
    listed = csv.DictReader((ROOT / "tools/held_out_step_groups.csv").read_text().splitlines())
    held_out = {(row["source"], row["group"]) for row in listed}
    runs = [
        (path.stem, run)
        for path in sorted(arguments.folder.glob("*.csv"))
        for run in csv.DictReader(path.read_text().splitlines())
        if not run["caution"] and is_stated(run) and ((path.stem, run["group"]) in held_out) == arguments.held_out
    ]
    scored = []
    reasons: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for source, run in runs:
            try:
                scored.append(predict_run(Predictor(arguments.busgauge, Path(scratch)), source, run))
            except NotExpressed as reason:
                reasons[f"{reason} ({source})"] += 1
    print(f"# Errors on published layouts: the {'held-out' if arguments.held_out else 'tuning'} groups\n")
    print("Written by `tools/validate_layouts.py`. A negative error is a low prediction.\n")
    print(f"{len(scored)} of {len(runs)} runs with stated settings can be expressed.\n")
    for text, count in reasons.most_common():
        print(f"- {count}: {text}")
    print_errors(scored)
    print_choices(scored)
    return 0


if __name__ == "__main__":
    sys.exit(main())
