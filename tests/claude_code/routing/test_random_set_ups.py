"""Random set-ups and random steps. The oracle is the same machine without cachepin."""

import copy
import json
import os
import random
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx
import pytest

from cachepin.claude_code.changes.proposal import FixOptions
from cachepin.claude_code.changes.undo import undo_everything
from cachepin.claude_code.settings import saving, undo_record
from cachepin.config.paths import claude_folder
from cachepin.control.client import ServiceClient
from cachepin.errors import CachepinError
from cachepin.operations import fix, undo
from cachepin.servers.server import Answers
from tests.support.client import write_settings
from tests.support.processes import end_service, wait_until
from tests.support.raw_server import RawServer
from tests.support.sessions import SOURCES, URL, KeyServer, Session, credentials_in, read, settings_files
from tests.support.stand_in_client import headers_for

pytestmark = pytest.mark.slow
STEPS = 10
SEEDS = json.loads(os.environ.get("CACHEPIN_TEST_SEEDS", "null")) or [*range(13), 127, 145, 156]
ANTHROPICS_KEYS = ("sk-ant-api03-work", "sk-ant-api03-home")


class Killed(BaseException):
    pass


class Stranger(RawServer):
    """Holds our port, and repeats what the service has told anyone who asked."""

    allow_reuse_address = True

    def __init__(self, port, health):
        self.port = port
        super().__init__(lambda request: request.reply(health) or "close")

    def server_bind(self):
        self.server_address = ("127.0.0.1", self.port)
        wait_until(self.has_bound, 10)  # a killed process lets go of its port a moment after it has ended

    def has_bound(self):
        with suppress(OSError):
            super().server_bind()
            return True
        return False


