"""Real small disks, in a mount namespace that ends with the process that a test starts."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from scripts.isolated import REPOSITORY

_UNSHARE = ["unshare", "--mount", "--map-root-user"]


def run_with_own_mounts(script, *arguments):
    """Runs a Python file in which `Disk` works, and gives what it printed."""
    if sys.platform != "linux" or subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("it needs a mount namespace")
    command = [*_UNSHARE, sys.executable, script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(REPOSITORY)})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Disk:
    def __init__(self, folder, size="2m"):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "small", self.folder], check=True)
        self._filler = os.open(self.folder / "filler", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def fill(self, but=0):
        with suppress(OSError):
            while True:
                os.write(self._filler, bytes(2**18))
        os.ftruncate(self._filler, os.fstat(self._filler).st_size - but)

    def free(self):
        os.ftruncate(self._filler, 0)

    def make_read_only(self):
        os.close(self._filler)
        subprocess.run(["mount", "-o", "remount,ro", self.folder], check=True)
