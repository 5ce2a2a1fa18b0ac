"""Sessions of the stand-in client, and servers that note which credentials reach them."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path
from types import SimpleNamespace

from cachepin.config.paths import claude_folder
from tests.support import stand_in_client
from tests.support.bodies import STAMP, body
from tests.support.raw_server import RawServer

URL = "ANTHROPIC_BASE_URL"
SOURCES = ("user", "project", "local")


def settings_files(project, sources=SOURCES):
    """The weakest first. This shares no code with the product's own reading of them."""
    project = Path(project).absolute()
    roots = [folder for folder in project.parents if (folder / ".git").exists()]
    files = {
        "user": [claude_folder() / "settings.json"],
        "project": [project / ".claude/settings.json"],
        "local": [folder / ".claude/settings.local.json" for folder in (project, *roots[:1])],
    }
    return [path for source in SOURCES if source in sources for path in files[source]]


def read(path):
    return json.loads(path.read_text()) if path.exists() else {}


class Session:
    def __init__(self, project=".", *, bare=False, session=None, sources=None, given=None, joined=False, **shell):
        """`given` is for --settings: an object, or the path of a file. `joined` writes each flag with `=`."""
        self.sources = SOURCES if sources is None else sources
        self.given = given
        options = {} if sources is None else {"--setting-sources": ",".join(sources)}
        if given is not None:
            options["--settings"] = str(given) if isinstance(given, Path) else json.dumps(given)
        flags = [word for option in options.items() for word in (["=".join(option)] if joined else option)]
        self.project = Path(project).absolute()
        self.bare = bare
        self.id = session or str(uuid.uuid4())
        self.shell = shell
        self._process = subprocess.Popen(
            ["claude", "-I", "-S", stand_in_client.__file__, *flags],
            executable=os.path.realpath(sys.executable),
            cwd=self.project,
            env=os.environ | shell | {"PYTHONEXECUTABLE": sys.executable},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pid = self._process.pid

    def ask(self, **fields):
        env = {}
        hooks = []
        given = read(self.project / self.given) if isinstance(self.given, Path) else self.given or {}
        for values in (*map(read, settings_files(self.project, self.sources)), given):
            env |= values.get("env", {})
            groups = [] if self.bare else values.get("hooks", {}).get("UserPromptSubmit", [])
            hooks += [hook for group in groups for hook in group["hooks"]]
        order = {"env": env, "hooks": hooks, "session": self.id, "body": body(system=STAMP, **fields)}
        print(json.dumps(order), file=self._process.stdin, flush=True)
        return SimpleNamespace(**json.loads(self._process.stdout.readline()))

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self._process.kill()
        self._process.communicate()


def ask_once(project=".", **options):
    with Session(project, **options) as session:
        return session.ask()


def credentials_in(headers):
    found = {headers.get("x-api-key"), headers.get("authorization", "").removeprefix("Bearer ")}
    return found - {None, ""}


class KeyServer(RawServer):
    def __init__(self, name):
        super().__init__()
        self.name = name
        self.key = f"key-of-{name}"
        self.env = {URL: self.url, "ANTHROPIC_AUTH_TOKEN": self.key}

    def take(self):
        """The credentials of each call since the last time."""
        calls = [request for request in self.received if request.line.startswith("POST")]
        self.received.clear()
        return [credentials_in(request.headers) for request in calls]
