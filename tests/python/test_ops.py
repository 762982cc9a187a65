import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import copse


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def test_every_op_of_the_headers_is_there(root):
    headers = "".join(path.read_text() for path in (root / "include/copse/ops").glob("*.h"))
    names = set(re.findall(r"^(?:\[\[nodiscard\]\] )?(?:Expr|TopK|void) (\w+)\(", headers, re.M))
    assert len(names) > 100
    assert {name for name in names if not hasattr(copse, name)} == {"debug_grad"}


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: x + y - x * y / (abs(y) + 1),
        lambda x, y: (1 - x) * 2 + 3 / (y**2 + 1) + np.float32(2) * -x,
        lambda x, y: x @ y[0],
        lambda x, y: (x > y) | ~(x <= 0) & (x != y),
        lambda x, y: x[-1, 1:],
        lambda x, y: x[::2, None, :-1],
        lambda x, y: x[..., 2],
        lambda x, y: x[[2, 0, -1]],
        lambda x, y: 2**x,
        lambda x, y: np.ones((2, 3), "f") @ (np.arange(4, dtype="f") - x) * np.ones(4, "f"),
        lambda x, y: x[:, np.array([1, 1])],
    ],
)
def test_operators_and_subscripts_mean_what_they_do_in_numpy(graph, random, function):
    x, y = random(3, 4), random(3, 4)
    value, expected = function(graph.input(x), graph.input(y)).value(), function(x, y)
    assert (value.shape, value.dtype) == (expected.shape, expected.dtype)
    assert_allclose(value, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda x: copse.sum(x, 0, keepdim=True), lambda x: x.sum(0, keepdims=True)),
        (lambda x: copse.sum(list(x)), lambda x: x.sum(0)),
        (lambda x: copse.mean(x), np.mean),
        (lambda x: copse.var(x, (0, 1), correction=0), np.var),
        (lambda x: copse.argmax(x, dim=1), lambda x: x.argmax(1)),
        (lambda x: copse.topk(x, 2).values, lambda x: -np.sort(-x)[:, :2]),
        (lambda x: copse.softmax(x), softmax),
        (lambda x: copse.softmax(list(x))[1], lambda x: softmax(x, 0)[1]),
        (lambda x: copse.split(x, 2, dim=1)[1], lambda x: x[:, 2:]),
        (lambda x: copse.cat([x, x], dim=1), lambda x: np.hstack([x, x])),
        (lambda x: copse.reshape(x, (-1, 2)), lambda x: x.reshape(-1, 2)),
        (lambda x: copse.clamp(x, -0.5, 1), lambda x: x.clip(-0.5, 1)),
        (lambda x: copse.where(x > 0, 1.0, x), lambda x: np.where(x > 0, 1, x)),
        (lambda x: copse.masked_select(x, x > 0), lambda x: x[x > 0]),
        (lambda x: copse.to(x, "int64"), lambda x: x.astype(int)),
        (lambda x: copse.mse_loss(x, 2 * x, "sum"), lambda x: (x**2).sum()),
        (lambda x: copse.cross_entropy(x[0], 3), lambda x: -np.log(softmax(x[0])[3])),
        (
            lambda x: copse.scaled_dot_product_attention(x, x, x, scale=1),
            lambda x: softmax(x @ x.T) @ x,
        ),
    ],
)
def test_each_kind_of_argument_reaches_its_op(graph, random, ours, theirs):
    x = random(3, 4)
    assert_allclose(ours(graph.input(x)).value(), theirs(x), rtol=1e-5)


