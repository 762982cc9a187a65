"""What was written against a release keeps working. See docs/reference/compatibility.md."""

import ast
import inspect
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import copse

RELEASES = [Path(__file__).parents[1] / "compatibility" / name for name in ["v1_1"]]


def public_names(owner=copse, prefix=""):
    """Those of the package, and of the modules and classes that it defines."""
    for name in dir(owner) if inspect.ismodule(owner) else vars(owner):
        if name.startswith("_"):
            continue
        member = getattr(owner, name)
        home = (
            member.__name__ if inspect.ismodule(member) else getattr(member, "__module__", "copse")
        )
        if inspect.isclass(owner) or home.startswith("copse"):
            yield prefix + name
            if inspect.ismodule(member) or (inspect.isclass(member) and home.startswith("copse")):
                yield from public_names(member, f"{prefix}{name}.")


def keywords(body, prefix=""):
    """`function(keyword=)` for each argument that can be passed by name."""
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from keywords(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.FunctionDef):
            name = (prefix + node.name).removesuffix(".__init__").removesuffix(".__call__")
            if not any(part.startswith("_") for part in name.split(".")):
                arguments = [each.arg for each in node.args.args + node.args.kwonlyargs]
                yield from (f"{name}({each}=)" for each in arguments if each != "self")


def interface():
    sources = (Path(__file__).parents[2] / "python" / "copse").glob("*.py*")
    named = {each for path in sources for each in keywords(ast.parse(path.read_text()).body)}
    names = set(public_names())
    return names | {each for each in named if each.split("(")[0] in names}


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_released_script_still_runs(release, tmp_path):
    shutil.copytree(release / "stored", tmp_path, dirs_exist_ok=True)
    command = [sys.executable, release / "script.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.stderr, done.stdout) == ("", "passed\n")


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_released_names_and_keywords_remain(release):
    released = set((release / "python_names.txt").read_text().split())
    assert released
    assert released - interface() == set()
