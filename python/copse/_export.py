"""A model as a file, which C++ loads with no model code."""

from collections.abc import Mapping
from typing import Any

from . import _core
from ._cell import Cell
from ._core import CellInputType, ParameterSet
from ._files import Path


def _stand_in(declared: object, types: list[CellInputType]) -> object:
    """Replaces each type by a number, which a cell takes for a value, and lists the types."""
    if isinstance(declared, CellInputType):
        types.append(declared)
        return 0
    if isinstance(declared, dict):
        return {key: _stand_in(each, types) for key, each in declared.items()}
    if isinstance(declared, tuple | list):
        items = [_stand_in(each, types) for each in declared]
        return getattr(declared, "_make", type(declared))(items)
    return declared


def _describe(name: str, cell: Cell[Any]) -> Any:
    if not isinstance(cell, Cell):
        raise TypeError(f"export_model takes cells, but '{name}' is {cell!r}; use copse.cell")
    types: list[CellInputType] = []
    return cell, cell._function, cell._declared and (types, _stand_in(cell._declared, types))


def export_model(
    path: Path,
    cells: Mapping[str, Cell[Any]],
    *,
    metadata: Mapping[str, str] | None = None,
    parameters: ParameterSet | None = None,
) -> None:
    """Writes named cells, the weights that they use and metadata to one safetensors file.

    A cell is written as it was last called, for the types of input that it has had. An extent that
    has varied may then be any number. `Cell.with_inputs` declares the types instead. In the file,
    inputs and results are flat lists of values, in the order in which they were nested.

    `parameters` are more weights to save.
    """
    described = [(name, _describe(name, cell)) for name, cell in cells.items()]
    _core._export_model(path, described, metadata or {}, parameters or ParameterSet())


class ExportedModel:
    """A model that `export_model` wrote, in Python or in C++."""

    def __init__(self, path: Path) -> None:
        self._model = _core._ExportedModel(path)
        self.parameters = self._model.parameters()
        """Its weights, for an optimizer."""
        self.metadata = self._model.metadata()
        """What was exported with it."""

    def cell(self, name: str, training: bool = False) -> Cell[Any]:
        """The cell of that name, which returns a value or a flat tuple of them.

        Its dropout applies only if `training`.
        """
        loaded: Cell[Any] = Cell(self._model, name, training)
        loaded._declared = (tuple(self.input_types(name)), {})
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
