# PyInstaller's recipe for all three systems. Only the Linux bundle is tested.
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_submodules, copy_metadata

root = Path(SPECPATH).parent
# The engine is left out, since it is built for each machine's GPU. `model install` adds it, and it imports these.
for_the_engine = ["diskcache", "jinja2.ext", "jinja2.sandbox", "numpy.typing", "typing_extensions", "uuid"]
unwanted = ["llama_cpp", "hf_xet", "mypy", "pytest", "hypothesis", "setuptools", "tkinter", "PySide6.QtQml"]
by_name = ["cachepin.service.windows_loop"] if sys.platform == "win32" else []
found = Analysis(
    [str(root / "packaging" / "entry.py")],
    pathex=[str(root / "app")],
    datas=[(str(root / "resources"), "cachepin/resources"), *copy_metadata("genai-prices"), *copy_metadata("llguidance")],
    hiddenimports=[*collect_submodules("cachepin.cli"), *collect_submodules("uvicorn"), "PySide6.QtSvg", *for_the_engine, *by_name],
    excludes=unwanted,
)
code = PYZ(found.pure)
programs = [EXE(code, found.scripts, exclude_binaries=True, name="cachepin", console=sys.platform != "darwin")]
if sys.platform == "win32":  # the tray's program, which opens no console
    programs.append(EXE(code, found.scripts, exclude_binaries=True, name="cachepinw", console=False))
folder = COLLECT(*programs, found.binaries, found.datas, name="cachepin")
if sys.platform == "darwin":
    BUNDLE(folder, name="cachepin.app", bundle_identifier="cachepin.tray", info_plist={"LSUIElement": True})
