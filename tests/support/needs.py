"""What some tests need of the machine. In CI, its absence is a failure."""

import os
import sys
from pathlib import Path

import pytest

from cachepin.engine.setup.install import is_installed
from scripts.install_test_tools import LLAMA_CPP_SOURCE, MODELS
from scripts.isolated import REPOSITORY, tools_folder

TOOLS = tools_folder()
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals, modes, links or a shell")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}; `python3 run_tests.py` sets it up")


def tool(relative) -> Path:
    need((TOOLS / relative).exists(), relative)
    return TOOLS / relative


def model_file(name) -> Path:
    need(is_installed(), "the engine")
    return tool(MODELS / f"{name}.gguf")


def llama_file(relative) -> Path:
    need(is_installed(), "the engine")
    return tool(LLAMA_CPP_SOURCE / "models" / relative)


def shared_data(name) -> Path:
    path = REPOSITORY.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the real data set {name} is not beside this checkout")
    return path
