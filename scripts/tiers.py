"""Which tests are the quick ones, and how pytest is started. Standard library only."""

import os
import subprocess
import tomllib
from pathlib import Path

from scripts.environment import REPOSITORY
from scripts.isolated import unshare_command

NEEDS_TOOLS = "client or engine or display or tool"
QUICK = f"not ({NEEDS_TOOLS} or slow)"
"""An expression of markers, for pytest's -m. pyproject.toml says what each marker means."""
LEFT_OUT = """\
These were the quick tests. Left out are the slow ones, and those that need Claude Code, the local model,
a display or another program. To set those up and run everything: python3 run_tests.py --all"""

MOST_WORKERS = 8
WORKER = "python scripts/isolated.py python"
"""Tests use the default port, so each worker has its own network. The path is relative, so it holds no space."""


def libraries_for_tests() -> list[str]:
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]
    return project["optional-dependencies"]["test"]


def in_parallel() -> list[str]:
    """pytest's arguments for that, or none where there are no network namespaces."""
    if not unshare_command():
        return []
    cores = len(os.sched_getaffinity(0))
    workers = min(cores + 1, MOST_WORKERS)  # one more, since many tests wait
    return ["--dist", "worksteal", "--tx", f"{workers}*popen//python={WORKER}"]


def run_pytest(python: Path, *arguments: str, output: int | None = None) -> int:
    command = [python, "scripts/isolated.py", python, "-m", "pytest", *arguments]
    return subprocess.call(command, cwd=REPOSITORY, stdout=output)
