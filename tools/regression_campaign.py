#!/usr/bin/env python3
"""Scores `busgauge compare` and two fixed thresholds on real launches over links of known speed.

Launches baselines, unchanged runs and runs with one link 10% slower on tests/testbed/vcluster (needs root and an
idle machine), and keeps the result files in FOLDER. Files that are there already are only scored, so a campaign can
be resumed, or scored again by a newer build.
"""

import argparse
import json
import random
import shlex
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LINK_MBITS = 800
SLOW_LINK_MBITS = 720
RUN_OPTIONS = "--backend mpi --sizes 8:8M:4 --collectives all_reduce,all_gather --budget 1.5"
FIXED_RULES = (0.05, 0.10)

Times = dict[tuple[str, str, str, int], float]


def launch(options: argparse.Namespace, result: Path, slow: bool) -> None:
    rates = [LINK_MBITS] * (options.hosts - 1) + [SLOW_LINK_MBITS if slow else LINK_MBITS]
    command = [str(ROOT / "tests/testbed/vcluster"), ",".join(map(str, rates)), "1", str(options.busgauge), "run"]
    command += [*shlex.split(options.run), "--out", str(result)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        raise SystemExit(f"{shlex.join(command)} ended with status {done.returncode}:\n{done.stderr}")


def answer(busgauge: Path, *arguments: str | Path) -> Any:
    command = [str(busgauge), *map(str, arguments), "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if not done.stdout:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def times_of(busgauge: Path, result: Path) -> Times:
    points = answer(busgauge, "show", result)["points"]
    return {(p["collective"], p["scope"], p["group"], p["bytes"]): p["time_us"] for p in points}


def fixed_rule_fires(run: Times, baseline: Times, limit: float) -> bool:
    """The usual nightly check: any size slower than in the last good run by more than the limit."""
    return any(time_us > baseline[key] * (1 + limit) for key, time_us in run.items() if key in baseline)


def score(busgauge: Path, title: str, results: list[Path], baselines: list[Path]) -> None:
    verdicts = Counter(answer(busgauge, "compare", result, "--baseline", *baselines)["verdict"] for result in results)
    print(f"{len(results)} {title}: compare says {dict(verdicts.most_common())}")
    last_good = times_of(busgauge, baselines[-1])
    runs = [times_of(busgauge, result) for result in results]
    for limit in FIXED_RULES:
        print(f"  'any size {limit:.0%} slower' fires on {sum(fixed_rule_fires(run, last_good, limit) for run in runs)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--busgauge", type=Path, default=ROOT / "build/busgauge")
    parser.add_argument("--hosts", type=int, default=2)
    parser.add_argument("--baselines", type=int, default=5)
    parser.add_argument("--unchanged", type=int, default=50)
    parser.add_argument("--slow", type=int, default=20)
    parser.add_argument("--run", default=RUN_OPTIONS, help="options of busgauge run")
    options = parser.parse_args()
    options.busgauge = options.busgauge.resolve()
    options.folder.mkdir(parents=True, exist_ok=True)

    def files(kind: str, count: int) -> list[Path]:
        return [options.folder.resolve() / f"{kind}-{number:02}.jsonl" for number in range(1, count + 1)]

    baselines = files("baseline", options.baselines)
    unchanged = files("unchanged", options.unchanged)
    slow = files("slow", options.slow)
    # Mixed, so that a slow spell of the machine cannot pass for a slow link.
    trials = random.Random(1).sample(unchanged + slow, len(unchanged) + len(slow))
    started = time.monotonic()
    for result in baselines + trials:
        if not result.exists():
            launch(options, result, result in slow)
    print(f"launches took {time.monotonic() - started:.0f} s")
    score(options.busgauge, "unchanged runs", unchanged, baselines)
    score(options.busgauge, "runs with a link 10% slower", slow, baselines)


if __name__ == "__main__":
    main()
