"""The real client as a person has it, under tmux."""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from cachepin.config.paths import claude_folder
from tests.support.client import client_command, client_environment, write_settings
from tests.support.needs import need
from tests.support.processes import wait_until


class Terminal:
    def __init__(self, socket):
        self._socket = socket

    def tmux(self, *arguments, **options):
        command = ["tmux", "-u", "-S", self._socket, *arguments]
        return subprocess.run(command, capture_output=True, text=True, **options).stdout

    @property
    def screen(self):
        """With the lines joined, so that a sentence is found however it was wrapped."""
        return " ".join(self.tmux("capture-pane", "-p").split())

    def shows(self, text, seconds=60):
        try:
            wait_until(lambda: text in self.screen, seconds)
        except AssertionError:
            raise AssertionError(f"{text!r} never came:\n{self.tmux('capture-pane', '-p')}") from None

    def send(self, text):
        self.tmux("send-keys", "-l", text)
        self.shows(text)
        self.tmux("send-keys", "Enter")


@contextmanager
def interactive(*flags, url, **variables):
    need(shutil.which("tmux"), "tmux", marker="client")
    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["sk-dummy-key"]},
        "projects": {os.fspath(Path.cwd()): {"hasTrustDialogAccepted": True}},
    }
    write_settings(state, claude_folder() / ".claude.json")
    command = [*client_command("2.1.358"), "--permission-mode", "default", "--allowedTools", "Bash", *flags]
    with tempfile.TemporaryDirectory() as folder:  # a socket's path has to be short
        terminal = Terminal(f"{folder}/tmux")
        environment = client_environment(url, LANG="C.UTF-8", **variables)
        terminal.tmux("new-session", "-d", "-x", "160", "-y", "50", shlex.join(command), env=environment, check=True)
        try:
            terminal.shows("Claude Code v")
            yield terminal
        finally:
            terminal.tmux("kill-server")
