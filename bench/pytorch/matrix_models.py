"""The models of matrix_workloads.cpp, batched by hand: all of a batch's rows are one matrix.

Each function here makes a model. That collates some samples, and returns what computes their loss.
"""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .layers import Layer, Weights, initial, initial_layer
from .segments import mean_pooling, owners, summation

Samples = list[dict[str, Any]]
Loss = Callable[[], Tensor]
Collate = Callable[[Samples], Loss]

ATOM_FEATURES, BOND_FEATURES = 72, 14


def linear(weights: Weights, name: str, inputs: int, outputs: int) -> Layer:
    return weights.linear(*initial_layer(name, inputs, outputs))


def product(weights: Weights, name: str, inputs: int, outputs: int) -> Layer:
    return weights.product(initial(f"{name}.weight", outputs, inputs))


def layer_norm(weights: Weights, name: str, width: int) -> Layer:
    scale, shift = (weights.add(initial(f"{name}.{part}", width)) for part in ("weight", "bias"))
    return lambda x: functional.layer_norm(x, (width,), scale, shift)


def regression(
    weights: Weights, inputs: int, hidden: int, activation: Layer
) -> Callable[[Tensor, Tensor], Tensor]:
    head, last = linear(weights, "head", inputs, hidden), linear(weights, "regressor", hidden, 1)
    return lambda pooled, targets: functional.mse_loss(last(activation(head(pooled))), targets)


def stacked(samples: Samples, key: str, width: int) -> Tensor:
    values = [value for sample in samples for value in sample[key]]
    return torch.tensor(values, dtype=torch.float32).view(-1, width)


def targets_of(samples: Samples) -> Tensor:
    return torch.tensor([[sample["target"]] for sample in samples], dtype=torch.float32)


