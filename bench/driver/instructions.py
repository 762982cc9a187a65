"""The section that counts machine instructions, which vary far less than times do."""

import re
import shutil
import subprocess

from .errors import BenchError
from .markdown import Row, print_table, whole
from .suite import Suite, progress
from .workers import Job

TREES = 320
NARROW = [
    Job(embed=8, hidden=8, mode=mode, batch=batch)
    for mode, batch in (("infer", 64), ("infer", 1), ("train", 25))
]


def count(suite: Suite, job: Job, repeat: int) -> int:
    command = [
        *(
            "valgrind",
            "--tool=callgrind",
            f"--callgrind-out-file={suite.trees.with_name('counts')}",
        ),
        *(str(suite.programs / "copse-tree-lstm"), "profile"),
        *(f"--data={suite.data or suite.brackets}", f"--limit={TREES}", f"--repeat={repeat}"),
        *(each for each in job.arguments() if not each.startswith("--workload")),
    ]
    log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    if (found := re.search(r"Collected : (\d+)", log)) is None:
        raise BenchError(f"callgrind gave no count:\n{log}")
    return int(found[1])


def instructions(suite: Suite) -> None:
    def row(job: Job) -> Row:
        progress(f"{job}: callgrind")
        two_passes = count(suite, job, 3) - count(suite, job, 1)
        return {"mode": job.mode, "batch": job.batch, "instructions": whole(two_passes / 2 / TREES)}

    if shutil.which("valgrind") is None:
        print("Valgrind is absent.\n")
        return
    print_table(
        f"Machine instructions per tree of `copse-tree-lstm profile` at 8/8, on the first {TREES} "
        "trees: the difference between three passes and one, by callgrind.",
        suite.rows(row, NARROW),
    )
