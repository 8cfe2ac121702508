#!/usr/bin/env python3
"""Counts how often a default `busgauge run` names exactly the slow hosts of a vcluster.

Needs root and an otherwise idle machine. Prints a Markdown table; exits 1 if a count misses its target.
"""

import argparse
import json
import pathlib
import random
import statistics
import subprocess
import sys
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parent.parent
HEALTHY_MBIT = 800
SLOW_MBIT = 560
HOST_COUNTS = (4, 5, 6)
MISSES_ALLOWED = 1 / 20


def findings_of_run(program: str, rates: list[int]) -> list[dict[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        launch = [str(ROOT / "tests/testbed/vcluster"), ",".join(map(str, rates)), "1"]
        command = [program, "run", "--backend", "mpi", "--format", "json", "--out", "result.jsonl"]
        done = subprocess.run(launch + command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(f"the run on {rates} ended with status {done.returncode}:\n{done.stderr}")
    findings: list[dict[str, str]] = json.loads(done.stdout)["findings"]
    return findings


def count_case(program: str, slow_count: int, runs: int) -> bool:
    chooser = random.Random(slow_count)
    right = warned = 0
    seconds = []
    for run in range(runs):
        hosts = HOST_COUNTS[run % len(HOST_COUNTS)]
        slow = chooser.sample(range(hosts), slow_count)
        rates = [SLOW_MBIT if host in slow else HEALTHY_MBIT for host in range(hosts)]
        start = time.monotonic()
        findings = findings_of_run(program, rates)
        seconds.append(time.monotonic() - start)
        faults = sorted(finding["subject"] for finding in findings if finding["severity"] == "fault")
        warnings = [finding["message"] for finding in findings if finding["severity"] == "warning"]
        right += faults == sorted(f"node{host}" for host in slow)
        warned += bool(warnings)
        print(rates, faults, warnings, file=sys.stderr)
    print(f"| {slow_count} | {right} of {runs} | {warned} | {statistics.median(seconds):.1f} s |", flush=True)
    return runs - right <= (runs * MISSES_ALLOWED if slow_count else 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=pathlib.Path, default=ROOT / "build/busgauge")
    parser.add_argument("--runs", type=int, default=20, help="for each number of slow hosts")
    parser.add_argument("--slow-hosts", type=int, nargs="+", choices=(0, 1, 2), default=[0, 1, 2])
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    print("| Slow hosts | Exactly those named | Runs with a warning | Median run |\n|---|---|---|---|")
    met = [count_case(str(options.program.resolve()), count, options.runs) for count in options.slow_hosts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