class Molecules:
    """A batch as one graph."""

    def __init__(self, weights: Weights, samples: Samples) -> None:
        sizes = [len(sample["rows"]) // ATOM_FEATURES for sample in samples]
        starts = list(accumulate(sizes, initial=0))
        self.atoms = stacked(samples, "rows", ATOM_FEATURES)
        self.sources, self.targets = (
            torch.tensor(
                [starts[i] + j for i, each in enumerate(samples) for j in each[key]]
            ).long()
            for key in ("sources", "targets")
        )
        self.mean = mean_pooling(weights.settings, sizes)
        self.properties = targets_of(samples)


def gin(weights: Weights) -> Collate:
    embed, finish = (
        linear(weights, "embed", ATOM_FEATURES, 64),
        regression(weights, 64, 64, torch.relu_),
    )
    layers = [
        (
            linear(weights, f"first{i}", 64, 64),
            linear(weights, f"second{i}", 64, 64),
            layer_norm(weights, f"norm{i}", 64),
        )
        for i in range(3)
    ]

    def collate(samples: Samples) -> Loss:
        batch = Molecules(weights, samples)
        count = len(batch.atoms)
        neighbours = summation(weights.settings, batch.sources, batch.targets, count, count)

        def loss() -> Tensor:
            x = embed(batch.atoms)
            for first, second, norm in layers:
                x = norm(second(first(neighbours(x).add_(x)).relu_())).relu_()
            return finish(batch.mean(x), batch.properties)

        return loss

    return collate


def gat(weights: Weights) -> Collate:
    embed, finish = (
        linear(weights, "embed", ATOM_FEATURES, 64),
        regression(weights, 64, 64, torch.relu_),
    )
    layers = [
        (
            product(weights, f"project{i}", 64, 64),
            weights.add(initial(f"from{i}", 4, 16)),
            weights.add(initial(f"to{i}", 4, 16)),
            weights.add(initial(f"bias{i}", 64)),
        )
        for i in range(3)
    ]

    def collate(samples: Samples) -> Loss:
        batch = Molecules(weights, samples)
        count = len(batch.atoms)
        sources, targets = (
            torch.cat([x, torch.arange(count)]) for x in (batch.sources, batch.targets)
        )
        by_target = summation(weights.settings, None, targets, len(targets), count)
        per_head = targets[:, None].expand(-1, 4).contiguous()

        def loss() -> Tensor:
            x = embed(batch.atoms)
            for project, of_source, of_target, bias in layers:
                heads = project(x).view(-1, 4, 16)
                scores = (heads * of_source).sum(-1).index_select(0, sources)
                scores = scores.add_((heads * of_target).sum(-1).index_select(0, targets))
                scores = functional.leaky_relu(scores, 0.2)
                top = x.new_full((count, 4), -torch.inf)
                top.scatter_reduce_(0, per_head, scores.detach(), "amax")
                shares = (scores - top.index_select(0, targets)).exp_()
                shares = shares / by_target(shares).index_select(0, targets)
                messages = heads.index_select(0, sources) * shares[:, :, None]
                x = functional.elu_(by_target(messages.view(-1, 64)).add_(bias))
            return finish(batch.mean(x), batch.properties)

        return loss

    return collate


def d_mpnn(weights: Weights) -> Collate:
    start = product(weights, "input", ATOM_FEATURES + BOND_FEATURES, 300)
    message = product(weights, "message", 300, 300)
    output = linear(weights, "output", ATOM_FEATURES + 300, 300)
    finish = regression(weights, 300, 300, torch.relu_)

    def collate(samples: Samples) -> Loss:
        batch = Molecules(weights, samples)
        edges = len(batch.sources)
        inputs = torch.cat(
            [batch.atoms[batch.sources], stacked(samples, "edges", BOND_FEATURES)], 1
        )
        reverses = torch.arange(edges) ^ 1
        incoming = summation(weights.settings, None, batch.targets, edges, len(batch.atoms))

        def loss() -> Tensor:
            first = start(inputs)
            states = first.relu()
            for _ in range(2):
                heard = incoming(states).index_select(0, batch.sources)
                states = message(heard.sub_(states.index_select(0, reverses))).add_(first).relu_()
            atoms = output(torch.cat([batch.atoms, incoming(states)], 1)).relu_()
            return finish(batch.mean(atoms), batch.properties)

        return loss

    return collate


def encoder_layer(weights: Weights, name: str) -> Callable[[Tensor, Layer], Tensor]:
    """Its second argument is the attention, from queries, keys and values side by side."""
    attention = f"{name}.self_attn"
    project = weights.linear(
        initial(f"{attention}.in_proj_weight", 384, 128), initial(f"{attention}.in_proj_bias", 384)
    )
    mix = linear(weights, f"{attention}.out_proj", 128, 128)
    widen, narrow = (
        linear(weights, f"{name}.linear1", 128, 256),
        linear(weights, f"{name}.linear2", 256, 128),
    )
    first, second = (layer_norm(weights, f"{name}.norm{i}", 128) for i in (1, 2))

    def encode(x: Tensor, attend: Layer) -> Tensor:
        x = first(mix(attend(project(x))).add_(x))
        return second(narrow(functional.gelu(widen(x))).add_(x))

    return encode


def padded_attention(sizes: list[int]) -> Layer:
    """Rows stay packed for everything else."""
    lengths = torch.tensor(sizes)
    real = torch.arange(max(sizes)) < lengths[:, None]
    places = real.flatten().nonzero()[:, 0]
    rows = torch.zeros(real.numel(), dtype=torch.int64).index_copy_(
        0, places, torch.arange(sum(sizes))
    )
    mask = torch.zeros(real.shape).masked_fill_(~real, -torch.inf)[:, None, None, :]

    def attend(packed: Tensor) -> Tensor:
        padded = packed.index_select(0, rows).view(len(sizes), -1, 3, 4, 32)
        result = functional.scaled_dot_product_attention(*padded.permute(2, 0, 3, 1, 4), mask)
        return result.transpose(1, 2).reshape(-1, 128).index_select(0, places)

    return attend


def transformer(weights: Weights) -> Collate:
    words = weights.table(initial("embedding.weight", 5000, 128))
    positions = weights.add(initial("positions.weight", 128, 128))
    layers = [encoder_layer(weights, f"layer{i}") for i in range(2)]
    classify = linear(weights, "classifier", 384, 3)

    def collate(samples: Samples) -> Loss:
        sentences = [sample[key] for key in ("first", "second") for sample in samples]
        sizes = [len(sentence) for sentence in sentences]
        ids = torch.tensor([word for sentence in sentences for word in sentence], device="cpu")
        places = torch.cat([torch.arange(size) for size in sizes])
        attend, mean = padded_attention(sizes), mean_pooling(weights.settings, sizes)
        labels = torch.tensor([sample["label"] for sample in samples])

        def loss() -> Tensor:
            x = words(ids) + positions.index_select(0, places)
            for layer in layers:
                x = layer(x, attend)
            u, v = mean(x).chunk(2)
            return functional.cross_entropy(classify(torch.cat([u, v, u * v], 1)), labels)

        return loss

    return collate


def tree_convolution(weights: Weights) -> Collate:
    widths = (32, 256, 128, 64)
    layers = [linear(weights, f"convolution{i}", 3 * widths[i], widths[i + 1]) for i in range(3)]
    finish = regression(weights, 64, 32, functional.leaky_relu_)

    def collate(samples: Samples) -> Loss:
        nodes, costs = stacked(samples, "rows", 32), targets_of(samples)
        sizes = [len(sample["rows"]) // 32 for sample in samples]
        starts = list(accumulate(sizes, initial=0))
        triples = torch.tensor(
            [j and starts[i] + j for i, each in enumerate(samples) for j in each["triples"]]
        )
        trees, counts = owners(sizes), torch.tensor(sizes, dtype=torch.float32)[:, None]
        by_tree = summation(weights.settings, None, trees, len(trees), len(sizes))
        per_column = trees[:, None].expand(-1, 64)

        def standardize(x: Tensor) -> Tensor:
            elements = counts * x.shape[1]
            centred = x - (by_tree(x.sum(1, keepdim=True)) / elements).index_select(0, trees)
            variance = by_tree(centred.square().sum(1, keepdim=True)) / (elements - 1)
            return centred * (variance + 1e-5).rsqrt().index_select(0, trees)

        def loss() -> Tensor:
            x = nodes
            for layer in layers:
                joined = functional.pad(x, (0, 0, 1, 0)).index_select(0, triples)
                x = functional.leaky_relu_(standardize(layer(joined.view(len(nodes), -1))))
            pooled = x.new_full((len(sizes), 64), -torch.inf).scatter_reduce(
                0, per_column, x, "amax"
            )
            return finish(pooled, costs)

        return loss

    return collate


def one_layer(weights: Weights) -> Collate:
    layer = linear(weights, "layer", 64, 64)

    def collate(samples: Samples) -> Loss:
        rows = stacked(samples, "rows", 64)
        return lambda: layer(rows).mean()

    return collate


MODELS: dict[str, Callable[[Weights], Collate]] = {
    "gin": gin,
    "gat": gat,
    "d-mpnn": d_mpnn,
    "transformer": transformer,
    "tree-convolution": tree_convolution,
    "linear": one_layer,
}
