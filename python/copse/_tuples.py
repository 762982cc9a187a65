"""The results that have several values."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ._core import Expr


class LstmState(NamedTuple):
    """The output and the memory of an LSTM."""

    h: "Expr"
    c: "Expr"


class TopK(NamedTuple):
    """The largest elements, and their positions."""

    values: "Expr"
    indices: "Expr"
