#!/usr/bin/env python3
"""Sets up all that the tests need, and runs them in isolation. Arguments go to pytest.

With --set-up-only, it stops before the tests.
"""

import subprocess
import sys

from scripts.environment import PYTHON, REPOSITORY, ensure_environment, ensure_qt_libraries

if __name__ == "__main__":
    ensure_environment("dev")
    ensure_qt_libraries()
    subprocess.run([PYTHON, "-m", "scripts.install_test_tools"], cwd=REPOSITORY, check=True)
    if sys.argv[1:] != ["--set-up-only"]:
        sys.exit(
            subprocess.call([PYTHON, "scripts/isolated.py", PYTHON, "-m", "pytest", *sys.argv[1:]], cwd=REPOSITORY)
        )
