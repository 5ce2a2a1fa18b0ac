"""What tells a git repository on any machine: where it was cloned from, or else its first commit."""

import re
import subprocess
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

_GIT_SECONDS = 5
_LONGEST = 300
_REMOTE = re.compile(r'^\s*\[remote "(?P<name>[^"]+)"\][^\[]*?^\s*url\s*=\s*"?(?P<url>[^"\r\n]+)', re.MULTILINE)
_URL = re.compile(r"[\w+]+://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d*)?/(?P<path>[^?#]+).*")
_AS_FOR_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[^/\\:]{2,}):(?!//)/?(?P<path>.+)")


@lru_cache(maxsize=256)
def origin_of(repository: str) -> str | None:
    """Such as `github.com/acme/shop`. It never holds a user's name or a password."""
    with suppress(OSError):
        config = (Path(repository) / ".git" / "config").read_text("utf-8", errors="replace")
        urls = {remote["name"]: remote["url"].strip() for remote in _REMOTE.finditer(config)}
        url = urls.get("origin") or next(iter(urls.values()), "")
        if found := _URL.fullmatch(url) or _AS_FOR_SCP.fullmatch(url):
            return f"{found['host']}/{found['path'].rstrip('/').removesuffix('.git')}".lower()[:_LONGEST]
    return _first_commit(repository)


def _first_commit(repository: str) -> str | None:
    command = [
        "git",
        "--git-dir",
        str(Path(repository) / ".git"),
        "rev-list",
        "--first-parent",
        "--max-parents=0",
        "HEAD",
    ]
    no_window = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    with suppress(OSError, subprocess.SubprocessError):
        listed = subprocess.run(command, capture_output=True, timeout=_GIT_SECONDS, check=True, creationflags=no_window)
        return listed.stdout.decode().strip() or None
    return None
