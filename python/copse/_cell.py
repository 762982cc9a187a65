"""Cells: functions that are traced once, and then record one node for each call."""

import functools
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any, Generic, TypeVar

from . import _core

Result = TypeVar("Result", covariant=True)


class Cell(Generic[Result]):
    """A function that `cell` has made, or a cell of an `ExportedModel`."""

    def __init__(
        self,
        function: Callable[..., Result] | None,
        tracer: _core._Tracer,
        declared: tuple[tuple[object, ...], dict[str, object]] | None = None,
    ) -> None:
        self._function = function
        self._tracer = tracer
        self._parts = (tracer, function)
        self._declared = declared
        if function is not None:
            functools.update_wrapper(self, function, updated=())

    def __call__(self, *arguments: Any, **keywords: Any) -> Result:
        return self._tracer.call(self._function, arguments, keywords)  # type: ignore[return-value]

    def with_inputs(self, *arguments: object, **keywords: object) -> "Cell[Result]":
        """The same cell, to be exported for these arguments. Each value is a `CellInputType`."""
        return Cell(self._function, self._tracer, (arguments, keywords))

    def __get__(self, instance: object, owner: type | None = None) -> "Cell[Result]":
        """As a method, it has traces of its own for each object, which has its own weights."""
        if instance is None or not isinstance(self._function, FunctionType):
            return self
        cells: dict[object, Cell[Result]] = vars(instance).setdefault("_copse_cells", {})
        key = (self, id(instance))  # A copy of the object starts with the same dict.
        if key not in cells:
            cells[key] = cell(self._function.__get__(instance, owner))
        return cells[key]


def cell(function: Callable[..., Result]) -> Cell[Result]:
    """Traces a function or a method once for each type of input, and then records one node a call.

    It takes values, which may be nested in tuples, lists and dicts. Numbers and arrays arrive as
    values too, so pass a word's id or a label as an int. None, booleans and strings arrive as they
    are, and each has a trace of its own.

    It may use parameters and dropout. Any other choice that it makes is fixed by its trace, and it
    must not read a value, copy in a constant, or use an `Expr` from outside.
    """
    return function if isinstance(function, Cell) else Cell(function, _core._Tracer())


def _per_node(items: Iterable[object] | None) -> tuple[object, ...] | None:
    if items is None:
        return None
    is_vector = hasattr(items, "tolist") and getattr(items, "ndim", None) == 1
    return tuple(items.tolist() if is_vector else items)  # type: ignore[attr-defined]


def _parts_of(given: Cell[Any]) -> tuple[_core._Tracer, object]:
    if not isinstance(given, Cell):
        raise TypeError(f"fold takes cells, but got {given!r}; make one with copse.cell")
    return given._parts


def fold(
    graph: _core.Graph,
    tree: _core.Tree | Iterable[int],
    leaf: Cell[Any],
    inner: Cell[Any] | None = None,
    *,
    inputs: Iterable[object],
    head: Cell[Any] | None = None,
    targets: Iterable[object] | None = None,
) -> list[Any]:
    """Applies cells to a tree from the bottom up, with the loop in C++. Returns each node's state.

    `tree` is a `Tree`, or each node's parent with -1 for the root. `inputs` has an item for each
    node: an id, a value, an array, a tuple of those, or None. A node's cell gets that item, unless
    it is None, and then the state of each child. Without `inner`, `leaf` serves for all nodes.

    With `head`, it returns `head(state)` for each node instead. With `targets` too, that is
    `head(state, target)`, for the nodes whose target is not None.
    """
    if targets is not None and head is None:
        raise TypeError("fold takes targets only with a head")
    by_source = not isinstance(tree, _core.Tree)
    if not isinstance(tree, _core.Tree):
        tree = _core.Tree.from_parents(_per_node(tree))  # type: ignore[arg-type]
    return _core._fold(
        graph,
        tree,
        by_source,
        _parts_of(leaf),
        _parts_of(inner or leaf),
        _per_node(inputs),
        None if head is None else _parts_of(head),
        _per_node(targets),
    )
