"""Runs the quick tests on Windows's own Python under Wine. It needs Debian or Ubuntu, and micromamba.

python3 -m scripts.check_wine [PYTEST ARGUMENT...]
"""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from scripts.environment import PYTHON, REPOSITORY, conda_packages, ensure_environment, install_system_packages
from scripts.isolated import tools_folder
from scripts.tiers import QUICK, libraries_for_tests

FOLDER = tools_folder() / "wine"
WINDOWS_PYTHON = FOLDER / "python"
PROGRAMS = {
    "wine": [("wine", "wine", "wine"), ("wine64", "wine", "wine")],
    "x86_64-w64-mingw32-gcc": [("gcc-mingw-w64-x86-64-win32", "mingw64-gcc", "mingw-w64-gcc")],
}
NEWEST_THAT_WINE_LOADS = ["PySide6-Essentials==6.8.*", "numpy<2.2"]
VARIABLES = {"WINEPREFIX": str(FOLDER / "prefix"), "WINEDEBUG": "-all", "LANG": "C.UTF-8", "LC_ALL": "C.UTF-8"}


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), stdout=2, check=True)


def install_python() -> None:
    conda_packages(WINDOWS_PYTHON, "python=3.11", platform="win-64")
    shutil.rmtree(WINDOWS_PYTHON / "lib", ignore_errors=True)  # Wine would take it for Lib
    source = REPOSITORY / "packaging/wine/bcryptprimitives.c"
    run("x86_64-w64-mingw32-gcc", "-shared", "-o", WINDOWS_PYTHON / "bcryptprimitives.dll", source, "-ladvapi32")
    libraries = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]
    packages = WINDOWS_PYTHON / "Lib/site-packages"
    target = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", "3.11", "--target", packages]
    uv = [PYTHON, "-m", "uv", "pip", "install", "--quiet", "--system-certs", "--only-binary", ":all:"]
    run(*uv, *target, *libraries, *libraries_for_tests(), *NEWEST_THAT_WINE_LOADS)


def windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def set_up() -> None:
    ensure_environment("dev")
    missing = [names for program, packages in PROGRAMS.items() if not shutil.which(program) for names in packages]
    install_system_packages(missing, "The Wine check")
    os.environ.update(VARIABLES)
    stamp = FOLDER / "installed"
    wanted = (REPOSITORY / "pyproject.toml").read_text()
    if not stamp.exists() or stamp.read_text() != wanted:
        install_python()
        for step in (["wineboot", "--init"], ["wine", "winecfg", "-v", "win10"], ["wineserver", "--wait"]):
            run(PYTHON, REPOSITORY / "scripts/isolated.py", *step)
        stamp.write_text(wanted)
    (WINDOWS_PYTHON / "Lib/site-packages/cachepin.pth").write_text(windows_path(REPOSITORY / "app"))


def main() -> int:
    set_up()
    os.environ["WINEPATH"] = windows_path(WINDOWS_PYTHON / "Library/bin")
    os.environ["WINEQT_QPA_PLATFORM"] = "offscreen"
    pytest = [WINDOWS_PYTHON / "python.exe", "-m", "pytest", "-p", "no:cacheprovider"]
    pytest += ["-m", QUICK, *sys.argv[1:]]
    # Through pipes, since Python under Wine cannot use a file or a closed input as a standard stream.
    # Wine gives every process our error pipe, so `cat` ends only once the last of them has been killed.
    script = 'set -o pipefail; { true | wine "$@"; code=$?; wineserver --kill; exit $code; } 2>&1 | cat'
    return subprocess.call([PYTHON, "scripts/isolated.py", "bash", "-c", script, "wine", *pytest], cwd=REPOSITORY)


if __name__ == "__main__":
    sys.exit(main())
