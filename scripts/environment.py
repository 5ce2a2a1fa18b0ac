"""Makes the checkout's own virtual environment, and sees to Qt's system libraries. Standard library only."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
VENV = REPOSITORY / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

# A library that Qt loads, and its package on Debian and Ubuntu, on Fedora, and on Arch.
QT_LIBRARIES = {
    "libEGL.so.1": ("libegl1", "mesa-libEGL", "libglvnd"),
    "libGL.so.1": ("libgl1", "mesa-libGL", "libglvnd"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2", "glib2"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs", "dbus"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig", "fontconfig"),
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb", "libx11"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb", "libxcb"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb", "libxcb"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb", "libxcb"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb", "libxcb"),
}
INSTALLERS = (("apt-get", "install", "-y"), ("dnf", "install", "-y"), ("pacman", "-S", "--noconfirm", "--needed"))
LOCK_WAIT_SECONDS = 900
"""Another program may hold the package manager's lock, as unattended upgrades do on a new machine."""


def ensure_environment(extras: str = "") -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("cachepin needs Python 3.11 or later.")
    wanted = hashlib.sha256((REPOSITORY / "pyproject.toml").read_bytes() + os.fsencode(REPOSITORY)).hexdigest()
    stamp = VENV / f"installed-{extras or 'app'}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print("Installing cachepin's libraries in .venv. This happens once.", file=sys.stderr)
    if not PYTHON.exists() and subprocess.run([sys.executable, "-m", "venv", VENV], check=False).returncode:
        shutil.rmtree(VENV, ignore_errors=True)
        sys.exit("Python cannot make an environment. On Debian and Ubuntu: sudo apt-get install python3-venv")
    pip_install("--editable", f"{REPOSITORY}[{extras}]" if extras else str(REPOSITORY))
    stamp.write_text(wanted)


def pip_install(*arguments: str) -> None:
    if subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", *arguments], stdout=2, check=False).returncode:
        sys.exit("The installation failed; pip's own words are above.")


def ensure_qt_libraries() -> None:
    import ctypes

    missing = []
    for library, packages in QT_LIBRARIES.items() if sys.platform == "linux" else ():
        try:
            ctypes.CDLL(library)
        except OSError:
            missing.append(packages)
    install_system_packages(missing, "Qt")


def install_system_packages(packages: list[tuple[str, str, str]], purpose: str) -> None:
    """As root they are installed. Anyone else is given the command."""
    if not packages:
        return
    column = next((index for index, installer in enumerate(INSTALLERS) if shutil.which(installer[0])), 0)
    command = [*INSTALLERS[column], *sorted({names[column] for names in packages})]
    if os.geteuid() != 0 or not shutil.which(command[0]):
        print(f"{purpose} needs system packages. Install them with:\n  sudo {shlex.join(command)}", file=sys.stderr)
        return
    if column == 0:
        run_installer(["apt-get", "update", "-qq"])  # an unreachable source need not be the one that we need
    if not run_installer(command):
        sys.exit(f"{purpose} needs system packages, and this failed with the words above:\n  {shlex.join(command)}")


def run_installer(command: list[str]) -> bool:
    """Waits while another program holds the lock. apt's own option for that does not cover `update`."""
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive", "LC_ALL": "C"}
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    is_waiting = False
    while True:
        done = subprocess.run(command, env=environment, stdout=2, stderr=subprocess.PIPE, check=False)
        is_locked = done.returncode != 0 and re.search(rb"(get|acquire|to) .*\block\b", done.stderr)
        if not is_locked or time.monotonic() > deadline:
            sys.stderr.buffer.write(done.stderr)
            return done.returncode == 0
        if not is_waiting:
            print("Waiting for another program that is using the package manager.", file=sys.stderr)
        is_waiting = True
        time.sleep(2)


def conda_packages(folder: Path, *packages: str, platform: str | None = None) -> Path:
    """From conda-forge, for the slower checks."""
    if not (folder / "conda-meta" / "history").exists():
        if not shutil.which("micromamba"):
            sys.exit("This check needs micromamba: https://mamba.readthedocs.io")
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix", str(folder)]
        options += ["--platform", platform] if platform else []
        subprocess.run(["micromamba", "create", *options, *packages], stdout=2, check=True)
    return folder
