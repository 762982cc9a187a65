#!/usr/bin/env python3
"""Runs the benchmarks and prints Markdown tables. Progress goes to standard error."""

import argparse
import os
import platform
import re
import signal
import sys
import tempfile
from pathlib import Path

from driver import gpu, training, trees
from driver.cores import cores, simulation
from driver.errors import BenchError
from driver.growth import growth
from driver.instructions import instructions
from driver.matrices import matrices
from driver.peers import find_peers
from driver.precision import precision
from driver.profiler import cures, estimates
from driver.python import python
from driver.requests import requests
from driver.search import search
from driver.sections import SECTIONS, peer_settings
from driver.suite import Suite

# The largest batch that a section uses, whatever --limit says.
LEAST_TREES = 640
DEFAULT_SECTIONS = SECTIONS | {
    section.__name__: section
    for section in (
        *(estimates, cures, precision, cores, simulation, matrices),
        *(python, requests, search, growth, instructions),
    )
}
ALL_SECTIONS = DEFAULT_SECTIONS | {"kfac": training.kfac, "ranks": training.ranks} | gpu.SECTIONS


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    names = f"{', '.join(DEFAULT_SECTIONS)} (the default), kfac, ranks, {', '.join(gpu.SECTIONS)}"
    add("sections", nargs="*", metavar="SECTION", help=names)
    add("--build-dir", type=Path, default=Path(__file__).parents[1] / "build" / "release")
    add("--data", type=Path, help="an SST file (default: generated trees of similar shapes)")
    add("--molecules", type=Path, help="a file for copse-molecules (default: generated ones)")
    add("--python", default=sys.executable, help="an interpreter with torch (default: this one)")
    add("--limit", type=positive, help="samples per pass (default: 1280)")
    add("--repeat", type=positive, help="timed passes, of which the median counts (default: 7)")
    add("--timeout", type=positive, help="seconds that a worker may take to start, or for a pass")
    add("--quick", action="store_true", help="a rough check: 64 trees, one pass, peers not tuned")
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in ALL_SECTIONS]:
        parser.error(f"there is no section '{unknown[0]}'; choose from {', '.join(ALL_SECTIONS)}")
    options.limit = options.limit or (64 if options.quick else 1280)
    options.repeat = options.repeat or (1 if options.quick else 7)
    return options


def processor() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} logical cores"


def print_preamble(suite: Suite, data: Path | None) -> None:
    print("# Benchmarks\n")
    print(f"- Processor: {processor()}.")
    print(f"- Trees: {suite.limit:,}, {f'the first of {data.name}' if data else 'generated'}.")
    print(f"- Timed passes: {suite.repeat}, interleaved, after a warm-up. The median is shown.")
    print("- A ratio is the median over pairs of neighbouring passes.")
    for peer in suite.peers:
        if peer.program is None:
            print(f"- {peer.name} is absent: {peer.hint}.")
    print(flush=True)


def run(options: argparse.Namespace, scratch: Path) -> None:
    programs = options.build_dir / "bin"
    if not (worker := programs / "copse-bench-worker").exists():
        raise BenchError(f"{worker} is missing: build with COPSE_BUILD_BENCHMARKS=ON")

    needs = dict.fromkeys(gpu.SECTIONS, gpu.TREES) | {"kfac": training.TREES}
    count = max(options.limit, LEAST_TREES, *(needs.get(name, 0) for name in options.sections))
    treebank = trees.read_sst(options.data, count) if options.data else trees.generate(count)
    suite = Suite(
        programs,
        trees=scratch / "trees.txt",
        brackets=scratch / "brackets.txt",
        data=options.data,
        molecules=options.molecules,
        limit=min(options.limit, len(treebank.trees)),
        repeat=options.repeat,
        peers=find_peers(programs, options.python),
        tunes=not options.quick,
        timeout=options.timeout,
    )
    treebank.write(suite.trees)
    treebank.write_brackets(suite.brackets)

    print_preamble(suite, options.data)
    for name in options.sections or DEFAULT_SECTIONS:
        print(f"## {name.capitalize()}\n", flush=True)
        with suite.carrying_on(f"the section '{name}'"):
            ALL_SECTIONS[name](suite)
    if suite.best_settings:
        print("## The peers' settings\n")
        peer_settings(suite)
    if suite.failures:
        raise BenchError("\n  ".join(["these failed:", *suite.failures]))


def main() -> None:
    options = parse_options()
    # Unwinding stops the workers, and prints the table of the rows so far.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with tempfile.TemporaryDirectory() as scratch:
            run(options, Path(scratch))
    except (BenchError, OSError) as error:
        sys.exit(f"run.py: {error}")


if __name__ == "__main__":
    main()
