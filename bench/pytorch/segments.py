"""Sums over index lists that are known before a batch runs."""

import warnings
from typing import Any

import torch
from torch import Tensor

from .layers import Layer
from .settings import Settings


class SparseProduct(torch.autograd.Function):  # type: ignore[misc]
    """A product by a constant CSR matrix, whose transpose is at hand for the gradient."""

    @staticmethod
    def forward(context: Any, x: Tensor, matrix: Tensor, transpose: Tensor) -> Tensor:
        context.transpose = transpose
        return matrix @ x

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return context.transpose @ upstream, None, None


def summation(
    settings: Settings, sources: Tensor | None, targets: Tensor, inputs: int, outputs: int
) -> Layer:
    """Adds row `sources[k]`, or with no sources row k, to row `targets[k]` of zeros."""
    if settings["sums"] == "index_add":

        def add(x: Tensor) -> Tensor:
            terms = x if sources is None else x.index_select(0, sources)
            return x.new_zeros(outputs, x.shape[1]).index_add_(0, targets, terms)

        return add

    columns = torch.arange(inputs) if sources is None else sources
    entries = torch.stack([targets, columns]), torch.ones(len(targets))
    coo = torch.sparse_coo_tensor(*entries, (outputs, inputs))
    with warnings.catch_warnings(action="ignore"):  # That CSR tensors are in beta.
        matrix, transpose = coo.to_sparse_csr(), coo.t().to_sparse_csr()
    return lambda x: SparseProduct.apply(x, matrix, transpose) if x.requires_grad else matrix @ x


def owners(sizes: list[int]) -> Tensor:
    """The sample of each row of a batch."""
    return torch.repeat_interleave(torch.tensor(sizes))


def mean_pooling(settings: Settings, sizes: list[int]) -> Layer:
    add = summation(settings, None, owners(sizes), sum(sizes), len(sizes))
    counts = torch.tensor(sizes, dtype=torch.float32)[:, None]
    return lambda x: add(x) / counts
