#!/usr/bin/env python3
"""Trains a binary tree-LSTM on labelled trees, and exports it for copse-serve-exported."""

import argparse
import sys

import copse
from copse import Expr, LstmState


class Model:
    """Written for one node. Copse finds the batches."""

    def __init__(self, trees: list[copse.Tree], embed: int, hidden: int) -> None:
        nodes = [node for tree in trees for node in tree]
        self.words = copse.Vocabulary(["", *sorted({node.word for node in nodes} - {""})])
        self.labels = copse.Vocabulary(sorted({node.label for node in nodes} - {""}))
        self.parameters = copse.ParameterSet(seed=1)
        self.embedding = copse.Embedding(self.parameters, "embedding", len(self.words), embed)
        self.lstm = copse.BinaryTreeLstm(self.parameters, embed, hidden)
        self.classifier = copse.Linear(self.parameters, "classifier", hidden, len(self.labels))

    @copse.cell
    def leaf(self, word: Expr) -> LstmState:
        return self.lstm.leaf(self.embedding(word))

    @copse.cell
    def inner(self, left: LstmState, right: LstmState) -> LstmState:
        return self.lstm.inner(left, right)

    @copse.cell
    def logits(self, h: Expr) -> Expr:
        return self.classifier(h)

    @copse.cell
    def loss(self, state: LstmState, label: Expr) -> Expr:
        return copse.cross_entropy(self.logits(state.h), label)

    def losses(self, graph: copse.Graph, tree: copse.Tree) -> list[Expr]:
        """That of each node with a label."""
        words = [self.words.find(node.word) if node.word else None for node in tree]
        labels = [self.labels.find(node.label) for node in tree]
        return copse.fold(
            graph, tree, self.leaf, self.inner, inputs=words, head=self.loss, targets=labels
        )


def train(model: Model, trees: list[copse.Tree], epochs: int, batch_size: int) -> None:
    executor = copse.Executor()
    optimizer = copse.Optimizer(executor, model.parameters, copse.Adagrad(0.05))
    for epoch in range(epochs):
        total = 0.0
        order = copse.training.shuffled_order(len(trees), 1, epoch)
        for batch in copse.training.batches(order, batch_size):
            with copse.Graph(executor) as graph:
                if losses := [loss for i in batch for loss in model.losses(graph, trees[i])]:
                    loss = copse.sum(losses)
                    (loss / len(batch)).backward()
                    total += loss.item()
                    optimizer.step()
        print(f"epoch {epoch + 1}: loss {total / len(trees):.3f} per tree")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", help="a treebank of brackets, CoNLL-U or JSON")
    parser.add_argument("--out", required=True, help="the file to export the model to")
    for name, default in {"epochs": 2, "batch": 25, "embed": 300, "hidden": 150}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    options = parser.parse_args()

    copse.check_writable(options.out)
    trees = [copse.binarize(tree) for tree in copse.TreeReader(options.trees)]
    if not any(node.label for tree in trees for node in tree):
        sys.exit(f"{options.trees}: there is no labelled node to learn from")
    model = Model(trees, options.embed, options.hidden)
    train(model, trees, options.epochs, options.batch)

    word, h = copse.CellInputType((), "int64"), copse.CellInputType(options.hidden)
    cells = {
        "leaf": model.leaf.with_inputs(word),
        "inner": model.inner.with_inputs((h, h), (h, h)),
        "logits": model.logits.with_inputs(h),
    }
    metadata = {"words": model.words.to_json(), "labels": model.labels.to_json()}
    copse.export_model(options.out, cells, metadata=metadata)


if __name__ == "__main__":
    try:
        main()
    except copse.Error as error:
        sys.exit(str(error))
