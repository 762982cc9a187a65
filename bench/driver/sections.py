"""The sections of the report. Each measures what it needs and prints its tables."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from statistics import median

from .markdown import Row, megabytes, print_table, ratio, whole
from .suite import Suite
from .workers import Job, Result

# The least ratio to the faster peer that Copse should reach.
TARGETS = {
    Job(): 2.4,
    Job(threads=2): 3.0,
    Job(batch=1): 3.2,
    Job(mode="train", batch=25): 2.6,
    Job(mode="train", batch=25, threads=2): 4.2,
    Job(embed=256, hidden=256): 1.9,
    Job(embed=64, hidden=64): 3.2,
    Job(embed=64, hidden=64, mode="train", batch=25): 4.0,
}
INFERENCE = [
    Job("binary"),
    Job("child-sum"),
    Job("lstm"),
    Job("mv-rnn", embed=32, hidden=32),
    Job("two-cells"),
    Job("gru"),
]
POLICIES = ("auto", "depth", "agenda", "none")


def training(job: Job) -> Job:
    return replace(job, mode="train", batch=25)


def in_both_modes(jobs: list[Job]) -> list[Job]:
    return [variant for job in jobs for variant in (job, training(job))]


def square(size: int, batch: int = 64) -> Job:
    return Job(embed=size, hidden=size, batch=batch)


def setup(job: Job) -> dict[str, object]:
    return {"embed/hidden": job.sizes, "mode": job.mode, "batch": job.batch}


def named_setup(job: Job) -> dict[str, object]:
    return {"workload": job.workload, **setup(job)}


def against_peers(suite: Suite, job: Job) -> dict[str, Result]:
    copse = {"Copse": suite.copse(job), "no dedup": suite.copse(job, "--no-dedup")}
    return suite.measure(job, copse | suite.peer_commands(job))


def comparison(suite: Suite, results: Mapping[str, Result]) -> Row:
    names = [peer.name for peer in suite.peers]
    peers = [results[name] for name in names if name in results]

    def lead(name: str) -> str:
        return ratio(min(map(results[name].gain_over, peers))) if peers else "-"

    speeds = {
        name: whole(results[name].speed) if name in results else "absent"
        for name in ["Copse", "no dedup", *names]
    }
    return speeds | {"ratio": lead("Copse"), "ratio, no dedup": lead("no dedup")}


def targets(suite: Suite) -> None:
    def row(job: Job) -> Row:
        results = against_peers(suite, job)
        reports = results["Copse"].reports
        share = median(r["flops"] / r["seconds"]["wall"] / r["peak_flops"] for r in reports)
        return {
            **setup(job),
            "threads": job.threads,
            **comparison(suite, results),
            "target": ratio(TARGETS[job]),
            "share of peak": f"{share / job.threads:.0%}",
            "peak GFLOP/s": whole(median(r["peak_flops"] for r in reports) / 1e9),
        }

    print_table(
        "Trees per second with the binary tree-LSTM, and Copse's ratio to the faster peer. DyNet "
        "always uses one thread. The share of peak counts the products that Copse really ran, "
        "against one core's multiply-add peak just before and after each pass.",
        suite.rows(row, TARGETS),
    )


def workloads(suite: Suite) -> None:
    def row(job: Job) -> Row:
        return {**named_setup(job), **comparison(suite, against_peers(suite, job))}

    print_table(
        "Trees per second on one thread, and Copse's ratio to the faster peer.",
        suite.rows(row, in_both_modes(INFERENCE)),
    )


def policies(suite: Suite) -> None:
    def race_policies(job: Job, *names: str) -> dict[str, Result]:
        return suite.measure(job, {name: suite.copse(job, f"--policy={name}") for name in names})

    def launches(job: Job) -> list[Row]:
        results = race_policies(job, *POLICIES)
        return [
            {
                "workload": job.workload,
                "policy": policy,
                "products": f"{result.per_batch('matmul_kernels'):,.1f}",
                "lower bound": f"{result.per_batch('matmul_lower_bound'):,.1f}",
                "all kernels": f"{result.per_batch('kernels'):,.1f}",
                "trees/s": whole(result.speed),
                "auto's gain": ratio(results["auto"].gain_over(result)),
            }
            for policy, result in results.items()
        ]

    def against_none(job: Job) -> Row:
        auto, none = race_policies(job, "auto", "none").values()
        speeds = {"auto": whole(auto.speed), "none": whole(none.speed)}
        return {**setup(job), **speeds, "gain": ratio(auto.gain_over(none))}

    print_table(
        "Launches per batch of 64 in inference, and trees per second.",
        (row for job in INFERENCE for row in launches(job)),
    )
    small = [square(8), square(32), square(8, batch=1), square(32, batch=1), Job(batch=1)]
    print_table(
        "Trees per second with the binary tree-LSTM, where batching has least to gain.",
        suite.rows(against_none, small),
    )


def passes(suite: Suite) -> None:
    stages = {
        "no pass": ["--policy=none"],
        "+ batching": ["--no-fusion", "--no-dedup"],
        "+ fusion": ["--no-dedup"],
        "+ dedup": [],
    }

    def row(job: Job) -> Row:
        commands = {stage: suite.copse(job, *flags) for stage, flags in stages.items()}
        cells = named_setup(job)
        before = None
        for stage, result in suite.measure(job, commands).items():
            gain = f" ({ratio(result.gain_over(before))})" if before else ""
            cells[stage] = whole(result.speed) + gain
            before = result
        return cells

    print_table(
        "Trees per second as each pass is added, and its gain over the column before.",
        suite.rows(row, in_both_modes([*INFERENCE, square(64)])),
    )


def scaling(suite: Suite) -> None:
    def growth(job: Job) -> list[Row]:
        batches = (64, 640)
        # Whole batches of either size, so that both see the same trees.
        limit = max(suite.limit - suite.limit % batches[-1], batches[-1])
        commands = {
            str(batch): suite.copse(replace(job, batch=batch), limit=limit) for batch in batches
        }
        # A float32 sum of ten times as many losses rounds differently.
        results = suite.measure(job, commands, tolerance=1e-4)
        return [cost_per_tree(replace(job, batch=int(batch)), r) for batch, r in results.items()]

    def cost_per_tree(job: Job, result: Result) -> Row:
        report = result.median
        overhead = report["seconds"]["record"] + report["seconds"]["plan"]
        return {
            **setup(job),
            "us per tree": f"{1e6 / result.speed:.1f}",
            "kB per tree": f"{report['peak_bytes'] / min(job.batch, report['samples']) / 1e3:.1f}",
            "record + plan, ns per op": f"{overhead / report['recorded_ops'] * 1e9:.1f}",
            "ops per batch": whole(result.per_batch("recorded_ops")),
            "allocations per batch": f"{result.per_batch('allocations'):,.1f}",
        }

    def phases(job: Job) -> Row:
        report = suite.measure(job, {"Copse": suite.copse(job)})["Copse"].median
        seconds = report["seconds"]
        shares = {name: seconds[name] / seconds["wall"] for name in ("record", "plan", "execute")}
        shares["all three"] = sum(shares.values())
        return {
            **setup(job),
            "threads": job.threads,
            **{name: f"{share:.1%}" for name, share in shares.items()},
            "work / critical path": f"{report['parallelism']:.1f}",
            "allocations per batch": f"{report['allocations'] / report['batches']:,.1f}",
            "resident MB": megabytes(report["peak_resident_bytes"]),
        }

    print_table(
        "The binary tree-LSTM's cost per tree as the batch grows. Memory is the graph's peak.",
        (row for job in (Job(), square(64)) for row in growth(job)),
    )
    print_table(
        "Each phase's share of the wall time, how many cores the plans could keep busy, and the "
        "peak memory of the whole process.",
        suite.rows(phases, [*TARGETS, Job(batch=640)]),
    )


def traced(suite: Suite) -> None:
    def row(job: Job) -> Row:
        commands = {
            "plain": suite.copse(job),
            "traced": suite.copse(replace(job, workload="binary-traced")),
        }
        results = suite.measure(job, commands)
        return {
            **setup(job),
            **{name: whole(result.speed) for name, result in results.items()},
            "gain": ratio(results["traced"].gain_over(results["plain"])),
            **{
                f"ops per tree, {name}": whole(r.median["recorded_ops"] / r.median["samples"])
                for name, r in results.items()
            },
        }

    small = [square(size, batch) for size in (8, 32, 64) for batch in (64, 1)]
    print_table(
        "Trees per second with the binary tree-LSTM's cells as plain code and as traced cells.",
        suite.rows(row, [*small, Job(batch=1), training(square(32))]),
    )


def serving(suite: Suite) -> None:
    two_batches = "--threads=1 --max-running=2"
    in_parallel = f"{two_batches} --parallel-recording"
    for arguments in ("--threads=1", "--threads=2", two_batches, in_parallel):
        print(f"The binary tree-LSTM at 300/150 with `{arguments}`, and 8 clients.\n")
        flags = [f"--data={suite.brackets}", f"--requests={2 * suite.limit}", *arguments.split()]
        print(suite.run_sample("copse-serve-trees", *flags), flush=True)


def control(suite: Suite) -> None:
    def row(job: Job) -> Row:
        results = against_peers(suite, job)
        leads = {
            f"ratio to {peer.name}": ratio(results["Copse"].gain_over(results[peer.name]))
            for peer in suite.peers
            if peer.name in results
        }
        speeds = {name: whole(result.speed) for name, result in results.items()}
        return {**setup(job), **speeds, **leads}

    tagger = Job("tagger", embed=64, hidden=100, batch=32)
    print_table(
        "Sentences per second with the tagger, on one thread.",
        suite.rows(row, [replace(tagger, mode="train"), tagger]),
    )
    for name in ("copse-shift-reduce", "copse-event-stream"):
        print(f"`{name}`, on one thread.\n\n{suite.run_sample(name)}", flush=True)


def profiling(suite: Suite) -> None:
    # The costs are far below the noise of one pass.
    patient = replace(suite, repeat=10 * suite.repeat)

    def row(job: Job) -> Row:
        levels = ("off", "counters", "trace")
        commands = {level: suite.copse(job, f"--profiling={level}") for level in levels}
        off, *others = patient.measure(job, commands).values()
        costs = {
            level: f"{off.gain_over(result) - 1:.1%}"
            for level, result in zip(levels[1:], others, strict=True)
        }
        return {**setup(job), "threads": job.threads, **costs}

    print_table(
        "The time that profiling adds, with the binary tree-LSTM.",
        suite.rows(row, [Job(), Job(threads=2), training(Job()), square(64), Job(batch=1)]),
    )


def peer_settings(suite: Suite) -> None:
    print_table(
        "The fastest found for each measurement." if suite.tunes else "These were not tuned.",
        (
            {"peer": peer, **named_setup(job), "threads": job.threads, "settings": " ".join(best)}
            for (peer, job), best in suite.best_settings.items()
        ),
    )


SECTIONS: dict[str, Callable[[Suite], None]] = {
    section.__name__: section
    for section in (
        targets,
        workloads,
        policies,
        passes,
        scaling,
        traced,
        serving,
        control,
        profiling,
    )
}
