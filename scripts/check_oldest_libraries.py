"""Runs the tests that need no client, display or engine on the oldest libraries that pyproject.toml allows."""

import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.environment import PYTHON, REPOSITORY, VENV

TEST_LIBRARIES = ("anthropic", "hypothesis", "pytest", "pytest-qt", "pytest-timeout", "trustme")
TESTS = (
    *("tests/diagnosis", "tests/fixes", "tests/ledger", "tests/messages", "tests/proxy", "tests/transcripts"),
    *("tests/claude_code/routing/test_keys.py", "tests/desktop/tray/test_tray.py"),
)


def uv(*arguments: object) -> str:
    command = [sys.executable, "-m", "uv", "--quiet", "--native-tls", *map(str, arguments)]
    return subprocess.run(command, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="cachepin-oldest-") as folder:
        python = Path(folder) / PYTHON.relative_to(VENV)
        pins = Path(folder, "oldest.txt")
        uv("venv", "--python", sys.executable, folder)
        pins.write_text(uv("pip", "compile", "--resolution", "lowest-direct", "--python", python, "pyproject.toml"))
        uv("pip", "install", "--python", python, "-r", pins, "--editable", REPOSITORY, *TEST_LIBRARIES)
        return subprocess.call([python, "scripts/isolated.py", python, "-m", "pytest", "-q", *TESTS], cwd=REPOSITORY)


if __name__ == "__main__":
    sys.exit(main())
