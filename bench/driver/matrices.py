"""The section on models that hold a sample as a matrix."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import samples
from .markdown import Row, megabytes, print_table, ratio, whole
from .peers import Choices
from .suite import Suite, fastest_settings
from .workers import LOSS_TOLERANCE, Command, Result


@dataclass(frozen=True)
class MatrixJob:
    workload: str
    batch: int
    samples: Path
    mode: str

    def arguments(self) -> list[str]:
        return [f"--{name}={value}" for name, value in vars(self).items()]

    def __str__(self) -> str:
        return f"{self.workload} {self.mode}"


def write_jobs(suite: Suite) -> list[MatrixJob]:
    count = suite.limit
    molecules = (
        samples.read_molecules(suite.molecules, count)
        if suite.molecules
        else samples.molecules(count)
    )
    table = [
        ("gin", 50, molecules),
        ("gat", 50, molecules),
        ("d-mpnn", 50, molecules),
        ("transformer", 25, samples.sentence_pairs(count)),
        ("tree-convolution", 32, samples.plans(4 * count)),
        ("linear", 1, samples.tall_matrices(max(count // 32, 1))),
    ]
    jobs = []
    for workload, batch, data in table:
        samples.write(data, path := suite.trees.with_name(f"{workload}.jsonl"))
        jobs += [MatrixJob(workload, batch, path, mode) for mode in ("infer", "train")]
    return jobs


def torch_choices(job: MatrixJob) -> Choices:
    choices = {"weights": ["transposed", "plain", *(["packed"] if job.mode == "infer" else [])]}
    if job.workload != "linear":
        choices["sums"] = ["csr", "index_add"]
    if job.workload == "transformer" and job.mode == "train":
        choices["update"] = ["rows", "sparse", "dense"]
    return choices


def torch_command(python: str, job: MatrixJob, settings: list[str]) -> Command:
    worker = Path(__file__).parents[1] / "torch_matrix_worker.py"
    return [python, str(worker), *job.arguments(), *(f"--setting={each}" for each in settings)]


def growth(result: Result) -> str:
    last = result.reports[-1]
    return megabytes(last["peak_resident_bytes"] - last["resident_bytes_at_rest"])


def matrices(suite: Suite) -> None:
    torch = next(peer.program for peer in suite.peers if peer.name == "PyTorch")

    def row(job: MatrixJob) -> Row:
        commands: dict[str, Command] = {
            "Copse": [str(suite.programs / "copse-bench-matrices"), *job.arguments()]
        }
        settings: list[str] = []
        if torch:
            command = partial(torch_command, torch[0], job)
            settings = fastest_settings(
                suite, torch_choices(job), command, LOSS_TOLERANCE[job.mode]
            )
            commands["PyTorch"] = command(settings)
        results = suite.measure(job, commands)
        ours, theirs = results["Copse"], results.get("PyTorch")
        return {
            "workload": job.workload,
            "mode": job.mode,
            "batch": job.batch,
            "Copse": whole(ours.speed),
            "PyTorch": whole(theirs.speed) if theirs else "absent",
            "ratio": ratio(ours.gain_over(theirs)) if theirs else "-",
            "Copse's MB": growth(ours),
            "PyTorch's MB": growth(theirs) if theirs else "-",
            "steps per batch": whole(ours.per_batch("kernels")),
            "PyTorch's settings": " ".join(settings) or "-",
        }

    print_table(
        "Samples per second on one thread. PyTorch's batches are collated outside its time. Memory "
        "is how far the process's peak rose above what it held once the data was loaded.",
        suite.rows(row, write_jobs(suite)),
    )
