"""Reads or generates binary trees, and writes them as integers for the workers.

The file's first line is `words labels trees`. A line per word follows: its number of bytes, then
those. Each further line is a tree: its number of nodes, then `word label left right` for each node
in post-order, with -1 for what a node lacks.
"""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path

from .errors import BenchError

Tree = list[tuple[int, int, int, int]]
NONE = -1


@dataclass(frozen=True)
class Treebank:
    words: list[bytes]
    labels: int
    trees: list[Tree]

    def write(self, path: Path) -> None:
        with path.open("w") as file:
            print(len(self.words), self.labels, len(self.trees), file=file)
            for word in self.words:
                print(len(word), *word, file=file)
            for tree in self.trees:
                print(len(tree), *chain.from_iterable(tree), file=file)

    def write_brackets(self, path: Path) -> None:
        with path.open("w") as file:
            for tree in self.trees:
                texts: list[str] = []
                for word, label, left, right in tree:
                    inside = word if left == NONE else f"{texts[left]} {texts[right]}"
                    texts.append(f"({label} {inside})")
                print(texts[-1], file=file)


# A leaf, the start of an inner node, or any other character. It matches bytes, because SST has
# no-break spaces inside words.
PIECE = re.compile(rb"\(\s*([^\s()]+)(?:\s+([^\s()]+)\s*\))?|\S")


def parse_tree(line: bytes, words: dict[bytes, int], labels: dict[bytes, int]) -> Tree | None:
    """Numbers new words and labels as it goes. Returns None unless the line is one binary tree."""
    tree: Tree = []
    roots: list[int] = []
    unclosed: list[tuple[int, list[int]]] = []  # Labels, and the children so far.
    for piece in PIECE.finditer(line):
        if piece[1]:
            label = labels.setdefault(piece[1], len(labels))
            if not piece[2]:
                unclosed.append((label, []))
                continue
            tree.append((words.setdefault(piece[2], len(words)), label, NONE, NONE))
        elif piece[0] == b")" and unclosed and len(unclosed[-1][1]) == 2:
            label, (left, right) = unclosed.pop()
            tree.append((NONE, label, left, right))
        else:
            return None
        (unclosed[-1][1] if unclosed else roots).append(len(tree) - 1)
    return tree if len(roots) == 1 and not unclosed else None


def read_sst(path: Path, limit: int) -> Treebank:
    """The first `limit` trees, with the vocabulary of the whole file."""
    words: dict[bytes, int] = {}
    labels: dict[bytes, int] = {}
    trees = []
    for number, line in enumerate(path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        if not line.strip():
            continue
        if (tree := parse_tree(line, words, labels)) is None:
            raise BenchError(f"{path}:{number}: expected a binary tree such as (3 (2 a) (3 film))")
        trees.append(tree)
    if not trees:
        raise BenchError(f"{path}: there are no trees")
    return Treebank(list(words), len(labels), trees[:limit])


def generate(count: int) -> Treebank:
    """Always the same trees, with about the lengths, depths and repeated words of SST's."""
    words, labels = 18_000, 5
    rng = random.Random(1)
    zipf = list(accumulate(1 / rank for rank in range(1, words + 1)))

    def grow(tree: Tree, sentence: Iterator[int], leaves: int) -> int:
        if leaves == 1:
            tree.append((next(sentence), rng.randrange(labels), NONE, NONE))
        else:
            # English mostly branches to the right.
            on_left = 1 if rng.random() < 0.52 else rng.randint(1, leaves - 1)
            left, right = grow(tree, sentence, on_left), grow(tree, sentence, leaves - on_left)
            tree.append((NONE, rng.randrange(labels), left, right))
        return len(tree) - 1

    trees: list[Tree] = [[] for _ in range(count)]
    for tree in trees:
        length = min(max(round(rng.gammavariate(4.2, 4.6)), 2), 52)
        grow(tree, iter(rng.choices(range(words), cum_weights=zipf, k=length)), length)
    # Frequent words are short.
    spellings = [
        bytes(rng.choices(b"etaoinshrdlucmfwypvbg", k=rank.bit_length() // 2 + 1))
        for rank in range(words)
    ]
    return Treebank(spellings, labels, trees)
