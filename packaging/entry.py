"""The bundle's first script."""

import multiprocessing
import os

from cachepin.cli import main

multiprocessing.freeze_support()  # the import's workers start through this program
# Programs that we start, such as Claude Code, must not load the bundle's libraries.
os.environ.pop("LD_LIBRARY_PATH", None)
if "LD_LIBRARY_PATH_ORIG" in os.environ:
    os.environ["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH_ORIG")
os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"
main()
