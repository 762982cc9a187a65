"""Cells: functions that are traced once, and then record one node for each call."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from . import _core

Result = TypeVar("Result", covariant=True)


class Cell(_core._Tracer, Generic[Result]):
    """A function that `cell` has made, or a cell of an `ExportedModel`."""

    _function: Callable[..., Result] | None = None
    _loaded_types: tuple[_core.CellInputType, ...] | None = None

    if TYPE_CHECKING:  # The base class has these, without their types.

        def __call__(self, *arguments: Any, **keywords: Any) -> Result: ...

        def __get__(self, instance: object, owner: type | None = None, /) -> Self: ...

    def with_inputs(self, *arguments: object, **keywords: object) -> "CellToExport":
        """For `export_model`: the cell with these arguments. Each value is a `CellInputType`."""
        return CellToExport(self, arguments, keywords)

    def _bind(self, instance: object) -> "Cell[Result]":
        """As a method, it has traces of its own for each object, which has its own weights."""
        if not isinstance(self._function, FunctionType):
            return self
        cells: dict[object, Cell[Result]] = vars(instance).setdefault("_copse_cells", {})
        key = (self, id(instance))  # A copy of the object starts with the same dict.
        if key not in cells:
            cells[key] = _trace(MethodType(self._function, instance))
        return cells[key]


@dataclass(frozen=True)
class CellToExport:
    """What `Cell.with_inputs` gives."""

    cell: Cell[Any]
    arguments: tuple[object, ...]
    keywords: dict[str, object]


def _trace(function: Callable[..., Result]) -> Cell[Result]:
    made: Cell[Result] = Cell()
    functools.update_wrapper(made, function, updated=())
    made._function = function
    return made


def cell(function: Callable[..., Result]) -> Cell[Result]:
    """Traces a function or a method once for each type of input, and then records one node a call.

    It takes values, which may be nested in tuples, lists and dicts. Numbers and arrays arrive as
    values too, so pass a word's id or a label as an int. One argument must be an `Expr`, so a lone
    id is `graph.index(id)`. None, booleans and strings arrive as they are, and each has a trace of
    its own.

    It may use parameters and dropout. Any other choice that it makes is fixed by its trace, and it
    must not read a value, copy in a constant, or use an `Expr` from outside.
    """
    return function if isinstance(function, Cell) else _trace(function)


def _per_node(items: Iterable[object] | None) -> tuple[object, ...] | None:
    if items is None:
        return None
    is_vector = hasattr(items, "tolist") and getattr(items, "ndim", None) == 1
    return tuple(items.tolist() if is_vector else items)  # type: ignore[attr-defined]


def _with_keywords(given: object) -> tuple[Cell[Any], dict[str, object] | None]:
    if isinstance(given, Cell):
        return given, None
    if isinstance(given, functools.partial) and isinstance(given.func, Cell) and not given.args:
        return given.func, given.keywords
    raise TypeError(f"fold takes cells, but got {given!r}; make one with copse.cell")


def fold(
    graph: _core.Graph,
    tree: _core.Tree | Iterable[int],
    leaf: Callable[..., Any],
    inner: Callable[..., Any] | None = None,
    *,
    inputs: Iterable[object],
    head: Callable[..., Any] | None = None,
    targets: Iterable[object] | None = None,
) -> list[Any]:
    """Applies cells to a tree from the bottom up, with the loop in C++. Returns each node's state.

    `tree` is a `Tree`, or each node's parent with -1 for the root. `inputs` has an item for each
    node: an id, a value, an array, a tuple of those, or None. A node's cell gets that item, unless
    it is None, and then the state of each child. Without `inner`, `leaf` serves for all nodes.

    With `head`, it returns `head(state)` for each node instead. With `targets` too, that is
    `head(state, target)`, for the nodes whose target is not None.

    To give a cell keywords, pass `functools.partial(cell, training=False)`.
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
        _with_keywords(leaf),
        _with_keywords(inner or leaf),
        _per_node(inputs),
        None if head is None else _with_keywords(head),
        _per_node(targets),
    )
