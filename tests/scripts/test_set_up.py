"""The set-up waits for the package manager, and ends with words where that fails."""

import os
from pathlib import Path

import pytest

from scripts import environment
from tests.support.needs import linux_only

pytestmark = linux_only
LOCKED = "E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 7 (unattended-upgr)"


@pytest.fixture
def apt(monkeypatch):
    """apt(words) stands in for one whose first three installs fail with those words."""

    def put(words):
        program = Path("apt-get").absolute()
        failing = f'[ "$(wc -l < tries)" -gt 3 ] || {{ echo "{words}" >&2; exit 100; }}'
        program.write_text(f'#!/bin/sh\n[ "$1" = update ] && exit\necho "$@" >> tries\n{failing}\n')
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)

    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(environment.time, "sleep", lambda _: None)
    return put


def test_a_lock_is_waited_for(apt, capfd):
    apt(LOCKED)
    environment.install_system_packages([("tmux",) * 3], "The test")
    assert Path("tries").read_text() == "install -y tmux\n" * 4
    assert capfd.readouterr().err.count("Waiting") == 1


def test_another_failure_names_the_command(apt, capfd):
    apt("E: Unable to locate package tmux")
    with pytest.raises(SystemExit, match="apt-get install -y tmux"):
        environment.install_system_packages([("tmux",) * 3], "The test")
    assert "Unable to locate" in capfd.readouterr().err
