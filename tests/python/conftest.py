import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import copse


@pytest.fixture
def root():
    return Path(__file__).resolve().parents[2]


@pytest.fixture
def programs():
    return Path(os.environ["COPSE_PROGRAMS"])


@pytest.fixture
def executor():
    return copse.Executor(threads=1)


@pytest.fixture
def graph(executor):
    return copse.Graph(executor)


@pytest.fixture
def random():
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape, dtype=np.float32)


@pytest.fixture
def run_script():
    """Runs code in a process of its own, which must end well, and returns what it printed."""

    def run(code):
        code = "import copse, numpy as np\n" + textwrap.dedent(code)
        done = subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, timeout=300
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run
