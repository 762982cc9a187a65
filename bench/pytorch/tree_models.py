"""The workloads over trees. Gates are stacked so that one product and one sigmoid serve them."""

from abc import abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .layers import Layer, Weights, initial, initial_layer
from .levels import Levels, State, encode, to_tensor
from .model import Model, Sizes, reorder_gates
from .treebank import Tree


class TreeModel(Model):
    kinds = 1  # Of inner cell.

    def __init__(self, weights: Weights, sizes: Sizes) -> None:
        super().__init__(weights, sizes)
        self._leaf: Callable[[Tensor], State] = self.leaf
        self._inner: Callable[[int, State], State] = self.inner
        if weights.settings["cells"] == "compiled":
            options = {"freezing": weights.settings["weights"] == "packed"}
            self._inner = torch.compile(self.inner, dynamic=True, options=options)
            if not weights.trains:  # In training, a table keeps state that the compiler cannot see.
                self._leaf = torch.compile(self.leaf, dynamic=True, options=options)

    @abstractmethod
    def leaf(self, words: Tensor) -> State: ...

    @abstractmethod
    def inner(self, kind: int, children: State) -> State:
        """`children` has two rows per node: its left child's and its right child's."""

    def prepare(self, tree: Tree) -> Tensor:
        return to_tensor(tree, self.kinds)

    def states_and_labels(self, batch: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        levels = Levels(batch, self.kinds, self.device)
        return encode(levels, self._leaf(levels.words), self._inner), levels.labels


def lstm_without_children(gates: Tensor, hidden: int) -> tuple[Tensor, Tensor]:
    """The output gate and the memory, from (i, o, u)."""
    sigmoids, u = gates.split_with_sizes([2 * hidden, hidden], 1)
    i, o = sigmoids.sigmoid().chunk(2, 1)
    return o, i * u.tanh()


class BinaryTreeLstm(TreeModel):
    inner_names: tuple[str, ...] = ("inner",)

    def __init__(self, weights: Weights, sizes: Sizes) -> None:
        super().__init__(weights, sizes)
        self.kinds = len(self.inner_names)
        self.leaf_gates = weights.linear(*initial_layer("leaf", sizes.embed, 3 * self.hidden))
        self.inner_gates = []
        for name in self.inner_names:
            layer = initial_layer(name, 2 * self.hidden, 5 * self.hidden)
            u_last = (reorder_gates(part, (0, 1, 3, 4, 2)) for part in layer)
            self.inner_gates.append(weights.linear(*u_last))

    def leaf(self, words: Tensor) -> State:
        o, c = lstm_without_children(self.leaf_gates(self.embedding(words)), self.hidden)
        return o * c.tanh(), c

    def inner(self, kind: int, children: State) -> State:
        hidden = self.hidden
        gates = self.inner_gates[kind](children[0].view(-1, 2 * hidden))
        sigmoids, u = gates.split_with_sizes([4 * hidden, hidden], 1)
        i, o, f_left, f_right = sigmoids.sigmoid().chunk(4, 1)
        c_left, c_right = children[1].view(-1, 2 * hidden).chunk(2, 1)
        c = (i * u.tanh()).addcmul_(f_left, c_left).addcmul_(f_right, c_right)
        return o * c.tanh(), c


class TwoKindsTreeLstm(BinaryTreeLstm):
    inner_names = ("even", "odd")


class ChildSumTreeLstm(TreeModel):
    """Leaves have no children and inner nodes no word, so it skips those products."""

    def __init__(self, weights: Weights, sizes: Sizes) -> None:
        super().__init__(weights, sizes)
        hidden = self.hidden
        weight, bias = initial_layer("input", sizes.embed, 4 * hidden)
        iou_bias, forget_bias = map(weights.add, bias.split(3 * hidden))
        self.input = weights.product(weight[: 3 * hidden], iou_bias)
        self.children = weights.product(initial("children.weight", 3 * hidden, hidden), iou_bias)
        self.forget = weights.product(initial("forget.weight", hidden, hidden), forget_bias)

    def leaf(self, words: Tensor) -> State:
        o, c = lstm_without_children(self.input(self.embedding(words)), self.hidden)
        return o * c.tanh(), c

    def inner(self, kind: int, children: State) -> State:
        h, c = children
        kept = self.sum_pairs(self.forget(h).sigmoid_() * c)
        o, c = lstm_without_children(self.children(self.sum_pairs(h)), self.hidden)
        c += kept
        return o * c.tanh(), c

    def sum_pairs(self, rows: Tensor) -> Tensor:
        return torch.add(*rows.view(-1, 2 * self.hidden).chunk(2, 1))


class TreeGru(TreeModel):
    def __init__(self, weights: Weights, sizes: Sizes) -> None:
        super().__init__(weights, sizes)

        def stack(inputs: int, *names: str) -> Layer:
            layers = [initial_layer(name, inputs, self.hidden) for name in names]
            return weights.linear(*map(torch.cat, zip(*layers, strict=True)))

        self.leaf_gates = stack(sizes.embed, "leaf_update", "leaf_candidate")
        self.gates = stack(2 * self.hidden, "update", "reset_left", "reset_right")
        self.candidate = stack(2 * self.hidden, "candidate")

    def leaf(self, words: Tensor) -> State:
        update, candidate = self.leaf_gates(self.embedding(words)).chunk(2, 1)
        return (update.sigmoid() * candidate.tanh(),)

    def inner(self, kind: int, children: State) -> State:
        hidden = self.hidden
        both = children[0].view(-1, 2 * hidden)
        update, reset = self.gates(both).sigmoid_().split_with_sizes([hidden, 2 * hidden], 1)
        average = torch.add(*both.chunk(2, 1)).mul_(0.5)
        return (average.lerp(self.candidate(reset * both).tanh_(), update),)


class MatrixVectorNet(TreeModel):
    def __init__(self, weights: Weights, sizes: Sizes) -> None:
        if sizes.embed != sizes.hidden:
            raise ValueError("mv-rnn needs --embed equal to --hidden")
        super().__init__(weights, sizes)
        matrices = initial("matrices.weight", sizes.words, self.hidden, self.hidden)
        self.matrices = weights.table(matrices.flatten(1))
        self.join = weights.linear(*initial_layer("join", 2 * self.hidden, self.hidden))

    def leaf(self, words: Tensor) -> State:
        return self.embedding(words), self.matrices(words)

    def inner(self, kind: int, children: State) -> State:
        hidden = self.hidden
        vectors = children[0].view(-1, 2, hidden)
        matrices = children[1].view(-1, hidden, hidden)
        # Swapping the vectors, and then the results, is cheaper than swapping the matrices.
        changed = matrices.bmm(vectors.flip(1).view(-1, hidden, 1)).view_as(vectors).flip(1)
        left, right = matrices.view(-1, 2, hidden, hidden).unbind(1)
        return self.join(changed.flatten(1)).tanh_(), left.bmm(right).flatten(1).tanh()
