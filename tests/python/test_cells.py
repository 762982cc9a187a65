import copy
import functools
import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import copse


class Model:
    def __init__(self, seed=0):
        self.parameters = copse.ParameterSet(seed)
        self.embed = copse.Embedding(self.parameters, "embed", 9, 4, copse.init.normal(1))
        self.lstm = copse.ChildSumTreeLstm(self.parameters, 4, 3)
        self.traces = 0

    def plain(self, word, *children):
        self.traces += 1
        return self.lstm(copse.dropout(self.embed(word), 0.25), children)

    node = copse.cell(plain)

    @copse.cell
    def loss(self, state, label):
        return copse.cross_entropy(state.h, label)


def test_a_cell_is_traced_once_and_records_one_node_with_dropout(graph):
    traces = []

    @copse.cell
    def noisy(x, training=True):
        traces.append(training)
        return copse.tanh(copse.dropout(x * 2, 0.5, training))

    x = graph.full(64, 1)
    first, second = noisy(x), noisy(x)
    assert graph.size() == 3
    assert set(first.value().tolist()) == set(second.value().tolist()) != {0}
    assert (first.value() != second.value()).any()
    assert noisy(x, training=False).value().all()
    assert noisy(graph.zeros(2)).shape == (2,)
    assert traces == [True, False, True]
    assert noisy.__name__ == "noisy"


def test_arguments_and_results_keep_their_nesting(graph):
    @copse.cell
    def mix(state, parts, *, named):
        assert isinstance(state, copse.LstmState) and parts[1] is None and named["how"] == "é"
        return [state.h + parts[0], {"c": (state.c * named["by"], None)}]

    x = graph.input([1, 2])
    first, rest = mix(
        copse.LstmState(x, -x), [np.ones(2, "f"), None], named={"by": 0.5, "how": "é"}
    )
    assert first.value().tolist() == [2, 3]
    assert rest["c"][0].value().tolist() == [-0.5, -1]
    assert rest["c"][1] is None


def test_each_object_has_its_own_traces_and_can_be_freed(graph):
    one, other = Model(1), Model(2)
    values = [model.node(graph.index(3)).h.value() for model in (one, other)]
    assert (values[0] != values[1]).any()
    twin = copy.copy(one)
    twin.node(graph.index(3))
    assert (one.traces, twin.traces) == (1, 2)
    watch = weakref.ref(other)
    del other
    gc.collect()
    assert watch() is None


def test_fold_gives_the_bits_and_gradients_of_a_plain_loop():
    parents, words, labels = [2, 2, -1, 2, 3], np.array([1, 2, 3, 1, 8]), [0, None, 2, 1, 1]
    tree = copse.Tree.from_parents(parents)
    order = [tree.source_index(node) for node in range(len(tree))]

    def by_loop(model, graph):
        states = []
        for node, source in enumerate(order):
            children = [states[child] for child in tree.children(node)]
            states.append(model.plain(graph.index(words[source]), *children))
        by_source = [states[order.index(source)] for source in range(len(order))]
        pairs = zip(by_source, labels, strict=True)
        return [copse.cross_entropy(state.h, label) for state, label in pairs if label is not None]

    def by_fold(model, graph):
        return copse.fold(graph, parents, model.node, inputs=words, head=model.loss, targets=labels)

    outcomes = []
    for style in (by_loop, by_fold):
        model, graph = Model(), copse.Graph(copse.Executor())
        losses = style(model, graph)
        copse.sum(losses).backward()
        outcomes.append((graph.infer(losses), model.embed.weight.grad()))
    assert_array_equal(outcomes[0][0], outcomes[1][0])
    np.testing.assert_allclose(outcomes[0][1], outcomes[1][1], atol=1e-6)


