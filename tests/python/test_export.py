import importlib.util
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import copse

TREES = "(1 (0 (0 not) (1 good)) (1 all))\n(0 (0 bad))\n(1 (1 very) (1 (1 good) (0 indeed)))\n"


def test_the_sample_exports_what_cpp_serves_with_the_same_bits(root, programs, graph, tmp_path):
    script, trees, out = root / "samples/python/tree_lstm.py", tmp_path / "t.txt", tmp_path / "m"
    assert len(script.read_text().splitlines()) < 100
    trees.write_text(TREES * 10)
    command = [sys.executable, script, trees, "--out", out, "--epochs", "10"]
    printed = subprocess.check_output(command, text=True)
    first, *_, last = (float(line.split()[3]) for line in printed.splitlines())
    assert last < first / 10

    # The sample's own model, with the weights that it exported.
    spec = importlib.util.spec_from_file_location("tree_lstm", script)
    spec.loader.exec_module(sample := importlib.util.module_from_spec(spec))
    binary = [copse.binarize(tree) for tree in copse.read_trees(trees)]
    model = sample.Model(binary, 300, 150)
    model.parameters.load(copse.load_checkpoint(out).tensors)
    roots = []
    for tree in binary:
        words = [model.words.find(node.word) if node.word else None for node in tree]
        roots.append(
            model.logits(copse.fold(graph, tree, model.leaf, model.inner, inputs=words)[-1].h)
        )

    served = subprocess.check_output([programs / "copse-serve-exported", out, trees], text=True)
    lines = [line.split() for line in served.splitlines()]
    assert_array_equal(np.array([line[1:] for line in lines], np.float32), graph.infer(roots))
    assert [line[0] for line in lines[:3]] == ["1", "0", "1"]


def test_the_sample_names_what_is_wrong_with_its_input(root, tmp_path):
    (tmp_path / "empty").touch()
    for name, message in [("absent", "absent"), ("empty", "no labelled node")]:
        command = [root / "samples/python/tree_lstm.py", tmp_path / name, "--out", tmp_path / "m"]
        done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
        assert done.returncode == 1
        assert message in done.stderr and "Traceback" not in done.stderr


def test_input_types_follow_from_the_calls(graph, random, tmp_path):
    layer = copse.Linear(copse.ParameterSet(), "layer", 4, 2)

    @copse.cell
    def pool(x, targets, *, training):
        sums = copse.segment_sum(layer(x), 0, targets, x.shape[0])
        return {"max": copse.max(copse.dropout(sums, 0.5, training), 0), "first": sums[0]}

    def arguments(rows):
        return graph.input(random(rows, 4)), graph.indices([0] * rows)

    with pytest.raises(copse.Error, match="cell 'pool': it has not been called"):
        copse.export_model(tmp_path / "m", {"pool": pool})
    for rows in (2, 3):
        pool(*arguments(rows), training=True)
    copse.export_model(tmp_path / "m", {"pool": pool}, metadata={"by": "a test"})
    model = copse.ExportedModel(tmp_path / "m")
    assert [each.shape for each in model.input_types("pool")] == [(-1, 4), (-1,)]
    assert (model.cell_names(), model.metadata) == (["pool"], {"by": "a test"})
    given = arguments(8)
    assert_array_equal(model.cell("pool")(*given), list(pool(*given, training=False).values()))
    with pytest.raises(copse.Error, match="takes 2 inputs, but got 1"):
        model.cell("pool")(given[0])

    copse.sum(model.cell("pool", training=True)(*given)[1]).backward()
    assert model.parameters["layer.bias"].grad().tolist() == [8, 8]


def test_a_loaded_cell_may_be_part_of_another(graph, tmp_path):
    vector = copse.CellInputType(2)
    copse.export_model(tmp_path / "m", {"twice": copse.cell(lambda x: 2 * x).with_inputs(vector)})
    twice = copse.ExportedModel(tmp_path / "m").cell("twice")
    outer = copse.cell(lambda x: twice(x) + 1)
    copse.export_model(tmp_path / "m", {"outer": outer.with_inputs(vector), "twice": twice})
    assert copse.ExportedModel(tmp_path / "m").cell("outer")(graph.input([1, 2]))[1].item() == 5


def test_inputs_go_by_the_signature_and_a_loaded_cell_takes_nothing_else(graph, tmp_path):
    x, y, z = (graph.input([each]) for each in (1, 10, 100))
    mix = copse.cell(lambda a, *, named: a + 2 * named["first"] + 3 * named["second"])
    mix(named={"second": z, "first": y}, a=x)
    copse.export_model(tmp_path / "m", {"mix": mix})
    loaded = copse.ExportedModel(tmp_path / "m").cell("mix")
    assert loaded(x, (y, z)).item() == 321
    for misuse in [
        lambda: loaded(x, z=z, y=y),
        lambda: loaded(x, {"second": z, "first": y}),
        lambda: loaded(x, y, z, training=False),
        lambda: loaded(x, y, z, None),
    ]:
        with pytest.raises(copse.Error, match="takes only values, by position"):
            misuse()


def test_export_does_not_guess_between_flags(graph, tmp_path):
    noisy = copse.cell(lambda x, training=True: copse.dropout(x, 0.5, training))
    noisy(graph.zeros(2)), noisy(graph.zeros(2), training=True)
    copse.export_model(tmp_path / "m", {"noisy": noisy})
    noisy(graph.zeros(2), False)
    with pytest.raises(copse.Error, match="cell 'noisy': it has been called with different flags"):
        copse.export_model(tmp_path / "m", {"noisy": noisy})
    with pytest.raises(TypeError, match="metadata are strings"):
        copse.export_model(tmp_path / "m", {}, metadata={"epoch": 3})
