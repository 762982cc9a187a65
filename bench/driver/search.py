"""The section on a small net that is called from a search."""

from dataclasses import dataclass, replace
from pathlib import Path

from .markdown import Row, megabytes, print_table, ratio
from .peers import Choices
from .suite import Suite, fastest_settings
from .workers import Command, Result

TOLERANCE = 1e-4  # Each state is built on earlier ones, which compounds rounding.
TUNING_COUNT = 6400


@dataclass(frozen=True)
class SearchJob:
    workload: str
    count: int
    batch: int
    mode: str = "infer"

    def arguments(self) -> list[str]:
        return [f"--workload={self.workload}", f"--count={self.count}", f"--batch={self.batch}"]

    def __str__(self) -> str:
        return f"{self.workload}, {self.batch} at a time"


def copse(suite: Suite, job: SearchJob, *flags: str) -> Command:
    return [str(suite.programs / "copse-bench-search"), *job.arguments(), *flags]


def tuned(suite: Suite, job: SearchJob, program: Command, flag: str, choices: Choices) -> Command:
    def command(which: SearchJob, settings: list[str]) -> Command:
        return [*program, *which.arguments(), *(flag + setting for setting in settings)]

    short = replace(job, count=min(job.count, TUNING_COUNT))
    return command(job, fastest_settings(suite, choices, lambda s: command(short, s), TOLERANCE))


def torch_peer(suite: Suite, job: SearchJob) -> dict[str, Command]:
    """Empty if PyTorch is absent."""
    torch = next(peer for peer in suite.peers if peer.name == "PyTorch")
    if torch.program is None:
        return {}
    program = [torch.program[0], str(Path(__file__).parents[1] / "torch_search_worker.py")]
    choices = {"weights": ["transposed", "plain", "packed"]}
    return {"PyTorch": tuned(suite, job, program, "--setting=", choices)}


def growth_of(result: Result) -> str:
    last = result.reports[-1]
    return megabytes(last["peak_resident_bytes"] - last["resident_bytes_at_rest"])


def prover(suite: Suite, job: SearchJob) -> list[Row]:
    program = [str(suite.programs / "copse-bench-eigen")]
    eigen = tuned(suite, job, program, "--", {"weights": ["rows", "columns"]})
    commands = {"Copse": copse(suite, job), "Eigen": eigen} | torch_peer(suite, job)
    results = suite.measure(job, commands, TOLERANCE)
    return [
        {
            "at a time": job.batch,
            "program": name,
            "us per node": f"{1e6 / result.speed:.2f}",
            "p99 us per call": f"{1e6 * result.median['seconds']['p99']:.1f}",
            "MB": growth_of(result),
            "Copse's ratio": ratio(results["Copse"].gain_over(result)),
        }
        for name, result in results.items()
    ]


def against(suite: Suite, job: SearchJob, peer: dict[str, Command]) -> Row:
    results = suite.measure(job, {"Copse": copse(suite, job)} | peer, TOLERANCE)
    ours, name = results["Copse"], next(iter(peer), None)
    return {
        "workload": job.workload,
        "batch": job.batch,
        "Copse": f"{1e6 / ours.speed:.1f}",
        "peer": f"{name}: {1e6 / results[name].speed:.1f}" if name else "absent",
        "ratio": ratio(ours.gain_over(results[name])) if name else "-",
    }


def games(suite: Suite, job: SearchJob) -> list[Row]:
    styles = {
        "for_each_sample": ["--style=hold"],
        "for_each_sample, release": [],
        "request queue, release": ["--style=queue"],
    }
    commands = {name: copse(suite, job, *flags) for name, flags in styles.items()}
    return [
        {
            "under": name,
            "us per simulation": f"{1e6 / result.speed:.2f}",
            "resident MB": megabytes(result.reports[-1]["peak_resident_bytes"]),
        }
        for name, result in suite.measure(job, commands, TOLERANCE).items()
    ]


def search(suite: Suite) -> None:
    nodes = 1_000_000 if suite.tunes else TUNING_COUNT
    print_table(
        f"A prover's {nodes:,} nodes on one thread. Memory is how far the process's peak rose.",
        (row for batch in (1, 8, 64) for row in prover(suite, SearchJob("prover", nodes, batch))),
    )
    plans, beams = SearchJob("candidates", 20_000, 50), SearchJob("beams", 128, 32)
    print_table(
        "Microseconds per plan or sequence, on one thread. The memo is the same code with a map of "
        "the subtrees that it has recorded.",
        [
            against(suite, plans, {"memo": copse(suite, plans, "--style=memo")}),
            against(suite, beams, torch_peer(suite, beams)),
        ],
    )
    print_table(
        "32 tree searches of 3,200 simulations each, and the peak of the whole process.",
        games(suite, SearchJob("games", 3200, 32)),
    )
