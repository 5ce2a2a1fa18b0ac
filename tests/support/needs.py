"""What some tests need of the machine. In CI, its absence is a failure. So is a missing marker, anywhere."""

import os
import sys
from pathlib import Path

import pytest

from cachepin.engine.setup.install import is_installed
from scripts.install_test_tools import CALLING_MODEL, LLAMA_CPP_SOURCE, MODELS
from scripts.isolated import REPOSITORY, tools_folder

TOOLS = tools_folder()
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals, modes, links or a shell")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")


running_test = None
"""Set by conftest.py. A benchmark has none."""


def need(present, what, *, marker):
    if running_test and not running_test.get_closest_marker(marker):
        pytest.fail(f"This test needs {what}, so it is no quick test. Give it @pytest.mark.{marker}.")
    if not present:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"needs {what}; `python3 run_tests.py --all` sets it up")


def tool(relative, *, marker="tool") -> Path:
    need((TOOLS / relative).exists(), relative, marker=marker)
    return TOOLS / relative


def model_file(name) -> Path:
    need(is_installed(), "the engine", marker="engine")
    return tool((CALLING_MODEL if name == "granite-q8" else MODELS) / f"{name}.gguf", marker="engine")


def llama_file(relative) -> Path:
    need(is_installed(), "the engine", marker="engine")
    return tool(LLAMA_CPP_SOURCE / "models" / relative, marker="engine")


def shared_data(name) -> Path:
    path = REPOSITORY.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the real data set {name} is not beside this checkout")
    return path
