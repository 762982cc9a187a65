"""The Python examples of each page run, one after the other."""

import json
import re
import sys

import pytest

import copse


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_examples(page):
    examples = blocks(page, "python")
    assert examples
    exec(compile("\n".join(examples), page, "exec"), {})


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_this_file_knows_every_page_with_examples(root):
    pages = {page.name for page in (root / "docs").rglob("*.md") if blocks(page, "python")}
    assert pages == {"export.md", "file-formats.md", "models.md", "python.md"}


@pytest.mark.parametrize("page", ["README.md", "docs/guides/python.md"])
def test_the_examples_run(root, page):
    run_examples(root / page)


def test_safetensors_reads_a_checkpoint(root, capsys):
    tensors = {"classifier.weight": [[1.0, 2.0]]}
    copse.save_checkpoint("model.safetensors", copse.Checkpoint(tensors, {"model": "binary"}))
    exec(blocks(root / "docs/reference/file-formats.md", "python")[0], {})
    assert capsys.readouterr().out == "binary (1, 2)\n"


def test_weights_from_pytorch_load(root):
    torch = pytest.importorskip("torch")
    run_examples(root / "docs/guides/models.md")
    assert copse.load_checkpoint("model.safetensors").tensors["join.weight"].shape == (32, 64)

    names = {"json": json, "safetensors": sys.modules["safetensors"], "words": [], "labels": ["a"]}
    names["model"] = torch.nn.Linear(1, 1)
    exec(blocks(root / "docs/reference/file-formats.md", "python")[1], names)
    assert copse.load_checkpoint("model.safetensors").metadata["labels"] == '["a"]'


def test_the_exported_format_is_as_its_page_shows(root):
    run_examples(page := root / "docs/guides/export.md")
    cells = json.loads(copse.load_checkpoint("model.safetensors").metadata["copse.cells"])
    assert cells["join"] == json.loads(blocks(page, "json")[0])
