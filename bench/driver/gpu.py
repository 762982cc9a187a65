"""The sections that need an NVIDIA GPU."""

import subprocess
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial

from . import samples
from .errors import BenchError
from .markdown import Row, print_table, ratio, whole
from .matrices import MatrixJob, copse_command, job_on, molecules_of, torch_command
from .peers import Peer
from .suite import Suite
from .workers import Job, Result

TARGET, MATRIX_TARGET = 3.0, 1.5
THREADS = 4
BATCHES = (8, 64, 256)
JOBS = [
    Job(embed=size, hidden=size, mode=mode, batch=batch)
    for mode in ("infer", "train")
    for size in (256, 512)
    for batch in BATCHES
]
# Starting PyTorch on a GPU is slow, so its settings race beside Copse and the fastest counts.
SETTINGS = {
    "infer": ("weights=transposed", "weights=plain"),
    "train": ("update=rows", "update=sparse", "update=dense"),
}


def trees_per_pass(batch: int) -> int:
    return max(320, 16 * batch)


TREES = trees_per_pass(max(BATCHES))


def gpu_name() -> str:
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader", "--id=0"]
    try:
        return subprocess.run(query, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return "a GPU that nvidia-smi could not name"


def host_time(result: Result) -> str:
    report = result.median
    stages = ("record", "plan", "execute", "wall")
    return " / ".join(whole(1e6 * report["seconds"][s] / report["batches"]) for s in stages)


def compare(results: Mapping[str, Result], settings: Iterable[str], ways: Mapping[str, str]) -> Row:
    """Copse against the fastest of PyTorch's settings, with a ratio for each other way to run it.

    `ways` maps a column's heading to its name in `results`. A way that was not run gets a dash.
    """
    best = max((results[setting] for setting in settings), key=lambda result: result.speed)

    def lead(name: str) -> str:
        return ratio(results[name].gain_over(best)) if name in results else "-"

    return {
        "Copse": whole(results["Copse"].speed),
        "PyTorch": whole(best.speed),
        "ratio": lead("Copse"),
        **{heading: lead(name) for heading, name in ways.items()},
        "launches": whole(results["Copse"].per_batch("launches")),
        "record / plan / queue / all, µs": host_time(results["Copse"]),
    }


def find_torch(suite: Suite) -> Peer:
    torch = next(peer for peer in suite.peers if peer.name == "PyTorch")
    if torch.program is None:
        raise BenchError(f"the GPU's sections need PyTorch: {torch.hint}")
    return torch


def gpu_trees(suite: Suite, modes: Collection[str]) -> None:
    torch = find_torch(suite)

    def row(job: Job) -> Row:
        limit = trees_per_pass(job.batch)
        ours = {
            name: suite.copse(replace(job, workload=workload), "--cuda", limit=limit)
            for name, workload in (("Copse", "binary"), ("traced", "binary-traced"))
        }
        ours["parallel"] = suite.copse(
            replace(job, threads=THREADS), "--cuda", "--parallel", limit=limit
        )
        if job.mode == "infer":
            ours["threads"] = suite.copse(replace(job, threads=THREADS), "--cuda", limit=limit)
        theirs = {
            setting: [*suite.peer(torch, job, [setting], limit), "--cuda"]
            for setting in SETTINGS[job.mode]
        }
        results = suite.measure(job, ours | theirs)
        ways = {"traced": "traced", "parallel": "parallel", f"{THREADS} threads": "threads"}
        case: Row = {"mode": job.mode, "hidden": job.hidden, "batch": job.batch}
        return {**case, **compare(results, theirs, ways)}

    print_table(
        f"Trees per second with the binary tree-LSTM on {gpu_name()}, in float32 without TF32. "
        f"The target is {ratio(TARGET)}. The next ratios are with traced cells, with each batch "
        "recorded in groups, and with threads that each record whole batches. "
        "Launches and times are per batch, op by op.",
        suite.rows(row, (job for job in JOBS if job.mode in modes)),
    )


def gpu_matrices(suite: Suite) -> None:
    python, *_ = find_torch(suite).program or []

    def row(job: MatrixJob) -> Row:
        ours = [*copse_command(suite, job), "--cuda"]
        theirs = {
            setting: [*torch_command(python, job, [setting]), "--cuda"]
            for setting in ("sums=index_add", "sums=csr")
        }
        commands = {"Copse": ours, "parallel": [*ours, "--parallel", f"--threads={THREADS}"]}
        results = suite.measure(job, commands | theirs)
        case: Row = {"workload": job.workload, "mode": job.mode, "batch": job.batch}
        return {**case, **compare(results, theirs, {"parallel": "parallel"})}

    models = [
        job_on(suite, molecules_of(suite), "gin", 50),
        job_on(suite, samples.sentence_pairs(suite.limit), "transformer", 25),
    ]
    print_table(
        f"Samples per second on {gpu_name()}. The target is {ratio(MATRIX_TARGET)}. PyTorch's "
        "batches are collated and copied to the GPU outside its time.",
        suite.rows(
            row,
            (
                replace(job, mode=mode, batch=batch)
                for job in models
                for mode in ("infer", "train")
                for batch in (job.batch, max(BATCHES))
            ),
        ),
    )


def gpu(suite: Suite) -> None:
    gpu_trees(suite, ("infer", "train"))
    gpu_matrices(suite)


# The parts are for machines that limit how long one command may run.
SECTIONS: dict[str, Callable[[Suite], None]] = {
    "gpu": gpu,
    "gpu-infer": partial(gpu_trees, modes=["infer"]),
    "gpu-train": partial(gpu_trees, modes=["train"]),
    "gpu-matrices": gpu_matrices,
}