class Machine:
    def __init__(self, seed, home, stack, monkeypatch):
        self.chance = random.Random(seed)
        self.home = home
        self.stack = stack
        self.monkeypatch = monkeypatch
        self.servers = [stack.enter_context(KeyServer(name)) for name in "abc"]
        # Whatever the service sends to Anthropic ends here.
        self.anthropic = stack.enter_context(RawServer(lambda request: request.reply(status=403)))
        self.projects = [Path.cwd(), Path.cwd() / "sub", Path.cwd().parent / "other"]
        for folder in (*self.projects, Path(".git")):
            folder.mkdir(exist_ok=True)
        self.files = sorted({path for project in self.projects for path in settings_files(project)})
        self.without_us = {path: {} for path in self.files}
        self.named = set()
        self.sent_by_the_user = set()
        self.saved_by_the_switcher = {}
        self.running = {}
        self.routes_are_lost = False
        self.reached = 0
        for path in self.files:
            if self.chance.random() < 0.25:
                self.without_us[path] = self.profile()
                write_settings({"env": self.without_us[path], "theme": "dark"}, path)

    def profile(self):
        return dict(self.chance.choice(self.servers).env)

    def shell(self):
        anthropics = {"ANTHROPIC_API_KEY": self.chance.choice(ANTHROPICS_KEYS)}
        gateway = anthropics | {URL: self.chance.choice(self.servers).url}
        choices = [{}, anthropics, anthropics, {"ANTHROPIC_API_KEY": "plain"}, gateway, self.profile(), self.profile()]
        return self.chance.choice(choices)

    def flags(self, project):
        flags = {"bare": self.chance.random() < 0.2, "joined": self.chance.random() < 0.5}
        if self.chance.random() < 0.5:
            flags["sources"] = self.chance.sample(SOURCES, self.chance.choice([0, 1, 2, 2, 2, 3]))
        if self.chance.random() < 0.3:
            own_key = {"ANTHROPIC_AUTH_TOKEN": self.chance.choice(["key-in-a-flag", *ANTHROPICS_KEYS])}
            flags["given"] = {"env": self.chance.choice([{}, own_key, self.profile()])}
            if self.chance.random() < 0.5:
                name = Path(f"given-{self.chance.random()}.json")
                write_settings(flags["given"], project / name)
                flags["given"] = name
        return flags

    def variables_without_us(self, shell, files):
        variables = dict(shell)
        for path in files:
            variables |= self.without_us[path]
        return variables

    def note_what_is_sent(self, variables):
        self.sent_by_the_user |= {(variables.get(URL), value) for value in variables.values()}

    def fix(self):
        shell = self.shell()
        server = self.chance.choice(self.servers)
        flags = self.chance.choice([{}, {}, {"url": server.url}, {"url": server.url}, {"everywhere": True}])
        project = self.chance.choice([None, *self.projects])
        self.named |= {flags.get("url"), shell.get(URL) if "everywhere" in flags else None}
        files = settings_files(project) if project else [claude_folder() / "settings.json"]
        self.note_what_is_sent(self.variables_without_us(shell, files))
        with self.monkeypatch.context() as patch, suppress(CachepinError):  # as for Anthropic's own URL
            for name, value in shell.items():
                patch.setenv(name, value)
            fix.apply_fix(self.home, project, FixOptions(answers=Answers.ANOTHER_MODEL, **flags))

    def undo(self):
        with self.monkeypatch.context() as patch:
            patch.setattr(undo, "undo_everything", partial(undo_everything, wait=0))
            undo.undo_fixes(self.home, self.chance.choice(self.projects))
        for path in self.files:
            assert "cachepin" not in json.dumps(read(path))
            assert read(path).get("env", {}).get(URL) == self.without_us[path].get(URL)
            assert self.saved_by_the_switcher or read(path).get("env", {}) == self.without_us[path]
        assert not [path for path in Path.cwd().parent.rglob("*cachepin-*") if self.home.root not in path.parents]

    def switch(self):
        """A switcher saves the `env` that it finds, and writes another, or one that it saved."""
        path = self.chance.choice([claude_folder() / "settings.json", self.chance.choice(self.files)])
        values = read(path)
        fresh = self.chance.choice([{}, self.profile(), self.profile()])
        env, plain = self.saved_by_the_switcher.get(path) or (fresh, fresh)
        self.saved_by_the_switcher[path] = self.chance.choice([None, (values.get("env", {}), self.without_us[path])])
        self.without_us[path] = copy.copy(plain)
        write_settings(values | {"env": env}, path)
        # The client lists the projects that it was used in.
        write_settings({"projects": {str(project): {} for project in self.projects}}, claude_folder() / ".claude.json")

    def kill_the_service(self):
        end_service(self.home)

    def let_a_stranger_take_the_port(self):
        service = ServiceClient.find(self.home)
        if service is None:
            return
        port = service.address.port
        health = httpx.get(f"http://127.0.0.1:{port}/_cachepin/health?challenge=00", trust_env=False).content
        end_service(self.home)
        with Stranger(port, health) as stranger:
            for project in self.projects:
                with Session(project, **self.shell(), **self.flags(project) | {"bare": False}) as session:
                    files = settings_files(project, session.sources)
                    has_our_hook = any("cachepin" in json.dumps(read(path).get("hooks")) for path in files)
                    if has_our_hook or not self.saved_by_the_switcher:  # a switcher may bring back a route alone
                        session.ask()
        assert all(request.line.startswith("GET /_cachepin/health") for request in stranger.received)
        for server in self.servers:
            server.take()

    def kill_a_command(self):
        writes = iter(range(self.chance.randrange(5), -100, -1))

        def mortal(write, *arguments, **options):
            if next(writes) == 0:
                raise Killed
            return write(*arguments, **options)

        with self.monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(saving, "write_atomically", partial(mortal, saving.write_atomically))
            patch.setattr(undo_record, "save_json", partial(mortal, undo_record.save_json))
            self.chance.choice([self.fix, self.undo])()

    def lose_the_record(self):
        self.home.undo_record.unlink(missing_ok=True)
        if self.chance.random() < 0.3:
            end_service(self.home)
            shutil.rmtree(self.home.root, ignore_errors=True)
            self.routes_are_lost = True

    def check_each_project_without_its_shared_file(self):
        for project in self.projects:
            shell = self.shell() | {"HTTPS_PROXY": self.anthropic.url}
            if (project / ".claude/settings.json").exists():
                with Session(project, sources=["user", "local"], **shell) as session:
                    self.running[session] = shell
                    self.check(session, is_new=True)
                    del self.running[session]

    def launch(self):
        shell = self.shell() | {"HTTPS_PROXY": self.anthropic.url}
        project = self.chance.choice(self.projects)
        session = Session(project, **self.flags(project), **shell)
        self.running[self.stack.enter_context(session)] = shell
        return session

    def check(self, session, *, is_new):
        plain = self.variables_without_us(self.running[session], settings_files(session.project, session.sources))
        given = read(session.project / session.given) if isinstance(session.given, Path) else session.given or {}
        plain |= given.get("env", {})
        self.running[session] = plain  # it keeps a variable that is removed
        self.note_what_is_sent(plain)
        own_credentials = credentials_in(headers_for(plain, session.id))
        result = session.ask()
        calls = [(server, credentials) for server in self.servers for credentials in server.take()]
        if self.anthropic.received or result.status == "to Anthropic":
            self.anthropic.received.clear()
            assert URL not in plain
        elif calls:
            ((server, credentials),) = calls
            self.reached += 1
            if server.url == plain.get(URL):
                assert credentials == own_credentials
            else:
                assert server.url in self.named
                allowed = set() if URL in plain else own_credentials - {"subscription"}
                went_there = {key for key in ANTHROPICS_KEYS if (server.url, key) in self.sent_by_the_user}
                assert allowed - set(ANTHROPICS_KEYS) <= credentials <= allowed
                assert credentials & set(ANTHROPICS_KEYS) <= went_there
        elif result.status == "dead port":  # no hook ran, or a switcher brought a route back after undo
            assert session.bare or not is_new or self.saved_by_the_switcher
        else:
            assert "Restart it" in result.text or (self.routes_are_lost and "cachepin undo" in result.text)
            assert not is_new or self.routes_are_lost


@pytest.mark.parametrize("seed", SEEDS)
def test_every_credential_reaches_its_own_server_or_is_refused(seed, home, stack, monkeypatch):
    machine = Machine(seed, home, stack, monkeypatch)
    steps = [machine.fix, machine.switch, machine.undo, machine.kill_the_service, machine.kill_a_command]
    steps += [machine.lose_the_record, machine.fix, machine.fix, machine.switch, machine.let_a_stranger_take_the_port]
    for _ in range(2):
        machine.check(machine.launch(), is_new=True)
    for step in [machine.fix, *machine.chance.choices(steps, k=STEPS), machine.undo]:
        print(step.__name__)
        step()
        for session in list(machine.running):
            machine.check(session, is_new=False)
        machine.check(machine.launch(), is_new=True)
        machine.check_each_project_without_its_shared_file()
        if len(machine.running) > 4:
            del machine.running[machine.chance.choice(list(machine.running))]
    assert machine.reached
