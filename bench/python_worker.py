"""Times the binary tree-LSTM in Copse's Python module. See worker.h for the protocol."""

import argparse
import math
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import copse
from copse import Expr, Graph, LstmState
from protocol import LEARNING_RATE, answer_with
from pytorch.treebank import Tree, read_treebank


class Example(NamedTuple):
    nodes: list[tuple[int, int, int, int]]  # Each one's word, label and two children.
    tree: copse.Tree
    words: list[int | None]
    labels: list[int]


def prepare(nodes: Tree) -> Example:
    tree = copse.Tree()
    for node in nodes:
        tree.add(copse.Tree.Node(), [] if node.word >= 0 else [node.left, node.right])
    words = [node.word if node.word >= 0 else None for node in nodes]
    plain = [(node.word, node.label, node.left, node.right) for node in nodes]
    return Example(plain, tree, words, [node.label for node in nodes])


def initial(name: str, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """A parameter's first value, by the formula of initial_weights.cpp."""
    prime, multiplier = 2147483647, 1327217885
    start = 0
    for letter in name.encode():
        start = (start * 131 + letter) % prime
    limit = 1 if name == "embedding.weight" else math.sqrt(3 / shape[-1])
    scattered = np.arange(start, start + math.prod(shape)) ** 2 % prime * multiplier % prime
    return (limit * (2 * scattered / prime - 1)).reshape(shape)


class Model:
    def __init__(self, words: int, labels: int, embed: int, hidden: int) -> None:
        self.parameters = copse.ParameterSet()
        self.embedding = copse.Embedding(self.parameters, "embedding", words, embed)
        self.lstm = copse.BinaryTreeLstm(self.parameters, embed, hidden)
        self.classifier = copse.Linear(self.parameters, "classifier", hidden, labels)
        for parameter in self.parameters:
            parameter.assign(initial(parameter.name, parameter.shape))

    @copse.cell
    def leaf(self, word: Expr) -> LstmState:
        return self.lstm.leaf(self.embedding(word))

    @copse.cell
    def inner(self, left: LstmState, right: LstmState) -> LstmState:
        return self.lstm.inner(left, right)

    @copse.cell
    def loss(self, state: LstmState, label: Expr) -> Expr:
        return copse.cross_entropy(self.classifier(state.h), label)

    # The styles. Each gives the loss of every node.

    def ops(self, graph: Graph, example: Example) -> list[Expr]:
        states: list[tuple[Expr, Expr]] = []
        losses = []
        for word, label, left, right in example.nodes:
            if word >= 0:
                i, o, u = copse.split(self.product("leaf", self.embedding(graph, word)), 3)
                c = copse.sigmoid(i) * copse.tanh(u)
            else:
                (left_h, left_c), (right_h, right_c) = states[left], states[right]
                gates = self.product("inner", copse.cat([left_h, right_h]))
                i, o, u, f, g = copse.split(gates, 5)
                c = copse.sigmoid(i) * copse.tanh(u)
                c = c + copse.sigmoid(f) * left_c + copse.sigmoid(g) * right_c
            states.append((copse.sigmoid(o) * copse.tanh(c), c))
            losses.append(copse.cross_entropy(self.classifier(states[-1][0]), label))
        return losses

    def product(self, layer: str, x: Expr) -> Expr:
        return copse.linear(x, self.parameters[layer + ".weight"], self.parameters[layer + ".bias"])

    def cells(self, graph: Graph, example: Example) -> list[Expr]:
        states: list[LstmState] = []
        losses = []
        for word, label, left, right in example.nodes:
            if word >= 0:
                states.append(self.leaf(graph.index(word)))
            else:
                states.append(self.inner(states[left], states[right]))
            losses.append(self.loss(states[-1], label))
        return losses

    def fold(self, graph: Graph, example: Example) -> list[Expr]:
        _, tree, words, labels = example
        return copse.fold(
            graph, tree, self.leaf, self.inner, inputs=words, head=self.loss, targets=labels
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=Path, required=True, help="a file of trees as integers")
    parser.add_argument("--style", choices=("ops", "cells", "fold"), default="fold")
    parser.add_argument("--workload", choices=["binary"], default="binary")
    parser.add_argument("--mode", choices=("infer", "train"), default="infer")
    parser.add_argument("--limit", type=int, help="the most trees to read")
    for name, default in {"embed": 300, "hidden": 150, "batch": 64, "threads": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    job = parser.parse_args()

    treebank = read_treebank(job.trees, job.limit)
    examples = [prepare(tree) for tree in treebank.trees]
    batches = copse.training.batches(examples, job.batch)
    model = Model(len(treebank.spellings), treebank.labels, job.embed, job.hidden)
    losses_of = getattr(model, job.style)
    executor = copse.Executor(threads=job.threads, reuse_plans=False)
    optimizer = copse.Optimizer(executor, model.parameters, copse.Adagrad(LEARNING_RATE))

    def run_pass() -> dict[str, Any]:
        total = 0.0
        start = time.perf_counter()
        for batch in batches:
            with Graph(executor) as graph:
                losses = [loss for example in batch for loss in losses_of(graph, example)]
                loss = copse.sum(losses) / len(batch)
                if job.mode == "train":
                    loss.backward()
                    optimizer.step()
                total += graph.infer([loss])[0].item() * len(batch)
        return {
            "samples": len(examples),
            "batches": len(batches),
            "loss": total / len(examples),
            "seconds": {"wall": time.perf_counter() - start},
        }

    answer_with(run_pass)


if __name__ == "__main__":
    main()
