import plistlib
import sys
from pathlib import Path

import platformdirs
import pytest

from cachepin.config.paths import Home
from cachepin.login import linux, macos, start_at_login
from cachepin.operations.undo import undo_fixes
from tests.support.needs import linux_only

COMMAND, VARIABLES = ['/opt/50% "off"/$python', "-m", "cachepin"], {"CACHEPIN_HOME": "/a b"}


def test_the_linux_entry_quotes_as_its_format_asks(monkeypatch):
    if sys.platform != "linux":
        monkeypatch.setattr(platformdirs, "user_config_path", lambda: Path.home() / ".config")
    linux.add(COMMAND, VARIABLES)
    line = r'Exec="env" "CACHEPIN_HOME=/a b" "/opt/50%% \\"off\\"/\\$python" "-m" "cachepin"'
    assert line in (Path.home() / ".config/autostart/cachepin.desktop").read_text().splitlines()


def test_the_macos_agent_is_a_property_list():
    macos.add(COMMAND, VARIABLES)
    agent = plistlib.loads((Path.home() / "Library/LaunchAgents/cachepin.tray.plist").read_bytes())
    assert (agent["ProgramArguments"], agent["RunAtLoad"], macos.is_on()) == (COMMAND, True, True)
    macos.remove()
    assert not macos.is_on()


@linux_only
@pytest.mark.parametrize("line", ["Hidden=true", "X-GNOME-Autostart-enabled = false"])
def test_an_entry_that_the_desktop_has_switched_off_is_off_until_it_is_added_again(line):
    linux.add(COMMAND, VARIABLES)
    with (Path.home() / ".config/autostart/cachepin.desktop").open("a") as entry:
        print(line, file=entry)
    assert not linux.is_on()
    linux.add(COMMAND, VARIABLES)
    assert linux.is_on()


@linux_only
def test_a_login_finds_the_folder_that_the_shell_chose(monkeypatch, tmp_path):
    monkeypatch.delenv("CACHEPIN_HOME")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    start_at_login(True, COMMAND)
    assert Home.find().root == tmp_path / "data/cachepin"
    assert f'"CACHEPIN_HOME={Home.find().root}"' in (Path.home() / ".config/autostart/cachepin.desktop").read_text()


@linux_only
@pytest.mark.parametrize("on", [True, False])
def test_undo_names_the_entry_that_it_leaves(home, on):
    start_at_login(on, COMMAND)
    assert any("autostart off" in line for line in undo_fixes(home).lines) == on
