"""The protocol of worker.h, and the timing of a pass."""

import gc
import json
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor

from .layers import Weights

Batch = TypeVar("Batch")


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


def serve(
    loss_of: Callable[[Batch], Tensor], weights: Weights, batches: Sequence[tuple[Batch, int]]
) -> None:
    """Answers with passes over the batches, which come with their sizes."""
    samples = sum(size for _, size in batches)

    def run_pass() -> dict[str, Any]:
        losses = []
        start = time.perf_counter()
        with torch.inference_mode(not weights.trains):
            for batch, _ in batches:
                with autocast() if weights.autocasts else nullcontext():
                    loss = loss_of(batch)
                if weights.trains:
                    loss.backward()
                    weights.step()
                losses.append(loss.detach())
        # A GPU is waited for only here.
        means = torch.stack(losses).tolist()
        wall = time.perf_counter() - start
        total = sum(mean * size for mean, (_, size) in zip(means, batches, strict=True))
        return {
            "samples": samples,
            "batches": len(batches),
            "loss": total / samples,
            "seconds": {"wall": wall},
        }

    autocast = partial(torch.autocast, weights.device, torch.bfloat16)
    answer_with(run_pass)


def configure(threads: int) -> None:
    # Subnormal numbers are slow, and the other workers flush them too.
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    torch.sparse.check_sparse_tensor_invariants.disable()
