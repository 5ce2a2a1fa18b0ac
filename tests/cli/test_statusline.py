import json
import subprocess
import time

import pytest

from tests.support.client import write_settings
from tests.support.needs import posix_only
from tests.support.processes import cachepin
from tests.support.transcripts import turns, write


def test_one_line_for_the_session_that_claude_code_names():
    assert cachepin("statusline", input="not JSON").stdout == "cache: no requests yet\n"
    path = write(*turns([20, 900, 20], start=time.time() - 940))
    (line,) = cachepin(
        "statusline", input=json.dumps({"session_id": "s1", "transcript_path": str(path)})
    ).stdout.splitlines()
    assert line.startswith("cache 33.3% | warm until ") and line.endswith("($0.14) | 1 rebuild, 40K lost ($0.14)")


@pytest.mark.parametrize("theirs", [None, "tr -d '{}' # and a comment", 'echo "it\'s $((1 + 1))"'])
@posix_only
def test_it_is_installed_below_one_that_exists_and_undone_without_our_record(home, theirs):
    path = write_settings({"statusLine": {"type": "command", "command": theirs, "padding": 1}} if theirs else {})
    before = json.loads(path.read_text())
    for _ in range(2):
        cachepin("statusline", "--install")

    def shown(command):
        return subprocess.run(["sh", "-c", command], input='{"a": 1}', capture_output=True, text=True).stdout

    installed = json.loads(path.read_text())["statusLine"]
    assert installed["type"] == "command"
    above = shown(theirs).splitlines() if theirs else []
    assert shown(installed["command"]).splitlines() == [*above, "cache: no requests yet"]
    home.undo_record.unlink()
    cachepin("undo")
    assert json.loads(path.read_text()) == before
