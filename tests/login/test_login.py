import plistlib
import sys
from pathlib import Path

import platformdirs

from cachepin.login import linux, macos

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
