import getpass
import os
import plistlib
from pathlib import Path

import pytest

from cachepin.claude_code.settings import managed
from cachepin.claude_code.settings.combined import Settings
from tests.support.client import write_settings


@pytest.mark.parametrize("form", [plistlib.FMT_XML, plistlib.FMT_BINARY])
def test_a_profile_beats_the_file_and_the_users_profile_the_machines(monkeypatch, form):
    def url_after(path, content):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        found = Settings.read(None).variable("ANTHROPIC_BASE_URL")
        assert found.managed
        return found.value

    def profile(url):
        return plistlib.dumps({"env": {"ANTHROPIC_BASE_URL": url}}, fmt=form)

    monkeypatch.setattr(managed, "sys", type("Mac", (), {"platform": "darwin"}))
    folder = Path(os.environ["CACHEPIN_MANAGED_SETTINGS_DIR"])
    write_settings({"env": {"ANTHROPIC_BASE_URL": "file"}}, folder / "managed-settings.json")
    name = "com.anthropic.claudecode.plist"
    assert url_after(folder / name, profile("machine")[:40]) == "file"
    assert url_after(folder / name, profile("machine")) == "machine"
    assert url_after(folder / getpass.getuser() / name, profile("user")) == "user"