@pytest.mark.parametrize(
    ("given", "dtype"),
    [
        (np.arange(6, dtype=np.float32).reshape(2, 3).T, np.float32),
        (np.arange(6.0)[::-2], np.float64),
        (np.arange(3, dtype=">f4"), np.float32),
        (np.arange(3, dtype=np.float16), np.float16),
        (np.arange(3, dtype=np.uint8), np.int64),
        (np.broadcast_to(np.int32(7), (2, 2)), np.int64),
        (np.array([True, False]), np.bool_),
        (np.zeros((0, 3), np.float32), np.float32),
        (np.float64(2), np.float64),
        ([[1.5, 2]], np.float32),
        (3, np.int64),
    ],
)
def test_arrays_go_in_and_out(graph, given, dtype):
    x = graph.constant(given)
    for value in (x.value(), np.asarray(x), np.from_dlpack(x)):
        assert (value.dtype, value.shape) == (dtype, np.shape(given))
        assert_array_equal(value, given)


def test_anything_with_dlpack_goes_in(graph):
    class Foreign:
        def __dlpack__(self, **options):
            return np.arange(3, dtype=np.int16).__dlpack__(**options)

        def __dlpack_device__(self):
            return 1, 0

    assert_array_equal(graph.input(Foreign()), [0, 1, 2])


def test_pytorch_tensors_and_weights(graph):
    torch = pytest.importorskip("torch")
    theirs, parameters = torch.nn.GRU(3, 2), copse.ParameterSet()
    ours = copse.Gru(parameters, "", 3, 2)
    parameters.load(theirs.state_dict())
    x = torch.randn(3, 5).t()
    assert_allclose(torch.from_dlpack(ours(graph.input(x))[0]), theirs(x)[0].detach(), atol=1e-6)
    assert graph.constant(x.bfloat16()).dtype == copse.DType.bfloat16
    assert_array_equal(graph.input(x.bfloat16()), x.bfloat16().float())
    assert_array_equal(graph.input(x.requires_grad_()), x.detach())


def test_gradients_hooks_and_contexts(graph):
    x, seen = graph.parameter([1.0, 2.0]), []
    with copse.NoGrad(graph), copse.Scope(graph, "frozen"):
        constant = x * 3
    y = copse.on_grad(x * x, lambda gradient: seen.append((gradient.tolist(), x.value()[0])))
    copse.sum(2 * y + constant).backward()
    assert x.grad().tolist() == [4, 8]
    assert seen == [([2, 2], 1)]
    assert (y.requires_grad, constant.requires_grad) == (True, False)


def test_errors_keep_their_messages(graph):
    with pytest.raises(copse.Error, match=r"add: shapes \[2\] and \[3\] do not broadcast"):
        graph.zeros(2) + graph.zeros(3)
    with pytest.raises(copse.Error, match="Policy: 'best' is none of"):
        copse.Executor(policy="best")
    with pytest.raises(copse.Error, match="indices: takes integers"):
        graph.indices([0.5])
    with pytest.raises(TypeError, match="expected real numbers"):
        graph.input(["one"])


def test_what_would_silently_mean_something_else_is_refused(graph):
    x = graph.parameter([[1.0, 2], [3, 4]])
    for misuse, message in [
        (lambda: graph.input([copse.sum(x), copse.mean(x)]), "copse.stack"),
        (lambda: graph.constant(x), "copse.stack"),
        (lambda: x[[0, 1], [0, 1]], "use `gather`"),
        (lambda: x[x > 1], "masked_select"),
    ]:
        with pytest.raises(TypeError, match=message):
            misuse()
    assert (int(copse.argmax(x)), f"{x[0, 1]:.2f}") == (3, "2.00")


def test_parameters_are_operands_and_tables(graph):
    parameters = copse.ParameterSet()
    weight = parameters.add("weight", (2, 2), copse.init.constant(3))
    copse.sum(weight @ graph.input([1, 2])).backward()
    assert weight.grad().tolist() == [[1, 2], [1, 2]]
    assert "weight" in parameters and "bias" not in parameters
    shapes = [graph.lookup(weight, ids).shape for ids in (np.int32(1), np.array([1]), [], [[0]])]
    assert shapes == [(2,), (1, 2), (0, 2), (1, 1, 2)]
