"""The Python examples of each page run, one after the other."""

import json
import re

import pytest

import copse


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_examples(page):
    examples = blocks(page, "python")
    assert examples
    exec(compile("\n".join(examples), page, "exec"), {})


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_run(root, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(root / page)


def test_the_exported_format_is_as_its_page_shows(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page := root / "docs/export.md")
    cells = json.loads(copse.load_checkpoint("model.safetensors").metadata["copse.cells"])
    assert cells["join"] == json.loads(blocks(page, "json")[0])
