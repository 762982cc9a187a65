"""Written against release 1.1. It must run as it is, in a folder with the stored files."""

import functools
import json
from typing import Any

import numpy as np

import copse


class Model:
    def __init__(self, words: int) -> None:
        self.parameters = copse.ParameterSet(seed=1)
        self.embed = copse.Embedding(self.parameters, "embed", words, 8, copse.init.normal(1))
        self.lstm = copse.BinaryTreeLstm(self.parameters, 8, 8, prefix="lstm.")
        self.classify = copse.Linear(self.parameters, "classify", 8, 3, bias=False)

    @copse.cell
    def leaf(self, word: copse.Expr) -> copse.LstmState:
        return self.lstm.leaf(self.embed(word))

    @copse.cell
    def inner(self, left: copse.LstmState, right: copse.LstmState) -> copse.LstmState:
        return self.lstm.inner(left, right)

    @copse.cell
    def logits(self, state: copse.LstmState, training: bool = False) -> copse.Expr:
        return self.classify(copse.dropout(state.h, 0.1, training))

    @copse.cell
    def loss(self, state: copse.LstmState, label: copse.Expr) -> copse.Expr:
        return copse.cross_entropy(self.logits(state, training=True), label)


executor = copse.Executor(threads=2, policy="automatic", precision=copse.Precision.float32, seed=1)
trees = copse.read_trees("trees.txt", format="brackets")
words = copse.Vocabulary()
ids = [[words.add(node.word) if node.word else None for node in tree] for tree in trees]
model = Model(len(words))


def fold(graph: copse.Graph, i: int, **options: Any) -> list[Any]:
    return copse.fold(graph, trees[i], model.leaf, model.inner, inputs=ids[i], **options)


def predict() -> np.ndarray:
    head = functools.partial(model.logits, training=False)
    with copse.Graph(executor) as graph:
        return np.stack(graph.infer([fold(graph, i, head=head)[-1] for i in range(len(trees))]))


# Training.
optimizer = copse.Optimizer(executor, model.parameters, copse.Adam(0.05), clip_norm=5)
for epoch in range(60):
    optimizer.set_rate_factor(copse.training.cosine_decay(epoch, 60, 0.1))
    for batch in copse.training.batches(copse.training.shuffled_order(len(trees), 1, epoch), 3):
        with copse.Graph(executor) as graph, copse.Scope(graph, "tree"):
            losses = []
            for i in batch:
                labels = [int(node.label) for node in trees[i]]
                losses += fold(graph, i, head=model.loss, targets=labels)
            copse.mean(losses).backward()
            optimizer.step()
logits = predict()
assert logits.argmax(1).tolist() == [int(tree[tree.root()].label) for tree in trees]

# Checkpoints.
checkpoint = copse.Checkpoint(metadata={"words": words.to_json()})
checkpoint.add("model.", model.parameters.state())
checkpoint.add("optimizer.", optimizer.state())
copse.save_checkpoint("run.safetensors", checkpoint)
model = Model(len(words))
model.parameters.load(copse.load_checkpoint("run.safetensors").group("model."))
assert np.array_equal(predict(), logits)

# Export.
state = copse.LstmState(copse.CellInputType(8), copse.CellInputType(8))  # type: ignore[arg-type]
copse.export_model(
    "new.safetensors",
    {
        "leaf": model.leaf,
        "inner": model.inner,
        "logits": model.logits.with_inputs(state, training=True),
    },
    metadata={"words": words.to_json()},
)
for path in ("new.safetensors", "python.model"):
    loaded = copse.ExportedModel(path)
    known = copse.Vocabulary.from_json(loaded.metadata["words"])
    with copse.Graph(executor) as graph:
        left, right = (loaded.cell("leaf")(graph.index(known.add(w))) for w in ("not", "dull"))
        assert loaded.cell("logits")(*loaded.cell("inner")(*left, *right)).value().argmax() == 2

# Values, and samples that branch on them.
with copse.Graph(executor) as graph:
    x = graph.input(np.arange(6).reshape(2, 3))
    assert np.asarray(copse.sum(2 * x[:, 1:] - 1, dims=0)).tolist() == [8, 12]
    assert np.from_dlpack(x @ np.ones(3, np.float32)).tolist() == [3, 12]

    def halvings(i: int) -> int:
        y, count = graph.input([2.0**i]), 0
        while y > 1:
            y, count = y / 2, count + 1
        return count

    assert copse.for_each_sample(graph, 4, halvings) == [0, 1, 2, 3]
    store = copse.ValueStore(executor, capacity=1 << 20)
    store.keep(7, x + 1).value()
try:
    x.value()
except copse.Error:
    found = store.find(copse.Graph(executor), 7)
    assert found is not None and copse.sum(found).item() == 21
else:
    raise AssertionError("a value outlived its graph")

profile = executor.profile()
assert json.loads(copse.to_json(profile))["kernels"] == profile.kernels > 0
print("passed")
