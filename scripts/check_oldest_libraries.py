"""Runs the quick tests on the oldest libraries that pyproject.toml allows."""

import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.environment import PYTHON, REPOSITORY, VENV
from scripts.tiers import QUICK, in_parallel, libraries_for_tests, run_pytest


def uv(*arguments: object) -> str:
    command = [sys.executable, "-m", "uv", "--quiet", "--system-certs", *map(str, arguments)]
    return subprocess.run(command, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="cachepin-oldest-") as folder:
        python = Path(folder) / PYTHON.relative_to(VENV)
        pins = Path(folder, "oldest.txt")
        uv("venv", "--python", sys.executable, folder)
        pins.write_text(uv("pip", "compile", "--resolution", "lowest-direct", "--python", python, "pyproject.toml"))
        uv("pip", "install", "--python", python, "-r", pins, "--editable", REPOSITORY, *libraries_for_tests())
        return run_pytest(python, "-q", *in_parallel(), "-m", QUICK)


if __name__ == "__main__":
    sys.exit(main())
