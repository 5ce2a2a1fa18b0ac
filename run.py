#!/usr/bin/env python3
"""Runs cachepin from this checkout, setting up all that it needs first. Arguments go to `cachepin`."""

import os
import subprocess
import sys

from scripts.environment import PYTHON, ensure_environment, ensure_qt_libraries

if __name__ == "__main__":
    ensure_environment()
    if sys.argv[1:2] in ([], ["demo"]):
        ensure_qt_libraries()
    command = [str(PYTHON), "-P", "-m", "cachepin", *sys.argv[1:]]
    if sys.platform == "win32":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)
