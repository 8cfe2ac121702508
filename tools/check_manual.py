#!/usr/bin/env python3
"""Runs the commands of the manual, and checks or rewrites the output that it shows.

Each ```sh block is run with bash; the blocks of one page share a folder. A ```text block that directly follows one
is its output, standard error included, and a line of `...` stands for any number of omitted lines. Commands that
need a cluster go in ```console blocks, which are not run.

    tools/check_manual.py build                      # check every page
    tools/check_manual.py build --update README.md   # rewrite that page's output blocks; an empty one is filled
"""

import argparse
import difflib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OMITTED = "..."
LINES = r"(?:(?!```).*\n)*"
EXAMPLE = re.compile(rf"^```sh\n(?P<commands>{LINES})```$(?:\n+```text\n(?P<output>{LINES})```$)?", re.MULTILINE)
# Status 1 is an answer: the examples include faults and regressions.
PREAMBLE = "set -o pipefail; trap 's=$?; ((s == 1)) || exit $s' ERR\n"


def lines_of(text: str) -> list[str]:
    return [line.rstrip() for line in text.rstrip().splitlines()]


def matches(shown: list[str], printed: list[str]) -> bool:
    pattern = "".join(r"(?:.*\n)*" if line == OMITTED else re.escape(line) + "\n" for line in shown)
    return re.fullmatch(pattern, "".join(line + "\n" for line in printed)) is not None


def likeness(old: str, new: str) -> float:
    """Figures and column widths move, so words count far more than they do."""
    old_words, new_words = (re.sub(r"[\d.,]+", "0", line).split() for line in (old, new))
    return difflib.SequenceMatcher(None, old_words, new_words).ratio() + 0.1 * (old == new)


def rewritten(shown: list[str], printed: list[str]) -> list[str]:
    """The printed lines that correspond to the shown ones, with the same omissions."""
    excerpts: list[list[str]] = [[]]
    for line in shown:
        if line == OMITTED:
            excerpts.append([])
        else:
            excerpts[-1].append(line)
    result: list[str] = []
    end = 0
    for index, excerpt in enumerate(excerpts):
        if index > 0:
            result.append(OMITTED)
        if (not excerpt and len(excerpts) > 1) or end >= len(printed):
            continue
        start = 0
        if index > 0:
            starts = [(sum(map(likeness, excerpt, printed[at:])), -at) for at in range(end, len(printed))]
            start = -max(starts)[1]
        end = len(printed)
        if index < len(excerpts) - 1:
            same_length = start + len(excerpt) - 1
            lasts = [(likeness(excerpt[-1], printed[at]) - abs(at - same_length) / 20, at) for at in range(start, end)]
            end = max(lasts)[1] + 1
        result += printed[start:end]
    return result


def check_page(page: Path, build: Path, update: bool) -> tuple[int, int]:
    """Returns how many outputs the page shows, and how many of its examples are wrong."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "COLUMNS"))}
    environment.update(PATH=f"{build}:{os.environ['PATH']}", HF_HUB_OFFLINE="1", HF_HOME="no-cache", TZ="UTC")
    text = page.read_text(encoding="utf-8")
    outputs = faults = 0
    replacements: list[tuple[tuple[int, int], list[str]]] = []
    with tempfile.TemporaryDirectory() as folder:
        for name in ("docs", "results", "scripts", "tools"):
            (Path(folder) / name).symlink_to(ROOT / name)
        for example in EXAMPLE.finditer(text):
            done = subprocess.run(
                ["bash", "-c", PREAMBLE + example["commands"]],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                check=False,
            )
            line = text.count("\n", 0, example.start()) + 1
            if done.returncode not in (0, 1):
                faults += 1
                print(f"{page}:{line}: exit status {done.returncode}\n{example['commands']}{done.stdout}")
                continue
            if example["output"] is None:
                continue
            outputs += 1
            shown, printed = lines_of(example["output"]), lines_of(done.stdout)
            if matches(shown, printed):
                continue
            current = rewritten(shown, printed)
            print(*difflib.unified_diff(shown, current, f"{page}:{line}", "printed now", lineterm=""), sep="\n")
            if update:
                replacements.append((example.span("output"), current))
            else:
                faults += 1
    for (start, end), current in reversed(replacements):
        text = text[:start] + "".join(f"{entry}\n" for entry in current) + text[end:]
    if replacements:
        page.write_text(text, encoding="utf-8")
    return outputs, faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path, help="the folder that holds busgauge")
    parser.add_argument("pages", type=Path, nargs="*", help="default: the README and every page under docs/")
    parser.add_argument("--update", action="store_true", help="rewrite the output blocks that differ")
    arguments = parser.parse_intermixed_args()
    pages = arguments.pages or [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    counts = [check_page(page, arguments.build.resolve(), arguments.update) for page in pages]
    outputs, faults = (sum(column) for column in zip(*counts))
    print(f"outputs shown: {outputs}; wrong examples: {faults}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
