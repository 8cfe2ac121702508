#!/usr/bin/env python3
"""Scores `busgauge predict` against measured training steps, and prints Markdown tables.

The steps recorded for this project are in tests/data/training. Published steps are read from --published, a CSV
that is not ours to ship; tools/published_step_rows.csv fixes which of its rows count. Exits 1 if a target is missed.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
RECORDED = ROOT / "tests/data/training"
TOLERANCE = 0.10  # of a published row, and of a source's median

# torchtitan's H100 has HBM2e and a 500 W limit; its authors put its peak between the NVL's and the SXM's.
PUBLISHED_GPUS: dict[str, Any] = {
    "H100 80GB HBM3": "h100-sxm",
    "H100 80GB": "h100-sxm",
    "H100 96GB HBM2e (500 W)": {"like": "h100-sxm", "memory_gb": 96, "memory_gbs": 2400, "bf16_tflops": 835},
    "A100 80GB": "a100-sxm",
    "A100 40GB": "a100-sxm-40gb",
}
# By the first word of the row's description. An unknown network is the usual one for the GPU.
PUBLISHED_NETWORKS: dict[str, dict[str, Any]] = {
    "InfiniBand": {"fabric": "infiniband", "nics_per_node": 8, "gbps": 400},
    "Ethernet": {"fabric": "tcp", "nics_per_node": 1, "gbps": 45},
    "RDMA": {"fabric": "roce", "nics_per_node": 8, "gbps": 400},
    "RoCE": {"fabric": "roce", "nics_per_node": 8, "gbps": 200},
}
# torchtitan ran on 2024's SDPA, which was FlashAttention-2. llm-foundry's files ask for FlashAttention 1 in Triton.
# The Azure runs' script, finetune_bench.py, asks for FlashAttention-2 and wraps by size.
SOURCE_SOFTWARE: dict[str, dict[str, str]] = {
    "azure": {"attention": "flash2", "wrap-min-params": "1e8"},
    "titan": {"attention": "flash2"},
    "mosaic": {"attention": "flash1", "kernels": "fused-loss"},
}
RECOMPUTE = {"none": "off", "full": "layers", "selective": "ops", "selective op": "ops", "selective layer": "alternate"}

ONE_GPU = ("--gpus", 1, "--strategy", "ddp")

Row = dict[str, Any]


@dataclass(frozen=True)
class Predictor:
    program: str
    scratch: Path

    def file(self, name: str, content: Row) -> str:
        path = self.scratch / name
        path.write_text(json.dumps(content))
        return str(path)

    def predict(self, *flags: object) -> Row:
        command = [self.program, "predict", "--format", "json", *map(str, flags)]
        answer = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        best: Row = json.loads(answer)["predictions"][0]
        return best

    def predict_recorded(self, row: Row, *flags: object) -> Row:
        job = ["--lora-rank", row["lora_rank"], "--micro-batch", row["micro_batch"], "--seq-len", row["seq_len"]]
        model = self.file("config.json", row["config"]) if "config" in row else row["model"]
        return self.predict("--model", model, *job, *["--checkpointing"] * row["checkpointing"], *flags)


def recorded_rows(name: str) -> list[Row]:
    return [json.loads(line) for line in (RECORDED / name).read_text().splitlines()]


def model_name(row: Row) -> str:
    if "config" not in row:
        return str(row["model"])
    config = row["config"]
    layers = config.get("num_hidden_layers") or config["n_layer"]
    return f"{config['model_type']} of {layers} layers x {config.get('hidden_size') or config['n_embd']}"


def job_name(row: Row) -> str:
    tuning = f"LoRA {row['lora_rank']}" if row["lora_rank"] else "full"
    checkpointed = ", checkpointed" if row["checkpointing"] else ""
    return f"{model_name(row)}, {tuning}, {row['micro_batch']} x {row['seq_len']}{checkpointed}"


def print_table(title: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"\n## {title}\n")
    for cells in [columns, ["---"] * len(columns), *rows]:
        print("| " + " | ".join(map(str, cells)) + " |")


def summarise(what: str, errors: Sequence[float], mean_target: float, worst_target: float = float("inf")) -> bool:
    mean, worst = statistics.mean(map(abs, errors)), max(map(abs, errors))
    met = mean <= mean_target and worst <= worst_target
    verdict = "met" if met else "MISSED"
    print(f"\n{what}: mean error {mean:.1%}, worst {worst:.1%}; target of {mean_target:.0%} {verdict}")
    return met


def score_two_ranks(predictor: Predictor) -> bool:
    errors, table = [], []
    for row in recorded_rows("two-ranks.jsonl"):
        compute = f"{row['compute_forward_s']},{row['compute_backward_s']}"
        flags = ["--system", RECORDED / "two-ranks", "--strategy", row["strategy"], "--compute", compute]
        step = predictor.predict_recorded(row, *flags, "--optimizer", "none")["step_s"]
        errors.append(step / row["step_s"] - 1)
        table.append([job_name(row), row["strategy"], f"{row['step_s']:.3f}", f"{errors[-1]:+.1%}"])
    print_table("Two ranks, from measured curves and compute", ["Job", "Strategy", "Step, s", "Error"], table)
    return summarise("Step", errors, 0.03, 0.10)


def score_single_gpu(predictor: Predictor, name: str, step_target: float) -> bool:
    steps, peaks, table = [], [], []
    for row in recorded_rows(name):
        system = "h200-sxm" if "H200" in row["gpu"] else "h100-sxm"
        best = predictor.predict_recorded(row, "--system", system, *ONE_GPU, "--optimizer", "adamw-bf16")
        steps.append(best["step_s"] / row["step_s"] - 1)
        peaks.append(best["peak_bytes_per_gpu"] / 1e9 / row["peak_gb"] - 1)
        table.append([job_name(row), f"{row['step_s']:.3f}", f"{steps[-1]:+.1%}", row["peak_gb"], f"{peaks[-1]:+.1%}"])
    print_table(f"One GPU, from the catalog: {name}", ["Job", "Step, s", "Error", "Peak, GB", "Error"], table)
    return all([summarise("Step", steps, step_target), summarise("Peak memory", peaks, 0.10)])


def options(values: Row) -> list[str]:
    names = {f"--{name.replace('_', '-')}": value for name, value in values.items()}
    return [name if value is True else f"{name}={value}" for name, value in names.items()]


def score_by_flags(predictor: Predictor, name: str) -> bool:
    """Scores what tools/record_steps.py printed."""
    steps, peaks, table = [], [], []
    for row in recorded_rows(name):
        job = row["flags"]
        sharded = job.get("offload") == "parameters"
        as_transformers = job.get("offload") == "activations" or "sample_len" in job  # these are its own code
        flags = ["--framework", "transformers" if as_transformers else "torch", "--optimizer", "adamw-bf16"]
        flags += ["--checkpointing", "--gpus", "1", "--strategy", "fsdp2" if sharded else "ddp"]
        model = predictor.file("config.json", row["config"])
        best = predictor.predict("--system", "h100-sxm", "--model", model, *flags, *options(job | row["host"]))
        steps.append(best["step_s"] / row["step_s"] - 1)
        peaks.append(best["peak_bytes_per_gpu"] / 1e9 / row["peak_gb"] - 1)
        described = f"`{' '.join(options(job))}`"
        table.append([described, f"{row['step_s']:.3f}", f"{steps[-1]:+.1%}", row["peak_gb"], f"{peaks[-1]:+.1%}"])
    print_table(f"Ways to save memory on one H100: {name}", ["Job", "Step, s", "Error", "Peak, GB", "Error"], table)
    return all([summarise("Step", steps, TOLERANCE), summarise("Peak memory", peaks, TOLERANCE)])


def predict_published(predictor: Predictor, row: Row) -> float:
    system = {"gpu": PUBLISHED_GPUS[row["gpu"]], "gpus_per_node": 8, "nodes": int(row["gpus"]) // 8}
    if network := PUBLISHED_NETWORKS.get(row["network"].split()[0]):
        system["network"] = network
    flags = {
        "system": predictor.file("system.yaml", system),
        "model": row["model"],
        "strategy": row["strategy"].split()[0].lower(),
        "seq-len": row["seq_len"],
        "micro-batch": row["micro_batch"],
        "grad-accum": row["grad_accum"],
        "recompute": RECOMPUTE[row["act_ckpt"]],
        "reduce-dtype": "fp32" if "reduce fp32" in row["dtype"] else "bf16",
        "kernels": "fused" if "compile" in row["strategy"] else "eager",
    }
    flags |= SOURCE_SOFTWARE[row["id"].split("-")[0]]
    if row["id"].startswith("mosaic") and row["act_ckpt"] == "full":
        flags["recompute"] = "reentrant"  # before PyTorch 2.1, a checkpoint never stopped early
    words = [word for name, value in flags.items() for word in (f"--{name}", value)]
    return float(predictor.predict(*words, *["--no-reshard"] * ("SHARD_GRAD_OP" in row["strategy"]))["step_s"])


def score_published(predictor: Predictor, path: Path) -> bool:
    listed = csv.DictReader((ROOT / "tools/published_step_rows.csv").read_text().splitlines())
    published = {row["id"]: row for row in csv.DictReader(path.read_text().splitlines())}
    by_source: dict[str, list[float]] = {}
    misses = []
    for row in (published[entry["id"]] for entry in listed if not entry["left_out_because"]):
        error = predict_published(predictor, row) / float(row["step_seconds"]) - 1
        by_source.setdefault(row["id"].split("-")[0], []).append(error)
        if abs(error) > TOLERANCE:
            network = row["network"].split()[0]
            misses.append([row["id"], row["model"], f"{row['gpus']} x {row['gpu']}", network, f"{error:+.0%}"])
    medians = {source: statistics.median(map(abs, errors)) for source, errors in by_source.items()}
    table = [
        [source, len(errors), f"{medians[source]:.1%}", f"{statistics.median(errors):+.1%}"]
        for source, errors in by_source.items()
    ]
    print_table("Published steps", ["Source", "Rows", "Median error", "Median signed error"], table)
    print_table("Published rows off by more than 10%", ["Row", "Model", "GPUs", "Network", "Error"], misses)
    return max(medians.values()) <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--busgauge", default=str(ROOT / "build/busgauge"))
    parser.add_argument("--published", type=Path, metavar="CSV")
    arguments = parser.parse_args()
    print("# Errors of `busgauge predict`\n")
    print("Written by `tools/validate_training.py`. A negative error is a low prediction.")
    with tempfile.TemporaryDirectory() as scratch:
        predictor = Predictor(arguments.busgauge, Path(scratch))
        met = [
            score_two_ranks(predictor),
            score_single_gpu(predictor, "single-gpu.jsonl", 0.05),
            score_single_gpu(predictor, "single-gpu-h100.jsonl", TOLERANCE),  # several are bound by the host
            score_by_flags(predictor, "offload.jsonl"),
            score_by_flags(predictor, "set-aside-h100.jsonl"),
        ]
        if arguments.published:
            met.append(score_published(predictor, arguments.published))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
