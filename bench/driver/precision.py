"""The section on products in bfloat16."""

import json
from dataclasses import replace

from .markdown import Row, print_table, ratio, whole
from .sections import in_both_modes, setup, square
from .suite import Suite
from .workers import Job


def precision(suite: Suite) -> None:
    def row(exact: Job) -> Row:
        job = replace(exact, bfloat16=True)
        commands = {
            "float32": suite.copse(exact),
            "bfloat16": suite.copse(job),
            "AVX2, float32": suite.copse(exact, "--kernels=avx2"),
            "AVX2, bfloat16": suite.copse(job, "--kernels=avx2"),
        }
        results = suite.measure(job, commands | suite.peer_commands(job), job.tolerance)
        ours, torch = results["bfloat16"], results.get("PyTorch")
        return {
            **setup(job),
            "kernel": ours.median["product_kernel"],
            "float32": whole(results["float32"].speed),
            "bfloat16": whole(ours.speed),
            "gain": ratio(ours.gain_over(results["float32"])),
            "PyTorch, bfloat16": whole(torch.speed) if torch else "absent",
            "ratio": ratio(ours.gain_over(torch)) if torch else "-",
            "portable": ratio(results["AVX2, bfloat16"].gain_over(results["AVX2, float32"])),
        }

    print_table(
        "Trees per second with the binary tree-LSTM on one thread. The last column is the speed of "
        "the kernel that needs no bfloat16 instructions over that of float32, both on AVX2.",
        suite.rows(row, [*in_both_modes([Job(), square(512), square(64)]), Job(batch=1)]),
    )
    errors = json.loads(suite.run_sample("copse-bench-rounding"))
    print_table(
        "The error of bfloat16 at the end of a chain of width 128, in the state and in the "
        "weights' gradients: the norm of the difference from float32, over the norm.",
        (
            {
                "cell": cell,
                "of": part,
                **{depth: f"{error:.2%}" for depth, error in by_depth.items()},
            }
            for cell, parts in errors.items()
            for part, by_depth in parts.items()
        ),
    )
