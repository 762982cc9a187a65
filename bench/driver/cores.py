"""The sections on how speed grows with the number of cores."""

import json
import os
import subprocess
from dataclasses import replace

from . import samples
from .errors import BenchError
from .markdown import Row, print_table, ratio, whole
from .matrices import MatrixJob, copse_command, job_on, molecules_of
from .sections import in_both_modes, square
from .suite import Suite, progress
from .workers import LOSS_TOLERANCE, Command, Job, race

CORES = max(len(os.sched_getaffinity(0)), 2)
SIMULATED_CORES = (2, 4, 8, 16, 32, 64)
LARGE_BATCH = 256
STYLES = {"plain": [], "parallel": ["--parallel"]}


def real_counts() -> list[int]:
    """The powers of two from 2 up to the cores, and their number itself."""
    return sorted({2**i for i in range(1, CORES.bit_length())} | {CORES})


def command_for(suite: Suite, job: Job | MatrixJob, threads: int) -> list[str]:
    if isinstance(job, Job):
        return [*suite.copse(replace(job, threads=threads), limit=max(suite.limit, 2 * job.batch))]
    return [*copse_command(suite, job), f"--threads={threads}"]


def cores(suite: Suite) -> None:
    def row(job: Job | MatrixJob, threads: int) -> Row:
        progress(f"{job}: {threads} cores")
        commands: dict[str, Command] = dict.fromkeys(
            ("one", "processes"), command_for(suite, job, 1)
        )
        for style, flags in STYLES.items():
            commands[style] = command_for(suite, job, threads) + flags
        # Two cores swing apart more than one does, so it takes more passes than other sections.
        repeat = suite.repeat * (5 if threads == 2 else 1)
        tolerance = LOSS_TOLERANCE["train"]  # Groups add up their losses in another order.
        results = race(commands, tolerance, repeat, suite.timeout, {"processes": threads})
        one, processes = results["one"], results["processes"]
        return {
            "workload": job.workload + (f" {job.sizes}" if isinstance(job, Job) else ""),
            "mode": job.mode,
            "batch": job.batch,
            "cores": threads,
            "one thread": whole(one.speed),
            "processes": ratio(processes.gain_over(one)),
            **{
                style: f"{ratio(results[style].gain_over(one))} "
                f"({results[style].gain_over(processes):.0%})"
                for style in STYLES
            },
        }

    matrix_jobs = [
        job_on(suite, molecules_of(suite), "gin", 50),
        job_on(suite, samples.sentence_pairs(suite.limit // 2), "transformer", 25),
    ]
    small: list[Job | MatrixJob] = [
        *in_both_modes([Job(), square(64)]),
        *(replace(job, mode=mode) for job in matrix_jobs for mode in ("infer", "train")),
    ]
    cases = [(job, 2) for job in small] + [
        (Job(mode=mode, batch=LARGE_BATCH), threads)
        for mode in ("infer", "train")
        for threads in real_counts()
    ]
    print_table(
        "Samples per second on one thread, and the gain over that of several cores: with a process "
        "on each, with plain code on a thread each, and with `parallel_infer` or "
        "`parallel_backward`. In brackets is the share of the processes' joint speed.",
        suite.rows(lambda case: row(*case), cases),
    )


def hand_over_seconds(suite: Suite) -> dict[str, float]:
    program = str(suite.programs / "copse-bench-kernels")
    command = [program, "--benchmark_filter=^(hand_over|recruit|wake)", "--benchmark_format=json"]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return {
        each["name"].split("/")[0].replace("_", "-"): each["real_time"] * 1e-9
        for each in json.loads(output)["benchmarks"]
        if each.get("aggregate_name") == "median"
    }


def simulation(suite: Suite) -> None:
    measured = real_counts()
    if not (costs := hand_over_seconds(suite)):
        raise BenchError("a hand-over can be timed only on two cores")

    def row(job: Job, style: str) -> Row:
        def simulated(threads: int) -> Command:
            _, *arguments = command_for(suite, job, threads)
            options = (f"--{name}={seconds}" for name, seconds in costs.items())
            program = str(suite.programs / "copse-bench-simulation")
            return [program, *arguments, *options, *STYLES[style]]

        commands = {
            "one": command_for(suite, job, 1),
            **{f"{n}, real": command_for(suite, job, n) + STYLES[style] for n in measured},
            **{str(n): simulated(n) for n in SIMULATED_CORES},
        }
        one, *others = suite.measure(job, commands, LOSS_TOLERANCE["train"]).items()
        gains = {name: ratio(result.gain_over(one[1])) for name, result in others}
        return {"embed/hidden": job.sizes, "mode": job.mode, "code": style, **gains}

    cases = [
        (replace(job, mode=mode, batch=LARGE_BATCH), style)
        for job in (Job(), square(64))
        for mode in ("infer", "train")
        for style in STYLES
    ]
    print_table(
        f"The binary tree-LSTM's gain over plain code on one thread at batch {LARGE_BATCH}, on "
        f"real cores and on simulated ones. A hand-over takes {costs['hand-over'] * 1e6:.2f} us, "
        f"recruiting a core that is awake {costs['recruit'] * 1e6:.1f} us, "
        f"and waking a core {costs['wake'] * 1e6:.0f} us.",
        suite.rows(lambda case: row(*case), cases),
    )
