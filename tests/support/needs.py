"""What some tests need of the machine. In CI, its absence is a failure."""

import os
from pathlib import Path

import pytest

from scripts.isolated import REPOSITORY, tools_folder

TOOLS = tools_folder()


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}; `python3 run_tests.py` sets it up")


def tool(relative) -> Path:
    need((TOOLS / relative).exists(), relative)
    return TOOLS / relative


def shared_data(name) -> Path:
    path = REPOSITORY.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the real data set {name} is not beside this checkout")
    return path
