#!/usr/bin/env python3
"""Launch busgauge and nccl-tests in turn on the same ranks, and compare wall time, steadiness and answers.

    tools/race_nccl_tests.py NCCL_TESTS_BUILD FOLDER [--launches 5] [--launcher "mpirun -np 2"]

Every launch's output and wall time is kept in FOLDER, and all that is there is scored: --launches 0 only scores.
"""

import argparse
import json
import random
import shlex
import statistics
import subprocess
import time
from pathlib import Path

COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter")
SWEEP = ["-b", "8", "-e", "1G", "-f", "2"]
PEER_OPTIONS = {"nccl-tests": SWEEP, "nccl-tests-quick": [*SWEEP, "-n", "5", "-c", "0"]}
LARGEST = 256 * 2**20

Key = tuple[str, int]
Times = dict[Key, float]


def launch(folder: Path, contender: str, commands: list[list[str]]) -> None:
    """Runs the commands one after another, as one launch of the contender."""
    stem = folder / f"{contender}.{len(list(folder.glob(contender + '.*.wall')))}"
    with open(f"{stem}.out", "w", encoding="utf-8") as output:
        start = time.monotonic()
        for command in commands:
            subprocess.run([word.replace("{stem}", str(stem)) for word in command], stdout=output, check=True)
        wall = time.monotonic() - start
    Path(f"{stem}.wall").write_text(f"{wall}\n", encoding="utf-8")
    print(f"{stem.name}: {wall:.2f} s", flush=True)


def load(program: str, folder: Path, contender: str) -> tuple[list[float], list[Times]]:
    walls: list[float] = []
    launches: list[Times] = []
    for wall in sorted(folder.glob(contender + ".*.wall")):
        walls.append(float(wall.read_text(encoding="utf-8")))
        result = wall.with_suffix(".jsonl" if contender == "busgauge" else ".out")
        shown = subprocess.run([program, "show", str(result), "--format", "json"], capture_output=True, check=True)
        points = json.loads(shown.stdout)["points"]
        launches.append({(p["collective"], p["bytes"]): p["time_us"] for p in points if not p.get("in_place")})
    return walls, launches


def variation(launches: list[Times], keys: list[Key]) -> float:
    """The median over points of the standard deviation between launches, relative to the mean."""
    columns = [[times[key] for times in launches] for key in keys]
    return statistics.median(statistics.stdev(column) / statistics.mean(column) for column in columns)


def median_ratio(ours: list[Times], theirs: list[Times], keys: list[Key]) -> float:
    return statistics.median(
        statistics.median(times[key] for times in ours) / statistics.median(times[key] for times in theirs)
        for key in keys
    )


def score(program: str, folder: Path) -> None:
    our_walls, ours = load(program, folder, "busgauge")
    for contender in ("busgauge", *PEER_OPTIONS):
        walls, theirs = load(program, folder, contender)
        if len(walls) < 2:
            continue
        keys = [key for key in ours[0] if all(key in times for times in ours + theirs)]
        largest = [key for key in keys if key[1] >= LARGEST]
        print(
            f"{contender}: {len(walls)} launches, {len(keys)} points, {statistics.median(walls):.2f} s; variation "
            f"{variation(theirs, keys):.2%}, from 256 MiB {variation(theirs, largest):.2%}"
        )
        if contender == "busgauge":
            continue
        # Launches are resampled, not points: one launch's points move together.
        draw = random.Random(1)
        resampled = sorted(
            median_ratio(draw.choices(ours, k=len(ours)), draw.choices(theirs, k=len(theirs)), keys)
            for _ in range(1000)
        )
        print(
            f"  {statistics.median(walls) / statistics.median(our_walls):.1f} times busgauge's wall time; busgauge's "
            f"times are {median_ratio(ours, theirs, keys):.3f} of these (95%: {resampled[25]:.3f} to {resampled[974]:.3f})"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer", type=Path, help="the folder that holds all_reduce_perf and the others")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--launches", type=int, default=5)
    parser.add_argument("--launcher", default="mpirun -np 2")
    parser.add_argument("--busgauge", default="build/busgauge")
    parser.add_argument("--against", default=",".join(PEER_OPTIONS), help="of " + ", ".join(PEER_OPTIONS))
    parser.add_argument("--run-options", default="", help="for busgauge run, such as --run-options=--share-gpu")
    arguments = parser.parse_args()

    launcher = shlex.split(arguments.launcher)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for _ in range(arguments.launches):
        ours = [arguments.busgauge, "run", "--out", "{stem}.jsonl", *shlex.split(arguments.run_options)]
        launch(arguments.folder, "busgauge", [launcher + ours])
        for contender in filter(None, arguments.against.split(",")):
            programs = [str(arguments.peer / f"{collective}_perf") for collective in COLLECTIVES]
            launch(arguments.folder, contender, [[*launcher, program, *PEER_OPTIONS[contender]] for program in programs])
    score(arguments.busgauge, arguments.folder)


if __name__ == "__main__":
    main()
