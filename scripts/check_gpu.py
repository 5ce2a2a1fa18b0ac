"""Builds the engine and llama-server for this machine's GPU, then runs the logit tests and both benchmarks there.

python3 -m scripts.check_gpu
"""

import os
import subprocess
import sys

from scripts.environment import PYTHON, REPOSITORY, ensure_environment
from scripts.isolated import tools_folder


def main() -> int:
    ensure_environment("dev")
    asked = subprocess.check_output(
        [PYTHON, "-c", "from cachepin.engine.install import gpu_flag; print(gpu_flag())"], text=True
    )
    if not asked.strip():
        sys.exit("No GPU was found.")
    os.environ.update(CMAKE_ARGS=asked.strip(), PIP_NO_CACHE_DIR="1", CACHEPIN_TEST_TOOLS=f"{tools_folder()}-gpu")
    subprocess.run([PYTHON, "-m", "pip", "uninstall", "--yes", "llama-cpp-python"], check=True)
    steps = [[sys.executable, "run_tests.py", "tests/engine"]]
    steps += [
        [PYTHON, "scripts/isolated.py", PYTHON, "-m", f"tests.benchmarks.{name}"]
        for name in ("engine_reuse", "engine_speed")
    ]
    return max(subprocess.call(step, cwd=REPOSITORY) for step in steps)


if __name__ == "__main__":
    sys.exit(main())
