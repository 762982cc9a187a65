"""The section on the smallest jobs: one query plan at a time, and a vector for each atom."""

from dataclasses import replace

from . import samples
from .markdown import Row, print_table, ratio
from .matrices import MatrixJob, copse_command, job_on, molecules_of, torch_peer
from .suite import Suite, fastest_settings
from .workers import LOSS_TOLERANCE, Command, Result


def eigen_peer(suite: Suite, job: MatrixJob) -> tuple[dict[str, Command], list[str]]:
    def command(settings: list[str]) -> Command:
        program = str(suite.programs / "copse-bench-eigen")
        options = (f"--{setting}" for setting in settings)
        return [program, f"--workload={job.workload}", f"--samples={job.samples}", *options]

    choices = {"weights": ["rows", "columns"]}
    if job.workload == "tree-convolution":
        choices["products"] = ["matrix", "vectors"]
    settings = fastest_settings(suite, choices, command, LOSS_TOLERANCE[job.mode])
    return {"Eigen": command(settings)}, settings


def microseconds(result: Result) -> str:
    return f"{1e6 / result.speed:.1f}"


def requests(suite: Suite) -> None:
    def row(job: MatrixJob) -> Row:
        by_atom = job.workload == "gin-by-atom"
        peer, settings = (
            torch_peer(suite, replace(job, workload="gin")) if by_atom else eigen_peer(suite, job)
        )
        results = suite.measure(job, {"Copse": copse_command(suite, job)} | peer)
        ours, name = results["Copse"], next(iter(peer), None)
        return {
            "workload": job.workload,
            "batch": job.batch,
            "Copse": microseconds(ours),
            "peer": f"{name}: {microseconds(results[name])}" if name else "absent",
            "ratio": ratio(ours.gain_over(results[name])) if name else "-",
            "the peer's settings": " ".join(settings) or "-",
        }

    plans = samples.plans(4 * suite.limit)
    jobs = [
        job_on(suite, molecules_of(suite), "gin-by-atom", 50),
        job_on(suite, plans, "tree-convolution", 1),
        job_on(suite, plans, "qppnet", 1),
    ]
    print_table(
        "Microseconds per sample in inference, on one thread. PyTorch is batched by hand, and "
        "Eigen is compiled for this processor and allocates nothing.",
        suite.rows(row, jobs),
    )
