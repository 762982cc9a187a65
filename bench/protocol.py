"""The protocol of worker.h, for the workers in Python."""

import gc
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

LEARNING_RATE = 0.002  # As in job.h.


def resident_bytes(key: str) -> int:
    """A figure of /proc/self/status, or 0 where there is none."""
    status = Path("/proc/self/status")
    words = status.read_text().split() if status.exists() else []
    return int(words[words.index(key) + 1]) * 1024 if key in words else 0


def answer_with(run_pass: Callable[[], dict[str, Any]]) -> None:
    """Answers each line of input with the report of a pass, and the memory in use."""
    gc.freeze()  # Spares the collector from scanning the data during a pass.
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak of loading.
    at_rest = resident_bytes("VmRSS:")
    while True:
        report = run_pass()
        report["peak_resident_bytes"] = resident_bytes("VmHWM:")
        report["resident_bytes_at_rest"] = at_rest
        print(json.dumps(report), flush=True)
        if not sys.stdin.readline():
            return
