"""Runs worker processes side by side, and checks that they compute the same thing."""

import json
import math
import select
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Any

from .errors import BenchError

Command = Sequence[str]
Report = dict[str, Any]  # A worker's answer for one pass.

# Training compounds rounding: Adagrad's first step is as long for a tiny gradient as for any.
LOSS_TOLERANCE = {"infer": 1e-5, "train": 2e-4}
BFLOAT16_TOLERANCE = 5e-3
# The last worker's threads spin for a while before they sleep.
SETTLING_SECONDS = 0.03


@dataclass(frozen=True)
class Job:
    """The options that all workers take."""

    workload: str = "binary"
    embed: int = 300
    hidden: int = 150
    mode: str = "infer"
    batch: int = 64
    threads: int = 1
    bfloat16: bool = False  # DyNet's worker lacks this one.

    def arguments(self) -> list[str]:
        options = asdict(self)
        flags = ["--bfloat16"] if options.pop("bfloat16") else []
        return [f"--{name}={value}" for name, value in options.items()] + flags

    @property
    def tolerance(self) -> float:
        return BFLOAT16_TOLERANCE if self.bfloat16 else LOSS_TOLERANCE[self.mode]

    @property
    def sizes(self) -> str:
        return f"{self.embed}/{self.hidden}"

    def __str__(self) -> str:
        mode = self.mode + (" in bfloat16" if self.bfloat16 else "")
        return f"{self.workload} {self.sizes} {mode}, batch {self.batch}, threads {self.threads}"


def speed_of(report: Report) -> float:
    return float(report["samples"] / report["seconds"]["wall"])


@dataclass(frozen=True)
class Result:
    """One worker's timed passes."""

    reports: list[Report]

    @property
    def median(self) -> Report:
        """The pass of median length, whole, so that its figures are consistent."""
        by_time = sorted(self.reports, key=lambda report: report["seconds"]["wall"])
        return by_time[len(by_time) // 2]

    @property
    def speed(self) -> float:
        """Samples per second."""
        return speed_of(self.median)

    def gain_over(self, other: "Result") -> float:
        """The median ratio of speeds in neighbouring passes, from which drift cancels."""
        pairs = zip(self.reports, other.reports, strict=True)
        return statistics.median(speed_of(ours) / speed_of(theirs) for ours, theirs in pairs)

    def per_batch(self, count: str) -> float:
        return float(self.median[count] / self.median["batches"])


@contextmanager
def passes(command: Command, timeout: float | None) -> Iterator[Iterator[Report]]:
    """Starts a worker. Its first report is of the warm-up, and each further one runs a pass.

    A worker that takes over `timeout` seconds for a report has failed.
    """
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, bufsize=0, stdin=pipe, stdout=pipe, stderr=log) as process,
    ):

        def failure(what: str) -> BenchError:
            log.seek(0)
            return BenchError(f"{shlex.join(command)}\n{what}:\n{log.read()}")

        def reports() -> Iterator[Report]:
            assert process.stdin is not None and process.stdout is not None
            while select.select([process.stdout], [], [], timeout)[0]:
                if not (line := process.stdout.readline()):
                    raise failure(f"ended with status {process.wait()}")
                try:
                    report = json.loads(line)
                except ValueError:
                    raise failure(f"printed {line!r}, which is not JSON") from None
                yield report
                with suppress(BrokenPipeError):
                    process.stdin.write(b"\n")
            raise failure(f"gave no report within {timeout} s")

        try:
            yield reports()
        finally:
            process.kill()


def check_losses(losses: Mapping[str, float | None], tolerance: float) -> None:
    """A loss that is not finite arrives as None or NaN, and agrees with nothing."""
    values = [math.nan if loss is None else loss for loss in losses.values()]
    if not all(math.isclose(value, values[0], rel_tol=tolerance) for value in values):
        listing = ", ".join(f"{name}: {loss}" for name, loss in losses.items())
        raise BenchError(f"the losses of the first pass disagree ({listing})")


def joint_report(reports: list[Report]) -> Report:
    """One report whose speed is that of several processes together."""
    first = reports[0]
    wall = first["samples"] / sum(map(speed_of, reports))
    return first if len(reports) == 1 else first | {"seconds": {"wall": wall}}


def race(
    commands: Mapping[str, Command],
    tolerance: float,
    repeat: int,
    timeout: float | None,
    copies: Mapping[str, int] | None = None,
) -> dict[str, Result]:
    """Times the workers in turn, pass by pass, so that a drift in the machine's speed hits all.

    A worker that has `copies` runs as so many processes at once.
    """
    with ExitStack() as stack:
        # It ends last, since its threads wait for the workers.
        pool = stack.enter_context(ThreadPoolExecutor(max((copies or {}).values(), default=1)))
        workers = {
            name: [
                stack.enter_context(passes(command, timeout))
                for _ in range((copies or {}).get(name, 1))
            ]
            for name, command in commands.items()
        }

        def run_pass(name: str) -> Report:
            return joint_report(list(pool.map(lambda worker: next(worker), workers[name])))

        check_losses({name: run_pass(name)["loss"] for name in workers}, tolerance)
        results = {name: Result([]) for name in workers}
        for _ in range(repeat):
            for name in workers:
                time.sleep(SETTLING_SECONDS)
                results[name].reports.append(run_pass(name))
        return results
