"""The section that checks that cost follows the work, along every axis that a user can grow."""

from statistics import median

from .markdown import Row, print_table, ratio, whole
from .suite import Suite, progress
from .workers import Report, passes

SCALE = 10
MODES = ("evaluate", "infer", "backward")


def cold_pass(suite: Suite, axis: str, mode: str, scale: int) -> Report:
    """The first pass of a new process, so that neither size finds its memory already mapped."""
    program = str(suite.programs / "copse-bench-growth")
    with passes(
        [program, f"--axis={axis}", f"--mode={mode}", f"--scale={scale}"], suite.timeout
    ) as reports:
        return next(reports)


def seconds(report: Report) -> float:
    return float(report["seconds"]["wall"])


def memory(report: Report) -> float:
    return float(report["peak_resident_bytes"] - report["resident_bytes_at_rest"])


def growth(suite: Suite) -> None:
    def row(axis: str) -> Row:
        progress(f"growth in {axis}")
        cells: dict[str, object] = {"axis": axis}
        for mode in MODES:
            pairs = [
                (cold_pass(suite, axis, mode, 1), cold_pass(suite, axis, mode, SCALE))
                for _ in range(min(suite.repeat, 3))
            ]
            cells["N"] = whole(pairs[0][0]["size"])
            cells[mode] = ", ".join(
                ratio(median(cost(large) / cost(small) for small, large in pairs))
                for cost in (seconds, memory)
            )
        return cells

    axes = suite.run_sample("copse-bench-growth", "--list").splitlines()
    print_table(
        f"How many times the time and the memory {SCALE} N takes of N, on one thread. Neither "
        "should be over 15.",
        suite.rows(row, axes),
    )
