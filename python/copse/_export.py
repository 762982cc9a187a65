"""A model as a file, which C++ loads with no model code."""

import functools
import inspect
from collections.abc import Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import Any

from . import _core
from ._cell import Cell, CellToExport
from ._core import CellInputType, Error, ParameterSet
from ._files import Path


def _stand_in(declared: object, types: list[CellInputType]) -> Any:
    """Replaces each type by a number, which a cell takes for a value, and lists the types."""
    if isinstance(declared, CellInputType):
        types.append(declared)
        return 0
    if isinstance(declared, dict):
        return {key: _stand_in(declared[key], types) for key in sorted(declared)}
    if isinstance(declared, tuple | list):
        items = [_stand_in(each, types) for each in declared]
        return getattr(declared, "_make", type(declared))(items)
    return declared


def _choices(given: object) -> list[object]:
    """All that is nested in it, with `...` for each value."""
    if isinstance(given, dict):
        given = [given[key] for key in sorted(given)]
    if isinstance(given, tuple | list):
        return [choice for each in given for choice in _choices(each)]
    return [... if isinstance(given, CellInputType) else given]


def _bind(declared: CellToExport) -> inspect.BoundArguments:
    """Matches the arguments to the function's parameters, which fixes their order."""
    signature = inspect.signature(lambda *arguments, **keywords: None)
    with suppress(ValueError, TypeError):  # A compiled function has none.
        signature = inspect.signature(declared.cell._function)  # type: ignore[arg-type]
    return signature.bind(*declared.arguments, **declared.keywords)


def _as_called(cell: Cell[Any]) -> CellToExport:
    if cell._loaded_types is not None:
        return cell.with_inputs(*cell._loaded_types)
    ways = [CellToExport(cell, *call) for call in cell._signatures()]
    if not ways:
        raise Error(
            "it has not been called, so its inputs are unknown; call it, or use `with_inputs`"
        )
    bound = [_bind(way) for way in ways]
    for each in bound:
        each.apply_defaults()
    if len({repr(_choices(list(each.arguments.values()))) for each in bound}) > 1:
        raise Error(
            "it has been called with different flags or numbers of inputs; say which to export "
            "with `with_inputs`, and give `training=True` to keep its dropout"
        )
    return ways[0]


def _describe(name: str, given: Cell[Any] | CellToExport) -> Any:
    if not isinstance(given, Cell | CellToExport):
        raise TypeError(f"export_model takes cells, but '{name}' is {given!r}; use copse.cell")
    try:
        declared = _as_called(given) if isinstance(given, Cell) else given
    except Error as error:
        raise Error(f"export_model: cell '{name}': {error}") from None
    bound = _bind(declared)
    types: list[CellInputType] = []
    for parameter, value in bound.arguments.items():
        bound.arguments[parameter] = _stand_in(value, types)
    return declared.cell, declared.cell._function, types, (bound.args, bound.kwargs)


def export_model(
    path: Path,
    cells: Mapping[str, Cell[Any] | CellToExport],
    *,
    metadata: Mapping[str, str] | None = None,
    parameters: ParameterSet | None = None,
) -> None:
    """Writes named cells, the weights that they use and metadata to one safetensors file.

    A cell is written for the types of input that it has had. An extent that has varied may then
    be any number. `Cell.with_inputs` declares the types instead. In the file, the inputs are a flat
    list in the order of the function's parameters, and a dict's values go by their sorted keys. The
    results are flat too.

    `parameters` are more weights to save.
    """
    for key, value in (metadata or {}).items():
        if not isinstance(value, str):
            raise TypeError(f"metadata are strings, but '{key}' is {value!r}; use json.dumps")
    described = [(name, _describe(name, cell)) for name, cell in cells.items()]
    _core._export_model(path, described, metadata or {}, parameters or ParameterSet())


class ExportedModel:
    """A model that `export_model` wrote, in Python or in C++."""

    def __init__(self, path: Path) -> None:
        self._model = _core._ExportedModel(path)

    @property
    def parameters(self) -> ParameterSet:
        """Its weights, for an optimizer."""
        return self._model.parameters()

    @functools.cached_property
    def metadata(self) -> Mapping[str, str]:
        """What was exported with it, which cannot be changed."""
        return MappingProxyType(self._model.metadata())

    def cell(self, name: str, training: bool = False) -> Cell[Any]:
        """The cell of that name, which returns a value or a flat tuple of them.

        Its dropout applies only if `training`.
        """
        loaded: Cell[Any] = Cell(self._model, name, training)
        loaded._loaded_types = tuple(self.input_types(name))
        return loaded

    def cell_names(self) -> list[str]:
        """In alphabetical order."""
        return self._model.cell_names()

    def input_types(self, name: str) -> list[CellInputType]:
        """Those that a cell takes."""
        return self._model.input_types(name)

    def save(self, path: Path) -> None:
        """Writes it again, with the weights as they are now."""
        self._model.save(path)
