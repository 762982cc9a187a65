"""Treebanks and checkpoints."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from numpy.typing import ArrayLike

from . import _core
from ._core import Error, JsonKeys, Tree, TreeFormat

Path = str | os.PathLike[str]


class TreeReader:
    """Reads trees one at a time from a file of brackets, CoNLL-U or JSON, which may be gzipped.

    A bad tree raises, and reading can go on after it. With `on_invalid`, that gets the error
    instead, and the tree is skipped. The other options are those of C++'s `ReadOptions`.
    """

    def __init__(
        self,
        path: Path,
        *,
        format: TreeFormat | str = TreeFormat.automatic,
        on_invalid: Callable[[Error], object] | None = None,
        json_keys: JsonKeys | None = None,
        join_roots: bool = False,
        drop_traces: bool = False,
    ) -> None:
        keys, skips = json_keys or JsonKeys(), on_invalid is not None
        self._reader = _core._Reader(path, format, keys, join_roots, drop_traces, skips)
        self._on_invalid = on_invalid

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Tree:
        tree, messages = self._reader.next()
        if self._on_invalid is not None:
            for message in messages:
                self._on_invalid(Error(message))
        if tree is None:
            raise StopIteration
        return tree

    def location(self) -> str:
        """`FILE:LINE` where the last tree began."""
        return self._reader.location()


def read_trees(path: Path, **options: Any) -> list[Tree]:
    """Reads a whole file. It takes the options of `TreeReader`."""
    return list(TreeReader(path, **options))


@dataclass
class Checkpoint:
    """The contents of a safetensors file."""

    tensors: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)

    def add(self, prefix: str, group: Mapping[str, ArrayLike]) -> None:
        """Adds or replaces tensors, with `prefix` before each name."""
        self.tensors.update({prefix + name: tensor for name, tensor in group.items()})

    def group(self, prefix: str) -> dict[str, Any]:
        """The tensors whose names start with `prefix`, named without it."""
        chosen = (name for name in self.tensors if name.startswith(prefix))
        return {name.removeprefix(prefix): self.tensors[name] for name in chosen}


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """Writes safetensors. The file is replaced atomically, so a failure leaves the old one."""
    _core._save_checkpoint(path, checkpoint.tensors, checkpoint.metadata)


def load_checkpoint(path: Path, skipped_prefix: str = "") -> Checkpoint:
    """Reads safetensors, widening 16-bit floats to float32 and all integers to int64."""
    return Checkpoint(*_core._load_checkpoint(path, skipped_prefix))
