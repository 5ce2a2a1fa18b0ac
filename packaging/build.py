"""Builds a self-contained bundle for this system, in the given folder or dist/. Run it with .venv's Python."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def build(output: Path) -> Path:
    with tempfile.TemporaryDirectory() as work:
        flags = ["--noconfirm", "--log-level", "WARN", "--distpath", str(output), "--workpath", work]
        subprocess.run([sys.executable, "-m", "PyInstaller", *flags, str(HERE / "cachepin.spec")], check=True)
    if sys.platform == "linux":
        for name in ("install.sh", "cachepin.desktop"):
            shutil.copy(HERE / "linux" / name, output / "cachepin")
    return output / ("cachepin.app" if sys.platform == "darwin" else "cachepin")


if __name__ == "__main__":
    print(build(Path(sys.argv[1]) if sys.argv[1:] else HERE.parent / "dist"))
