"""Reads or generates samples for the models of matrices. Each is a line of JSON for the workers.

Matrices are flat lists in row-major order. The keys are:

- a molecule: `rows` of 72 features, `edges` of 14, their `sources` and `targets`, and a `target`.
  Edge `i ^ 1` is the reverse of edge `i`;
- a pair of sentences: the words of the `first` and the `second`, and a `label`;
- a query plan: `rows` of 32 features, `triples` of each node and its children, the nodes' `kinds`
  and a `target`;
- a plain matrix: `rows` of 64.
"""

import json
import random
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

from .errors import BenchError

Sample = dict[str, Any]

# How many features each number of an atom or a bond is spread over.
ATOM_FIELDS = (38, 7, 6, 5, 6, 8, 2)
BOND_FIELDS = (5, 1, 1, 7)
# The kinds of node in a query plan.
SCANS, JOINS = (0, 1), (2, 3, 4)


def one_hot(numbers: list[int], fields: tuple[int, ...]) -> list[int]:
    pairs = zip(numbers, fields, strict=False)
    return [int(number % max(size, 2) == i) for number, size in pairs for i in range(size)]


def molecule(atoms: list[list[int]], bonds: list[list[int]], target: float) -> Sample:
    return {
        "rows": [flag for atom in atoms for flag in one_hot(atom, ATOM_FIELDS)],
        "edges": [flag for bond in bonds for flag in 2 * one_hot(bond[2:], BOND_FIELDS)],
        "sources": [atom for bond in bonds for atom in (bond[0], bond[1])],
        "targets": [atom for bond in bonds for atom in (bond[1], bond[0])],
        "target": target,
    }


def read_molecules(path: Path, limit: int) -> list[Sample]:
    """From a file that copse-molecules can read."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            records = [json.loads(line) for line in islice(filter(str.strip, file), limit)]
        return [molecule(each["atoms"], each["bonds"], each["target"]) for each in records]
    except (ValueError, LookupError, TypeError) as error:
        raise BenchError(f"{path}: expected molecules as JSON Lines ({error!r})") from None


def molecules(count: int) -> list[Sample]:
    """Branched chains with a few rings, of about the size of a drug."""
    rng = random.Random(1)

    def numbers(fields: tuple[int, ...]) -> list[int]:
        return [rng.randrange(max(size, 2)) for size in fields]

    samples = []
    for _ in range(count):
        size = max(round(rng.gauss(27, 7.5)), 7)
        ends = [(max(i - rng.choice((1, 1, 1, 2, 3)), 0), i) for i in range(1, size)]
        ends += [(i - 5, i) for i in range(5, size, 7)]
        bonds = [[*pair, *numbers(BOND_FIELDS)] for pair in ends]
        atoms = [numbers(ATOM_FIELDS) for _ in range(size)]
        samples.append(molecule(atoms, bonds, round(rng.gauss(2, 1.2), 2)))
    return samples


def sentence_pairs(count: int) -> list[Sample]:
    rng, words = random.Random(2), 5000
    zipf = list(accumulate(1 / rank for rank in range(1, words + 1)))

    def sentence() -> list[int]:
        return rng.choices(range(words), cum_weights=zipf, k=rng.randint(4, 20))

    return [{"first": sentence(), "second": sentence(), "label": i % 3} for i in range(count)]


def features(rng: random.Random, count: int) -> list[float]:
    return [rng.randrange(100) / 100 for _ in range(count)]


def plans(count: int) -> list[Sample]:
    """Joins of one to five tables."""
    rng = random.Random(3)

    def grow(triples: list[int], tables: int) -> int:
        on_left = rng.randrange(1, tables) if tables > 1 else 0
        children = [grow(triples, on_left), grow(triples, tables - on_left)] if on_left else [0, 0]
        triples += [len(triples) // 3 + 1, *children]
        return triples[-3]

    samples = []
    for _ in range(count):
        triples: list[int] = []
        nodes = grow(triples, rng.randint(1, 5))
        rows = features(rng, 32 * nodes)
        kinds = [rng.choice(JOINS if left else SCANS) for left in triples[1::3]]
        samples.append({"rows": rows, "triples": triples, "kinds": kinds, "target": nodes / 5})
    return samples


def tall_matrices(count: int) -> list[Sample]:
    rng = random.Random(4)
    return [{"rows": features(rng, 1000 * 64)} for _ in range(count)]


def write(samples: list[Sample], path: Path) -> None:
    path.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in samples))
