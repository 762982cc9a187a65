"""Training, files, the store and the profiler, as Python sees them."""

import html
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import copse


@pytest.mark.parametrize("method", [copse.Sgd(0.1, 0.5), copse.Adagrad(0.5), copse.Adam(0.1), None])
def test_each_method_learns_and_resumes(executor, random, tmp_path, method):
    x = random(16, 3)

    def start():
        parameters = copse.ParameterSet()
        layer = copse.Linear(parameters, "layer", 3, 1)
        optimizer = copse.Optimizer(executor, parameters, method or copse.Sgd(0.3), clip_norm=5)
        options = copse.KfacOptions()
        options.kl_clip = 1  # The default suits a classifier, and would hold this back.
        kfac = None if method else copse.Kfac(executor, parameters, options)
        parts = {"model.": parameters, "optimizer.": optimizer} | ({"kfac.": kfac} if kfac else {})

        def step():
            graph = copse.Graph(executor)
            loss = copse.mse_loss(layer(graph.input(x)), graph.input(x @ [1, 2, 3]))
            loss.backward()
            if kfac:
                kfac.precondition(len(x), copse.Kfac.LEARNING_RATE)
            optimizer.step()
            return loss.item()

        return parts, step

    parts, step = start()
    losses = [step() for _ in range(80)]
    assert losses[-1] < losses[0] / 20
    checkpoint = copse.Checkpoint(metadata={"step": "80"})
    for prefix, part in parts.items():
        checkpoint.add(prefix, part.state())
    copse.save_checkpoint(tmp_path / "run", checkpoint)
    loaded = copse.load_checkpoint(tmp_path / "run")
    assert loaded.metadata == {"step": "80"}
    parts, resumed_step = start()
    for prefix, part in parts.items():
        part.load(loaded.group(prefix))
    assert [resumed_step(), resumed_step()] == [step(), step()]


def test_layers_have_the_shapes_of_their_cpp_twins(graph, random):
    weights, x = copse.ParameterSet(), graph.input(random(5, 4))
    outputs, (h, _) = copse.Lstm(weights, "lstm", 4, 3, layers=2, bidirectional=True)(x)
    assert (outputs.shape, h.shape) == ((5, 6), (4, 3))
    lstm, gru = copse.LstmCell(weights, "cell", 4, 3), copse.GruCell(weights, "gru", 4, 2)
    assert lstm(x[0], lstm.initial(graph)).c.shape == (3,)
    assert gru(x[0], gru.initial(graph)).shape == (2,)
    assert copse.MultiheadAttention(weights, "attention", 4, 2)(x[:2], x).shape == (2, 4)
    encoder = copse.TransformerEncoderLayer(weights, "encoder", 4, 2, 8, activation="gelu")
    assert_allclose(encoder(x, causal=True)[:2], encoder(x[:2], causal=True), atol=1e-6)
    assert_allclose(copse.mean(copse.LayerNorm(weights, "norm", 4)(x), 1), 0, atol=1e-6)
    norm = copse.BatchNorm(weights, "batch", 4, momentum=1)
    graph.infer(norm([x[:2], x[2:]], training=True))
    assert_allclose(norm.running_mean.value(), x.value().mean(0), atol=1e-6)
    assert [each.name for each in weights.group("norm")] == ["norm.weight", "norm.bias"]


def test_trees_vocabularies_and_word_vectors(tmp_path):
    path = tmp_path / "trees.txt"
    path.write_text("(1 (0 a) (0 b) (0 é))\n(1 (0 x)))\n(2 c)\n", encoding="utf-8-sig")
    with pytest.raises(copse.Error, match=r"trees\.txt:2: found"):
        copse.read_trees(path)
    errors = []
    trees = copse.read_trees(path, format="brackets", on_invalid=errors.append)
    assert (len(errors), trees[-1][0].word) == (1, "c")
    assert [node.word for node in trees[0]] == ["a", "b", "é", ""]
    assert trees[0].children(trees[0].root()) == [0, 1, 2]
    assert copse.binarize(trees[0]).is_binary()

    words = copse.Vocabulary(["a", "é"])
    assert list(copse.Vocabulary.from_json(words.to_json())) == ["a", "é"]
    path.write_text("é 1 2\nz 3 4\n", encoding="utf-8")
    table, found = copse.read_word_vectors(path, words, np.zeros((2, 2)))
    assert (table.tolist(), found) == ([[0, 0], [1, 2]], 1)
    table, _ = copse.extend_with_word_vectors(path, words, table)
    assert table[words.find("z")].tolist() == [3, 4]


def test_a_store_outlives_graphs(executor):
    store, first = copse.ValueStore(executor, 1 << 16), copse.Graph(executor)
    assert store.find(first, 7) is None
    store.keep(7, first.input([1, 2]) * 2).value()
    assert_array_equal(store.find(copse.Graph(executor), 7), [2, 4])
    assert (store.stats().hits, store.stats().misses) == (1, 1)


def test_a_profile_names_python_lines_and_shows_in_a_notebook(executor, graph):
    for i in range(20):
        line = sys._getframe().f_lineno + 1
        copse.tanh(graph.input([i])).item()
    profile = executor.profile()
    assert profile.findings[0].place == f"test_library.py:{line}"
    assert json.loads(copse.to_json(profile))["efficiency"] == profile.efficiency
    assert "for_each_sample" in str(profile)
    assert copse.to_html(profile) in html.unescape(profile._repr_html_())
    saved = copse.profile_from_json(copse.to_json(profile))
    assert "1.00" in copse.compare_profiles(saved, profile)


def test_the_stubs_are_those_of_the_module(root, tmp_path):
    """After a change to the bindings, run the same command with `-o python/copse/_core.pyi`."""
    written = tmp_path / "_core.pyi"
    command = ["-m", "nanobind.stubgen", "-q", "-P", "-m", "copse._core", "-o", written]
    subprocess.run([sys.executable, *command], check=True)
    assert written.read_text() == Path(root / "python/copse/_core.pyi").read_text()


def test_all_that_is_public_has_a_docstring():
    public = {name: each for name, each in vars(copse).items() if not name.startswith("_")}
    assert [name for name, each in public.items() if len(each.__doc__ or "") < 10] == []
