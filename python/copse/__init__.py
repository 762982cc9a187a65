"""Copse batches models that are written for one tree, sequence or graph."""

from . import init as init
from . import training as training
from ._cell import Cell as Cell
from ._cell import CellToExport as CellToExport
from ._cell import cell as cell
from ._cell import fold as fold
from ._control import for_each_sample as for_each_sample
from ._core import *  # noqa: F403
from ._core import _version
from ._export import ExportedModel as ExportedModel
from ._export import export_model as export_model
from ._files import Checkpoint as Checkpoint
from ._files import TreeReader as TreeReader
from ._files import load_checkpoint as load_checkpoint
from ._files import read_trees as read_trees
from ._files import save_checkpoint as save_checkpoint
from ._tuples import LstmState as LstmState
from ._tuples import TopK as TopK

__version__ = _version()
