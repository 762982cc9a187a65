"""The small parts of a training loop. A schedule gives a factor for `Optimizer.set_rate_factor`."""

from collections.abc import Sequence
from typing import TypeVar

from . import _core

_Item = TypeVar("_Item")

cosine_decay = _core._cosine_decay
shuffled_order = _core._shuffled_order
step_decay = _core._step_decay
warm_up = _core._warm_up


def batches(items: Sequence[_Item], size: int) -> list[Sequence[_Item]]:
    """Slices of `size` items each, of which the last has the remainder."""
    if size < 1:
        raise _core.Error(f"batches: the size must be at least 1, but is {size}")
    return [items[first : first + size] for first in range(0, len(items), size)]
