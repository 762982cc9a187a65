"""Times a search in PyTorch, batched by hand. prover.h and search_worker.cpp define the models."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from protocol import answer_with
from pytorch import passes
from pytorch.layers import Weights, initial, initial_layer
from pytorch.settings import parse_settings

Pass = Callable[[], dict[str, Any]]


def prover(weights: Weights, count: int, batch: int) -> Pass:
    """All states are the rows of one tensor. Drawing the parents is not timed."""
    state, hidden, axioms, symbols = 32, 256, 64, 1024
    prime, multiplier = 2147483647, 1327217885
    first = weights.linear(*initial_layer("first", 3 * state, hidden))
    second = weights.linear(*initial_layer("second", hidden, state))
    gain, shift = initial("norm.weight", state), initial("norm.bias", state)
    features = initial("symbols", symbols * state, 1).view(symbols, state)
    calls = count // batch

    def run_pass() -> dict[str, Any]:
        states = torch.empty(axioms + calls * batch, state)
        states[:axioms] = features[:axioms]
        seconds, loss = [], 0.0
        for known in range(axioms, len(states), batch):
            draws = range(2 * known, 2 * (known + batch))
            parents = torch.tensor(
                [d * d % prime * multiplier % prime * known // (prime + 1) for d in draws]
            )
            own = features[torch.arange(known, known + batch) % symbols]
            start = time.perf_counter()
            x = torch.cat([own, states.index_select(0, parents).view(batch, -1)], 1)
            y = functional.layer_norm(second(first(x).relu_()), (state,), gain, shift)
            states[known : known + batch] = y
            scores = y[:, 0].tolist()
            seconds.append(time.perf_counter() - start)
            loss += sum(score * score for score in scores)
        times = {"wall": sum(seconds), "p99": sorted(seconds)[calls * 99 // 100]}
        return {"samples": calls * batch, "loss": loss / (calls * batch), "seconds": times}

    return run_pass


def beams(weights: Weights, count: int, batch: int) -> Pass:
    width, vocabulary, beam, steps = 128, 2000, 5, 20
    table = initial("embedding.weight", vocabulary, width)
    gru = [initial(f"gru.weight_{side}", 3 * width, width) for side in ("ih", "hh")]
    gru += [initial(f"gru.bias_{side}", 3 * width) for side in ("ih", "hh")]
    output = weights.linear(*initial_layer("output", width, vocabulary))

    def decode(first: int) -> float:
        words = torch.arange(first, first + batch) % vocabulary
        states, scores = torch.zeros(batch, width), torch.zeros(batch, 1)
        for _ in range(steps):
            states = torch.gru_cell(table.index_select(0, words), states, *gru)
            totals = output(states).log_softmax(1).add_(scores.view(-1, 1))
            scores, places = totals.view(batch, -1).topk(beam)
            first_rows = torch.arange(batch)[:, None] * (len(states) // batch)
            states = states.index_select(0, (places // vocabulary + first_rows).view(-1))
            words = (places % vocabulary).view(-1)
        return -float(scores[:, 0].sum())

    def run_pass() -> dict[str, Any]:
        start = time.perf_counter()
        loss = sum(decode(first) for first in range(0, count, batch))
        wall = time.perf_counter() - start
        return {"samples": count, "loss": loss / count, "seconds": {"wall": wall}}

    return run_pass


WORKLOADS = {"prover": prover, "beams": beams}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", choices=WORKLOADS, default="prover")
    parser.add_argument("--count", type=int, required=True, help="nodes or sequences")
    parser.add_argument("--batch", type=int, default=1, help="how many at a time")
    parser.add_argument("--setting", action="append", default=[], help="see pytorch/settings.py")
    job = parser.parse_args()
    passes.configure(threads=1)
    weights = Weights(parse_settings(job.setting), trains=False, device="cpu")
    with torch.inference_mode():
        answer_with(WORKLOADS[job.workload](weights, job.count, job.batch))


if __name__ == "__main__":
    main()
