"""Weights, and the layers and optimizers that go with them."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from protocol import LEARNING_RATE

from .settings import Settings

EPSILON = 1e-10

Layer = Callable[[Tensor], Tensor]


def initial(name: str, *shape: int) -> Tensor:
    """A parameter's first value, by the formula of initial_weights.cpp."""
    prime, multiplier = 2147483647, 1327217885
    start = 0
    for letter in name.encode():
        start = (start * 131 + letter) % prime
    limit = 1 if name == "embedding.weight" else math.sqrt(3 / shape[-1])
    scattered = torch.arange(start, start + math.prod(shape))
    scattered.mul_(scattered).remainder_(prime).mul_(multiplier).remainder_(prime)
    return scattered.double().mul_(2).div_(prime).sub_(1).mul_(limit).float().view(shape)


def initial_layer(name: str, inputs: int, outputs: int) -> tuple[Tensor, Tensor]:
    return initial(f"{name}.weight", outputs, inputs), initial(f"{name}.bias", outputs)


def upload(indices: Tensor, device: str) -> Tensor:
    """Index lists are made on the host, which does not wait for their copy."""
    if device == "cpu":
        return indices
    return indices.contiguous().pin_memory().to(device, non_blocking=True)


class RowAdagradTable:
    """A table that differentiates and updates only a copy of the rows that a batch uses."""

    def __init__(self, values: Tensor) -> None:
        self.values = values
        self.squares = torch.zeros_like(values)

    def __call__(self, words: Tensor) -> Tensor:
        device = self.values.device.type
        self.used, positions = (upload(t, device) for t in words.unique(return_inverse=True))
        self.rows = self.values.index_select(0, self.used).requires_grad_()
        return self.rows.index_select(0, positions)

    def step(self) -> None:
        gradient = self.rows.grad
        if gradient is None:
            return
        squares = self.squares.index_select(0, self.used).addcmul_(gradient, gradient)
        self.squares.index_copy_(0, self.used, squares)
        rows = self.rows.detach()
        rows.addcdiv_(gradient, squares.sqrt_().add_(EPSILON), value=-LEARNING_RATE)
        self.values.index_copy_(0, self.used, rows)


class Weights:
    """Makes a model's layers as the settings ask, and in training updates them."""

    def __init__(
        self,
        settings: Settings,
        trains: bool,
        device: str,
        adam_rate: float | None = None,
        bfloat16: bool = False,
    ) -> None:
        """Without an `adam_rate`, it trains with Adagrad.

        With `bfloat16`, inference holds the whole model in that, which is its fastest way. Training
        keeps weights of float32, as Copse does, and rounds them under autocast.
        """
        if trains and settings["weights"] == "packed":
            raise ValueError("weights=packed is only for inference")
        self.settings = settings
        self.trains = trains
        self.device = device
        self.autocasts = bfloat16 and trains
        self._dtype = torch.bfloat16 if bfloat16 and not trains else torch.float32
        self._adam_rate = adam_rate
        self._dense: list[Tensor] = []
        self._sparse: list[Tensor] = []
        self._tables: list[RowAdagradTable] = []
        self._optimizers: list[torch.optim.Optimizer] = []

    def add(self, value: Tensor) -> Tensor:
        copy = value.contiguous().to(self.device, self._dtype, copy=True)
        parameter = torch.nn.Parameter(copy, requires_grad=self.trains)
        self._dense.append(parameter)
        return parameter

    def product(self, value: Tensor, bias: Tensor | None = None) -> Layer:
        """Adds a weight of shape `[outputs, inputs]`. The bias is from `add`, to allow sharing."""
        layout = self.settings["weights"]
        if layout == "packed" and self.settings["cells"] == "eager":
            # The oneDNN calls that torch.compile makes for a frozen weight.
            packed = torch.ops.mkldnn._reorder_linear_weight(value.to(self._dtype).contiguous())
            multiply = torch.ops.mkldnn._linear_pointwise.default
            return lambda x: multiply(x, packed, bias, "none", [], "")
        if layout != "transposed":
            weight = self.add(value)
            return lambda x: functional.linear(x, weight, bias)
        weight = self.add(value.T)
        if bias is None:
            return lambda x: torch.mm(x, weight)
        return lambda x: torch.addmm(bias, x, weight)

    def linear(self, weight: Tensor, bias: Tensor) -> Layer:
        return self.product(weight, self.add(bias))

    def table(self, value: Tensor) -> Layer:
        """A layer from words to rows, to be called once per batch. The words are on the host."""
        value = value.to(self.device, self._dtype)
        if not self.trains:
            return lambda words: value.index_select(0, upload(words, self.device))
        if self.settings["update"] == "rows":
            self._tables.append(RowAdagradTable(value))
            return self._tables[-1]
        sparse = self.settings["update"] == "sparse"
        (self._sparse if sparse else self._dense).append(value.requires_grad_())
        return lambda words: functional.embedding(upload(words, self.device), value, sparse=sparse)

    def step(self) -> None:
        """Applies the gradients and drops them."""
        if not self._optimizers and self._adam_rate is not None:
            self._optimizers = [torch.optim.Adam(self._dense, self._adam_rate, fused=True)]
        if not self._optimizers:
            fuses = self.device == "cpu"  # On a GPU it has `foreach` instead, by default.
            self._optimizers = [
                torch.optim.Adagrad(parameters, LEARNING_RATE, eps=EPSILON, fused=fused)
                for parameters, fused in ((self._dense, fuses or None), (self._sparse, False))
                if parameters
            ]
        for optimizer in self._optimizers:
            optimizer.step()
            optimizer.zero_grad()
        for table in self._tables:
            table.step()
