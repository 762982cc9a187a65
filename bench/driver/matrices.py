"""The section on models that hold a sample as a matrix."""

from dataclasses import dataclass, replace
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


def molecules_of(suite: Suite) -> list[samples.Sample]:
    if suite.molecules:
        return samples.read_molecules(suite.molecules, suite.limit)
    return samples.molecules(suite.limit)


def job_on(suite: Suite, data: list[samples.Sample], workload: str, batch: int) -> MatrixJob:
    """Writes the samples to a file, and returns the job of inference on them."""
    samples.write(data, path := suite.trees.with_name(f"{workload}.jsonl"))
    return MatrixJob(workload, batch, path, "infer")


def write_jobs(suite: Suite) -> list[MatrixJob]:
    count, molecules = suite.limit, molecules_of(suite)
    table = [
        ("gin", 50, molecules),
        ("gat", 50, molecules),
        ("d-mpnn", 50, molecules),
        ("transformer", 25, samples.sentence_pairs(count)),
        ("tree-convolution", 32, samples.plans(4 * count)),
        ("linear", 1, samples.tall_matrices(max(count // 32, 1))),
    ]
    jobs = [job_on(suite, data, workload, batch) for workload, batch, data in table]
    return [replace(job, mode=mode) for job in jobs for mode in ("infer", "train")]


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


def torch_peer(suite: Suite, job: MatrixJob) -> tuple[dict[str, Command], list[str]]:
    """PyTorch's command, if it is present, and the settings that were chosen."""
    torch = next(peer.program for peer in suite.peers if peer.name == "PyTorch")
    if not torch:
        return {}, []
    command = partial(torch_command, torch[0], job)
    settings = fastest_settings(suite, torch_choices(job), command, LOSS_TOLERANCE[job.mode])
    return {"PyTorch": command(settings)}, settings


def copse_command(suite: Suite, job: MatrixJob) -> Command:
    return [str(suite.programs / "copse-bench-matrices"), *job.arguments()]


def growth(result: Result) -> str:
    last = result.reports[-1]
    return megabytes(last["peak_resident_bytes"] - last["resident_bytes_at_rest"])


def matrices(suite: Suite) -> None:
    def row(job: MatrixJob) -> Row:
        peer, settings = torch_peer(suite, job)
        results = suite.measure(job, {"Copse": copse_command(suite, job)} | peer)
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