def test_fold_takes_a_deep_tree_and_the_rows_of_a_matrix(graph):
    depth = 100_000
    add = copse.cell(lambda x, *below: x + below[0] if below else x)
    states = copse.fold(graph, range(-1, depth - 1), add, inputs=np.ones((depth, 1), "f"))
    assert states[0].item() == depth
    tree = copse.Tree.from_parents([-1, 0])
    assert copse.fold(graph, tree, add, inputs=graph.input([[2], [3]]))[-1].item() == 5


def test_fold_passes_keywords_and_takes_float64_as_float32(graph):
    node = copse.cell(lambda x, *below, sign="+": copse.sum([x if sign == "+" else -x, *below]))
    negated = functools.partial(node, sign="-")
    root, _ = copse.fold(graph, [-1, 0], node, negated, inputs=np.array([[1.0], [5.0]]))
    assert (root.item(), root.dtype) == (4, copse.DType.float32)


def test_misuse_of_cells_is_named(graph):
    x, negate = graph.input([1]), copse.cell(lambda y: -y)
    other = copse.Graph(copse.Executor()).input([1])
    for function, message in [
        (lambda y: y + x, "must not use an Expr or a Graph from outside"),
        (lambda y: graph.clear(), "must not use an Expr or a Graph from outside"),
        (lambda y: x, "must not use an Expr or a Graph from outside"),
        (lambda y: other, "returned an Expr from outside"),
        (lambda y: y if y > 0 else -y, "must not read a value"),
        (lambda y: y.graph.input([1]), "must not copy in a constant"),
        (lambda y: 1, "must return values"),
        (lambda y: None, "at least one value"),
    ]:
        with pytest.raises(copse.Error, match=message):
            copse.cell(function)(x)
    with pytest.raises(ZeroDivisionError):
        copse.cell(lambda y: 1 / 0)(x)
    with pytest.raises(copse.Error, match=r"graph\.index"):
        negate(3)
    with pytest.raises(copse.Error, match="2 nodes, but there are 1 inputs"):
        copse.fold(graph, [-1, 0], negate, inputs=[x])
    with pytest.raises(copse.Error, match="node 0 is a leaf, but has no input"):
        copse.fold(graph, [-1], negate, inputs=[None])
    with pytest.raises(TypeError, match=r"make one with copse\.cell"):
        copse.fold(graph, [-1], abs, inputs=[x])
    assert negate(x).item() == -1


def test_samples_that_branch_run_as_one_batch(executor, graph):
    def halvings(i):
        x, count = graph.input([2.0**i]), 0
        with copse.Scope(graph, f"parity {i % 2}"):
            while x > 1:
                x, count = x / 2, count + 1
        return count

    assert copse.for_each_sample(graph, 8, halvings) == list(range(8))
    profile = executor.profile()
    assert profile.evaluations == 8
    assert all("/" not in scope.name for scope in profile.scopes)
    assert all(finding.cause != copse.Finding.Cause.reads for finding in profile.findings)


def test_a_sample_keeps_its_own_context_and_its_own_error(graph):
    weight = graph.parameter([1.0])

    def sample(i):
        if i == 0:
            with copse.NoGrad(graph):
                (weight + 1).item()
                return (weight * 2).requires_grad
        try:
            weight[graph.indices([i - 1])].item()
        except copse.Error as error:
            return str(error)
        return (weight * 2).requires_grad

    first, second, third = copse.for_each_sample(graph, 3, sample)
    assert (first, second) == (False, True)
    assert "index 1 is outside" in third and "sample 2" in third


def test_nested_samples_batch_and_an_exception_ends_the_others(executor, graph):
    def outer(i):
        return copse.for_each_sample(graph, 3, lambda j: (graph.input([i]) + j).item())

    assert copse.for_each_sample(graph, 2, outer) == [[0, 1, 2], [1, 2, 3]]
    assert executor.profile().evaluations == 1
    ended = []

    def failing(i):
        try:
            return (graph.input([i]) * 2).item() if i < 2 else {}["absent"]
        finally:
            ended.append(i)

    with pytest.raises(KeyError):
        copse.for_each_sample(graph, 9, failing)
    assert ended == [2, 0, 1]
