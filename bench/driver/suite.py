"""Measures a job on Copse and on each peer at its best settings."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from .errors import BenchError
from .markdown import Row
from .peers import Choices, Peer
from .workers import LOSS_TOLERANCE, Command, Job, Result, race

TUNING_TREES = 256
TUNING_PASSES = 3


class AnyJob(Protocol):
    @property
    def mode(self) -> str: ...


SomeJob = TypeVar("SomeJob")


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@dataclass
class Suite:
    programs: Path
    trees: Path
    brackets: Path  # The same trees, as the samples read them.
    data: Path | None  # The whole treebank that they came from.
    molecules: Path | None
    limit: int
    repeat: int
    peers: list[Peer]
    tunes: bool  # Whether to search the peers' settings, or take the likeliest.
    timeout: float | None  # The seconds that a worker may take to start, or for a pass.
    best_settings: dict[tuple[str, Job], list[str]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)  # The rows and sections that failed.

    @contextmanager
    def carrying_on(self, name: str) -> Iterator[None]:
        """Reports and records a failure in the block, so that it does not end the run."""
        try:
            yield
        except (BenchError, OSError, subprocess.CalledProcessError) as error:
            progress(f"{name} failed: {error}")
            self.failures.append(name)

    def rows(self, row: Callable[[SomeJob], Row], jobs: Iterable[SomeJob]) -> Iterator[Row]:
        """The row of each job, leaving out those that fail."""
        for job in jobs:
            cells = None
            with self.carrying_on(str(job)):
                cells = row(job)
            if cells is not None:
                yield cells

    def copse(self, job: Job, *flags: str, limit: int | None = None) -> Command:
        program = str(self.programs / "copse-bench-worker")
        return [program, *self._arguments(job, limit or self.limit), *flags]

    def measure(
        self, job: AnyJob, commands: Mapping[str, Command], tolerance: float | None = None
    ) -> dict[str, Result]:
        progress(f"{job}: {', '.join(commands)}")
        return race(commands, tolerance or LOSS_TOLERANCE[job.mode], self.repeat, self.timeout)

    def run_sample(self, name: str, *arguments: str) -> str:
        """What a sample program reports."""
        progress(" ".join([name, *arguments]))
        command = [str(self.programs / name), *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def peer_commands(self, job: Job) -> dict[str, Command]:
        """Those of the peers that are present, by name."""
        commands: dict[str, Command] = {}
        for peer in self.peers:
            if peer.program is not None and (peer.has_bfloat16 or not job.bfloat16):
                if (peer.name, job) not in self.best_settings:
                    self.best_settings[peer.name, job] = self._tune(peer, job)
                settings = self.best_settings[peer.name, job]
                commands[peer.name] = self.peer(peer, job, settings, self.limit)
        return commands

    def _arguments(self, job: Job, limit: int) -> list[str]:
        return [f"--trees={self.trees}", f"--limit={limit}", *job.arguments()]

    def peer(self, peer: Peer, job: Job, settings: Sequence[str], limit: int) -> Command:
        assert peer.program is not None
        options = (f"--setting={setting}" for setting in settings)
        return [*peer.program, *self._arguments(job, limit), *options]

    def _tune(self, peer: Peer, job: Job) -> list[str]:
        progress(f"{job}: choosing {peer.name}'s settings")
        command = partial(self.peer, peer, job, limit=min(self.limit, TUNING_TREES))
        return fastest_settings(self, peer.choices(job), command, job.tolerance)


def fastest_settings(
    suite: Suite, values: Choices, command: Callable[[list[str]], Command], tolerance: float
) -> list[str]:
    """Races the values of one setting at a time, keeping the winners so far."""
    choices = [[f"{name}={value}" for value in values[name]] for name in values]
    best = [candidates[0] for candidates in choices]
    for i, candidates in enumerate(choices if suite.tunes else []):
        commands = {each: command([*best[:i], each, *best[i + 1 :]]) for each in candidates}
        results = race(commands, tolerance, TUNING_PASSES, suite.timeout)
        first = results[candidates[0]]
        _, best[i] = max((result.gain_over(first), name) for name, result in results.items())
    return best
