"""The other frameworks: how to start them, and which of their settings to try."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .workers import Command, Job

Choices = dict[str, list[str]]  # Values per setting, the likeliest winner first.


@dataclass(frozen=True)
class Peer:
    name: str
    program: Command | None  # None if it is absent.
    choices: Callable[[Job], Choices]
    hint: str  # How to get it.
    has_bfloat16: bool = False


def dynet_choices(job: Job) -> Choices:
    choices = {
        "autobatch": ["agenda", "depth"],
        "gates": ["split", "stacked"],
        "inputs": ["joined", "chained", "summed"],
        "classifier": ["once", "per-node"],
    }
    if job.workload == "child-sum":
        del choices["inputs"]  # Each of its products has one.
    if job.workload in ("lstm", "tagger"):
        choices["gates"].append("builtin")
    if job.workload == "mv-rnn":
        del choices["gates"]  # It has one.
        choices["autobatch"].append("none")  # Its products cannot batch in DyNet.
    return choices


def torch_choices(job: Job) -> Choices:
    if job.mode == "infer":
        choices = {"weights": ["transposed", "plain", "packed"]}
    else:
        choices = {"weights": ["transposed", "plain"], "update": ["rows", "sparse", "dense"]}
    if job.workload == "lstm":
        choices["sequences"] = ["loop", "packed", "padded"]
    if job.workload not in ("lstm", "tagger"):
        choices["cells"] = ["eager", "compiled"]
    return choices


def has_torch(python: str) -> bool:
    probe = "import importlib.util, sys; sys.exit(importlib.util.find_spec('torch') is None)"
    try:
        return subprocess.run([python, "-c", probe], check=False).returncode == 0
    except OSError:
        return False


def find_peers(programs: Path, python: str) -> list[Peer]:
    dynet = programs / "copse-bench-dynet"
    torch_worker = Path(__file__).parents[1] / "torch_worker.py"
    return [
        Peer(
            "DyNet",
            [str(dynet)] if dynet.exists() else None,
            dynet_choices,
            "configure with -DCOPSE_DYNET_DIR=<a built copy>",
        ),
        Peer(
            "PyTorch",
            [python, str(torch_worker)] if has_torch(python) else None,
            torch_choices,
            "pass --python <an interpreter with torch>",
            has_bfloat16=True,
        ),
    ]
