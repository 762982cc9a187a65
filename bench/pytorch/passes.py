"""The timing of a pass."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor

from protocol import answer_with

from .layers import Weights

Batch = TypeVar("Batch")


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
