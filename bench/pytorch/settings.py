"""Choices that change PyTorch's speed and not its results."""

from collections.abc import Iterable

# The first value of each is the default.
CHOICES = {
    # A weight as `[inputs, outputs]`, as `nn.Linear` has it, or packed once (inference only).
    "weights": ("transposed", "plain", "packed"),
    # Adagrad on a table: by hand on the rows used, or torch.optim's on either kind of gradient.
    "update": ("rows", "sparse", "dense"),
    # For `lstm`: a loop over time, or `nn.LSTM` on either kind of batch.
    "sequences": ("loop", "packed", "padded"),
    # For the models of trees: each cell as it is written, or through `torch.compile`.
    "cells": ("eager", "compiled"),
    # For the models of matrices: sums of rows as a product by a sparse matrix, or row by row.
    "sums": ("csr", "index_add"),
}

Settings = dict[str, str]


def parse_settings(assignments: Iterable[str]) -> Settings:
    """Reads assignments such as `update=sparse`."""
    settings = {name: values[0] for name, values in CHOICES.items()}
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        if value not in CHOICES.get(name, ()):
            raise ValueError(f"there is no setting '{assignment}'")
        settings[name] = value
    return settings
