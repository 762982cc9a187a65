"""The section on Copse from Python, and on cells that were loaded from a file."""

import sys
from dataclasses import replace
from pathlib import Path

from .markdown import Row, print_table, ratio, whole
from .sections import in_both_modes, setup
from .suite import Suite
from .workers import Command, Job

STYLES = ("ops", "cells", "fold")


def python_command(suite: Suite, job: Job, style: str) -> Command:
    worker = Path(__file__).parents[1] / "python_worker.py"
    path = f"PYTHONPATH={suite.programs.parent / 'python'}"
    _, *arguments = suite.copse(job)
    return ["env", path, sys.executable, str(worker), *arguments, f"--style={style}"]


def python(suite: Suite) -> None:
    def row(job: Job) -> Row:
        commands = {
            "C++": suite.copse(job),
            "loaded": suite.copse(replace(job, workload="binary-loaded")),
            **{style: python_command(suite, job, style) for style in STYLES},
        }
        results = suite.measure(job, commands | suite.peer_commands(job))
        plain, torch = results["C++"], results.get("PyTorch")
        return {
            **setup(job),
            "C++": whole(plain.speed),
            **{name: f"{results[name].gain_over(plain):.0%}" for name in ("loaded", *STYLES)},
            "cells over PyTorch": ratio(results["cells"].gain_over(torch)) if torch else "absent",
        }

    print_table(
        "The binary tree-LSTM on one thread: trees per second in plain C++, and the share of that "
        "which each other form reaches.",
        suite.rows(row, [*in_both_modes([Job()]), Job(batch=1)]),
    )
