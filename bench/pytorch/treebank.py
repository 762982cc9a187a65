"""Reads the file of integers that `driver/trees.py` writes."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple


class Node(NamedTuple):
    """A leaf has a word, and any other node has two children. What is missing is -1."""

    word: int
    label: int
    left: int
    right: int
    leaves: int
    height: int


Tree = list[Node]  # In post-order.


@dataclass(frozen=True)
class Treebank:
    spellings: list[list[int]]
    labels: int
    trees: list[Tree]


def parse_tree(line: str) -> Tree:
    numbers = map(int, line.split())
    tree: Tree = []
    for _ in range(next(numbers)):
        word, label, left, right = islice(numbers, 4)
        leaves, height = 1, 0
        if word < 0:
            leaves = tree[left].leaves + tree[right].leaves
            height = 1 + max(tree[left].height, tree[right].height)
        tree.append(Node(word, label, left, right, leaves, height))
    return tree


def read_treebank(path: Path, limit: int | None) -> Treebank:
    with path.open() as file:
        words, labels, _ = map(int, next(file).split())
        spellings = [list(map(int, line.split()))[1:] for line in islice(file, words)]
        return Treebank(spellings, labels, [parse_tree(line) for line in islice(file, limit)])
