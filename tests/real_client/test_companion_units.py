"""The companion's own unit tests, in resources/companion/tests. Only the client can run them."""

import re
import shutil
import subprocess

import pytest

from cachepin.config.paths import resource
from tests.support.client import client_command, client_environment

pytestmark = pytest.mark.client


def test_the_companions_unit_tests_pass(tmp_path):
    copy = shutil.copytree(resource("companion"), tmp_path / "companion")
    command = [*client_command("2.1.358"), "plugin", "test", copy]
    environment = client_environment("http://127.0.0.1:9")
    done = subprocess.run(command, env=environment, input="", capture_output=True, text=True, timeout=200)
    said = done.stdout + done.stderr
    assert done.returncode == 0 and re.search(r"\b[1-9]\d* pass", said), said
