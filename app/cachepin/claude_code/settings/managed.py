"""The settings that an organisation has put on this machine. The client takes the first source that holds any."""

import getpass
import json
import os
import plistlib
import sys
from pathlib import Path
from xml.parsers.expat import ExpatError

from cachepin.claude_code.settings.file import Level, SettingsFile

_FOLDERS = {"darwin": "/Library/Application Support/ClaudeCode", "win32": r"C:\Program Files\ClaudeCode"}
_PROFILES = "/Library/Managed Preferences"
_PROFILE = "com.anthropic.claudecode.plist"
_POLICY_KEY = r"SOFTWARE\Policies\ClaudeCode"


def managed_settings() -> list[SettingsFile]:
    """Strongest first."""
    chosen = os.environ.get("CACHEPIN_MANAGED_SETTINGS_DIR")
    files = _files_in(Path(chosen or _FOLDERS.get(sys.platform, "/etc/claude-code")))
    sources = [files]
    if sys.platform == "darwin":
        profiles = Path(chosen or _PROFILES)
        sources = [_profile(profiles / getpass.getuser() / _PROFILE), _profile(profiles / _PROFILE), files]
    if sys.platform == "win32" and not chosen:
        sources = [_policy("HKEY_LOCAL_MACHINE"), files, _policy("HKEY_CURRENT_USER")]
    return next((source for source in sources if any(file.values for file in source)), files)


def _files_in(folder: Path) -> list[SettingsFile]:
    drop_ins = sorted((folder / "managed-settings.d").glob("*.json"), reverse=True)
    return [SettingsFile.read(Level.MANAGED, path) for path in (*drop_ins, folder / "managed-settings.json")]


def _profile(path: Path) -> list[SettingsFile]:
    try:
        values = plistlib.loads(path.read_bytes())
    except (OSError, ValueError, ExpatError):
        return []
    return [SettingsFile.parse(Level.MANAGED, path, json.dumps(values, default=str).encode())]


if sys.platform == "win32":
    import winreg

    def _policy(hive: str) -> list[SettingsFile]:
        try:
            with winreg.OpenKey(getattr(winreg, hive), _POLICY_KEY) as key:
                text, _ = winreg.QueryValueEx(key, "Settings")
        except OSError:
            return []
        return [SettingsFile.parse(Level.MANAGED, Path(hive, _POLICY_KEY), str(text).encode())]
