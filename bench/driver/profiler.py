"""The sections that hold the profile's estimates and its advice against the clock."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import permutations

from . import samples
from .markdown import Row, print_table, ratio
from .matrices import copse_command, job_on, molecules_of
from .suite import Suite, progress
from .workers import LOSS_TOLERANCE, Command, Job, Result, race


@dataclass(frozen=True)
class Model:
    name: str
    mode: str
    styles: Mapping[str, Command]  # Ways to write it, or to batch it.

    def __str__(self) -> str:
        return f"{self.name} {self.mode}"


def tree_models(suite: Suite, mode: str) -> Iterator[Model]:
    batch = 64 if mode == "infer" else 25
    wide = [("binary", 300, 150), ("child-sum", 300, 150), ("two-cells", 300, 150)]
    others = [("gru", 300, 150), ("lstm", 300, 150), ("mv-rnn", 32, 32), ("tagger", 64, 100)]
    for workload, embed, hidden in [*wide, *others, ("binary", 64, 64), ("binary", 16, 16)]:
        job = Job(workload, embed, hidden, mode, batch)
        styles = {
            "plain": suite.copse(job),
            "batch 1": suite.copse(replace(job, batch=1)),
            "no policy": suite.copse(job, "--policy=none"),
        }
        if workload == "binary":
            styles["traced"] = suite.copse(replace(job, workload="binary-traced"))
            styles["no fusion"] = suite.copse(job, "--no-fusion")
            styles["two threads"] = suite.copse(replace(job, threads=2))
        yield Model(f"{workload} {job.sizes}", mode, styles)


def matrix_models(suite: Suite, mode: str) -> Iterator[Model]:
    molecules, plans = molecules_of(suite), samples.plans(suite.limit)
    for workload, batch, data, other in [
        ("gin", 50, molecules, "by-atom"),
        ("gat", 50, molecules, "by-atom"),
        ("d-mpnn", 50, molecules, None),
        ("transformer", 25, samples.sentence_pairs(suite.limit), "by-word"),
        ("tree-convolution", 32, plans, None),
        ("qppnet", 32, plans, "by-table"),
    ]:
        job = replace(job_on(suite, data, workload, batch), mode=mode)
        jobs = {"plain": job, "batch 1": replace(job, batch=1)}
        if other:
            jobs[other.replace("-", " ")] = replace(job, workload=f"{workload}-{other}")
        yield Model(workload, mode, {name: copse_command(suite, job) for name, job in jobs.items()})


def estimate_over_clock(result: Result) -> float:
    return float(result.median["estimated_seconds"] / result.median["seconds"]["wall"])


def efficiency(result: Result) -> float:
    return float(result.median["efficiency"])


def promise(style: str, result: Result) -> str:
    """The cure for a style with a vector for each part is the plain one, so the table tries it."""
    has_vectors = style in ("by atom", "by word")
    return f" (promised {ratio(result.median['advice'])})" if has_vectors else ""


def estimates(suite: Suite) -> None:
    errors: list[float] = []
    in_order: list[bool] = []

    def row(model: Model) -> Row:
        progress(str(model))
        # The size of a batch changes the course of training, and a table has other weights.
        agrees = model.mode == "infer" and "by table" not in model.styles
        tolerance = 10 * LOSS_TOLERANCE["infer"] if agrees else math.inf
        results = race(model.styles, tolerance, suite.repeat, suite.timeout)
        errors.extend(map(estimate_over_clock, results.values()))
        in_order.extend(
            efficiency(slow) <= efficiency(fast)
            for fast, slow in permutations(results.values(), 2)
            if fast.gain_over(slow) >= 2
        )
        plain = results["plain"]
        cells = [
            f"{name} {ratio(plain.gain_over(result))}, {efficiency(result):.0%}, "
            f"{estimate_over_clock(result):.2f}{promise(name, result)}"
            for name, result in results.items()
        ]
        return {"model": model.name, "mode": model.mode, "styles": "; ".join(cells)}

    modes = ("infer", "train")
    kinds = (tree_models, matrix_models)
    print_table(
        "For each style: its time over that of plain code, its efficiency, and its estimated over "
        "its measured time.",
        suite.rows(row, (each for kind in kinds for mode in modes for each in kind(suite, mode))),
    )
    if errors:
        errors.sort()
        low, middle, high = (errors[len(errors) * tenths // 10] for tenths in (1, 5, 9))
        print(
            f"Over {len(errors)} runs the estimate was {errors[0]:.2f} to {errors[-1]:.2f} of the "
            f"time, with a median of {middle:.2f}, and four in five from {low:.2f} to {high:.2f}. "
            f"Of {len(in_order)} pairs in which one style took twice as long, the slower one "
            f"scored higher in {in_order.count(False)}.\n"
        )


def cures(suite: Suite) -> None:
    def row(name: str) -> Row:
        progress(name)
        command = [str(suite.programs / "copse-bench-cures"), f"--model={name}"]
        commands = {"before": command, "after": [*command, "--cured"]}
        before, after = race(commands, 0, suite.repeat, suite.timeout).values()
        return {
            "model": name,
            "efficiency": f"{efficiency(before):.0%}",
            "once cured": f"{efficiency(after):.0%}",
            "promised": ratio(before.median["speedup"]),
            "measured": ratio(after.gain_over(before)),
        }

    print_table(
        "What following the profile's advice gains, on one thread.",
        suite.rows(row, suite.run_sample("copse-bench-cures", "--list").splitlines()),
    )
