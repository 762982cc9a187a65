"""What the workloads have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from .layers import Weights, initial, initial_layer
from .treebank import Tree


@dataclass(frozen=True)
class Sizes:
    spellings: list[list[int]]
    labels: int
    embed: int
    hidden: int

    @property
    def words(self) -> int:
        return len(self.spellings)


def reorder_gates(stacked: Tensor, order: Sequence[int]) -> Tensor:
    gates = stacked.chunk(len(order))
    return torch.cat([gates[index] for index in order])


class Model(ABC):
    """A model of workloads.cpp."""

    def __init__(self, weights: Weights, sizes: Sizes, outputs: int | None = None) -> None:
        """`outputs` is the width of what is classified, if not that of a state."""
        self.hidden = sizes.hidden
        self.device = weights.device
        self.embedding = weights.table(initial("embedding.weight", sizes.words, sizes.embed))
        self.classifier = weights.linear(
            *initial_layer("classifier", outputs or sizes.hidden, sizes.labels)
        )

    @abstractmethod
    def prepare(self, tree: Tree) -> Tensor:
        """A tree as a data set would hold it. This is not timed, and knows nothing of batches."""

    @abstractmethod
    def states_and_labels(self, batch: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """What the classifier sees, and what it should say."""

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        states, labels = self.states_and_labels(batch)
        logits = self.classifier(states).float()
        total = functional.cross_entropy(logits, labels, reduction="sum")
        return total / len(batch)
