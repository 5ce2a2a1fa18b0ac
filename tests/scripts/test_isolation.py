import os
import shutil
from pathlib import Path

from cachepin.config.paths import claude_folder
from scripts.isolated import isolated_environment


def test_every_home_is_temporary(home, tmp_path):
    assert all(path.is_relative_to(tmp_path) for path in (Path.home(), claude_folder(), home.root))


def test_a_foreign_client_and_its_variables_are_hidden(tmp_path):
    (folder := tmp_path / "programs").mkdir()
    for name in ("claude", "other"):
        (folder / name).touch(mode=0o755)
    inherited = {
        "PATH": f"{folder}{os.pathsep}/bin",
        "ANTHROPIC_API_KEY": "x",
        "CLAUDE_CODE_X": "1",
        "https_proxy": "x",
    }
    environment = isolated_environment(tmp_path / "root", inherited)
    assert shutil.which("claude", path=environment["PATH"]) is None
    assert shutil.which("other", path=environment["PATH"])
    assert environment.keys() & inherited.keys() == {"PATH"}
