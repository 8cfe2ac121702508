#!/usr/bin/env python3
"""Prices the supervised examples in trainers' repositories as they stand, and lists the others by reason.

    tools/price_examples.py build/busgauge axolotl/examples LLaMA-Factory/examples torchtune/recipes/configs

Models come from the catalog and your Hugging Face cache; nothing is fetched without --fetch. An example whose
config.json is in neither is counted apart. Needs PyYAML, and Python 3.11 for TOML.
"""

import argparse
import collections
import dataclasses
import importlib
import json
import os
import re
import subprocess
import tomllib
from pathlib import Path
from typing import Any

NO_CONFIG = "no config.json at hand"
MANY_GPUS = "256"  # for a file whose axes need several nodes, and that leaves their number to the launcher
MODEL_KEYS = ("base_model", "model_name_or_path", "model")
OTHER_KINDS = ("rl", "reward_model", "process_reward_model", "teacher_model")
OTHER_COMMANDS = ("export_dir", "infer_backend", "do_predict")


@dataclasses.dataclass
class Outcome:
    path: Path
    reason: str = ""  # empty: it was priced
    unknown_keys: bool = False


def load(path: Path) -> Any:
    yaml = importlib.import_module("yaml")
    return tomllib.loads(path.read_text()) if path.suffix == ".toml" else yaml.safe_load(path.read_text())


def is_supervised(config: Any) -> bool:
    """Decided from the file alone, so that busgauge's answer cannot move an example out of the count."""
    if not isinstance(config, dict) or not any(config.get(key) for key in MODEL_KEYS):
        return False
    if any(config.get(key) for key in OTHER_KINDS + OTHER_COMMANDS) or config.get("stage", "sft") not in ("sft", "pt"):
        return False
    model = config.get("model")
    if isinstance(model, dict) and "_component_" in model:
        return "CrossEntropy" in str(config.get("loss")) or "CEWith" in str(config.get("loss"))
    if isinstance(model, dict):
        return model.get("name") != "flux"  # a diffusion model
    return model is None or ("train_dataset" in config and "pref_loss" not in config)


def reason_of(message: str, path: Path) -> str:
    if "HF_HUB_OFFLINE" in message or "is not in the catalog" in message:
        return NO_CONFIG
    if architecture := re.search(r"the architecture '[^']*' is not modelled", message):
        return architecture.group()
    without_place = re.sub(rf"busgauge: ({re.escape(str(path))}(:\d+)?: )?", "", message)
    return without_place.split(". ")[0].strip()[:110]


def price(command: list[str], path: Path, fetch: bool) -> Outcome:
    environment = os.environ if fetch else os.environ | {"HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [*command, "--config", str(path)], capture_output=True, text=True, env=environment, check=False
    )
    if "does not divide" in done.stderr and "--gpus" not in command:
        return price([*command, "--gpus", MANY_GPUS], path, fetch)
    if done.returncode != 0:
        return Outcome(path, reason_of(done.stderr, path) or f"exit status {done.returncode}")
    answer = json.loads(done.stdout)
    unknown = any(finding["code"] == "keys_unknown" for finding in answer["findings"])
    return Outcome(path, "" if answer["predictions"] else "no prediction", unknown)


def print_row(name: str, outcomes: list[Outcome]) -> None:
    priced = sum(not outcome.reason for outcome in outcomes)
    without_config = sum(outcome.reason == NO_CONFIG for outcome in outcomes)
    tried = len(outcomes) - without_config
    share = f"{priced / tried:.0%}" if tried else "-"
    print(f"| {name} | {len(outcomes)} | {without_config} | {priced} | {tried - priced} | {share} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("busgauge")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--system", default="hgx-h200")
    parser.add_argument("--fetch", action="store_true", help="fetch the config.json of models that are not at hand")
    arguments = parser.parse_args()
    command = [arguments.busgauge, "predict", "--format", "json", "--system", arguments.system]

    print("| Folder | Examples | No config.json | Priced | Refused | Priced, of those with a config.json |")
    print("|---|---|---|---|---|---|")
    everything: list[Outcome] = []
    for folder in arguments.folders:
        paths = sorted(path for path in folder.rglob("*") if path.suffix in (".yml", ".yaml", ".toml"))
        outcomes = [price(command, path, arguments.fetch) for path in paths if is_supervised(load(path))]
        print_row(str(folder), outcomes)
        everything += outcomes
    print_row("All", everything)

    by_reason = collections.defaultdict(list)
    for outcome in everything:
        if outcome.reason or outcome.unknown_keys:
            by_reason[outcome.reason or "priced, with keys that are not known"].append(outcome.path)
    for reason, paths in sorted(by_reason.items(), key=lambda entry: -len(entry[1])):
        print(f"\n{len(paths)}: {reason}")
        for path in paths:
            print(f"  {path}")


if __name__ == "__main__":
    main()
