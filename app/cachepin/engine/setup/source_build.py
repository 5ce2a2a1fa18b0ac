"""Builds the engine from its source, where no prebuilt wheel works."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from cachepin.engine.setup.install import VERSION
from cachepin.errors import CachepinError


def build_engine(cmake_flag: str, folder: Path, log: Path) -> None:
    options = ["--no-deps", "--no-cache-dir", "--no-binary", "llama-cpp-python", "--target", str(folder)]
    command = [*_installer(), *options, f"llama-cpp-python=={VERSION}"]
    environment = os.environ | {"CMAKE_ARGS": f"{cmake_flag} {os.environ.get('CMAKE_ARGS', '')}".strip()}
    with log.open("ab") as output:
        built = subprocess.run(command, env=environment, cwd=folder, stdout=output, stderr=output, check=False)
    if built.returncode:
        raise CachepinError(f"it needs a C++ compiler, and a toolkit for any GPU (see {log})")


def _installer() -> list[str]:
    is_a_bundle = getattr(sys, "frozen", False)
    if not is_a_bundle and find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    uv = shutil.which("uv")
    if uv:
        return [uv, "pip", "install"]
    python = shutil.which("py") or shutil.which("python3")
    if python is None:
        raise CachepinError("it needs Python with pip")
    return [python, "-m", "pip", "install"]
