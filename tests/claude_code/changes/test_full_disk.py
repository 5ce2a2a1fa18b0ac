"""`fix` and `undo` on a real disk that is full. Each test runs this file again, in a mount namespace of its own."""

import io
import itertools
import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from cachepin.claude_code.changes import undo
from cachepin.claude_code.settings.undo_record import load_record
from cachepin.cli import main
from cachepin.config.paths import Home, claude_folder
from tests.support.disks import Disk, run_with_own_mounts
from tests.support.processes import cachepin, cachepin_json, end_service
from tests.support.sessions import KeyServer, ask_once

pytestmark = pytest.mark.slow
PAGE = 4096
FIX = ("fix", "--upstream-kind", "compatible")


@pytest.mark.parametrize("kind", ["plain", "linked", "in git"])
def test_the_settings_are_old_or_new_whenever_the_disk_fills_and_prompts_go_on(kind):
    run_with_own_mounts(__file__, "at_each_step", kind)


@pytest.mark.parametrize("state", ["full", "read-only"])
def test_undo_and_status_work_whatever_the_state_of_our_folder(state):
    run_with_own_mounts(__file__, "with_our_folder", state)


def settings_that_end_with_a_page(server):
    """So that the fix needs one more."""
    values = {"env": server.env, "permissions": {"deny": ["Read(.env)"]}, "note": ""}
    values["note"] = "x" * (2 * PAGE - 10 - len(json.dumps(values)))
    return json.dumps(values).encode()


class Filler:
    """Fills the disks just before the n-th step that changes a file on one of them."""

    def __init__(self, disks):
        self.disks = disks
        self.steps_left = -1
        sys.addaudithook(self.note)

    def note(self, event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        is_a_step = writes or event in ("os.rename", "os.remove", "os.mkdir", "os.truncate")
        if is_a_step and str(arguments[0]).startswith(tuple(str(disk.folder) for disk in self.disks)):
            self.steps_left -= 1
            if self.steps_left == -1:
                for disk in self.disks:
                    disk.fill()

    def run(self, step, *command):
        """The exit code, the errors, and whether the command came as far as that step."""
        self.steps_left = step
        sys.argv = ["cachepin", *command]
        errors = io.StringIO()
        with redirect_stderr(errors), redirect_stdout(io.StringIO()), pytest.raises(SystemExit) as ending:
            main()
        has_filled = self.steps_left < 0 <= step
        self.steps_left = -1
        return ending.value.code or 0, errors.getvalue(), has_filled

    def free(self):
        for disk in self.disks:
            disk.free()


def at_each_step(server, kind):
    disks = [Disk(Path.home(), "8m")]  # the ledger's journal alone grows to 4 MB
    os.environ["CACHEPIN_HOME"] = str(Path.home() / "cachepin")
    claude_folder().mkdir()
    path = claude_folder() / "settings.json"
    if kind == "linked":
        disks.append(Disk(Path.home().with_name("dotfiles")))
        path.symlink_to(disks[1].folder / "claude.json")
    if kind == "in git":
        (claude_folder() / ".git").mkdir()
    old = settings_that_end_with_a_page(server)
    path.write_bytes(old)
    undo.time.sleep = lambda seconds, sleep=undo.time.sleep: sleep(min(seconds, 0.03))
    filler = Filler(disks)
    outcomes = set()

    def check(command, code, errors, wanted):
        now = path.read_bytes()
        assert now in (old, new) and path.is_symlink() == (kind == "linked")
        if code:
            assert any(f"disk at {disk.folder} is full" in errors for disk in disks), errors
        else:
            assert now == wanted
        ask_once()
        assert server.take() == [{server.key}]
        outcomes.add((command, code))
        filler.free()

    assert filler.run(-1, *FIX)[0] == 0
    new = path.read_bytes()
    for step in itertools.count():
        assert filler.run(-1, "undo")[0] == 0 and path.read_bytes() == old
        code, errors, has_filled = filler.run(step, *FIX)
        check("fix", code, errors, new)
        if not has_filled:
            break
    for step in itertools.count():
        code, errors, _ = filler.run(-1, *FIX)
        assert code == 0, errors
        assert path.read_bytes() == new
        code, errors, has_filled = filler.run(step, "undo")
        check("undo", code, errors, old)
        if not has_filled:
            break
    assert outcomes == {("fix", 1), ("fix", 0), ("undo", 0)}


def with_our_folder(server, state):
    home = Home.find()
    disk = Disk(home.root)
    path = claude_folder() / "settings.json"
    path.write_bytes(old := settings_that_end_with_a_page(server))
    cachepin(*FIX)
    cachepin("stop")
    end_service(home)
    disk.fill() if state == "full" else disk.make_read_only()
    assert cachepin_json("status")["changed"]
    cachepin("undo")
    assert path.read_bytes() == old and load_record(home).is_empty
    assert not cachepin_json("status")["changed"]


if __name__ == "__main__":
    with KeyServer("a") as key_server:
        try:
            globals()[sys.argv[1]](key_server, sys.argv[2])
        finally:
            end_service(Home.find())
