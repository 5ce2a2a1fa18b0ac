import json
import subprocess
import time

import pytest

from tests.support.client import write_settings
from tests.support.needs import posix_only
from tests.support.processes import cachepin
from tests.support.transcripts import reply, turns, write


def test_one_line_for_the_session_that_claude_code_names():
    assert cachepin("statusline", input="not JSON").stdout == "cache: no requests yet\n"
    path = write(*turns([20, 900, 20], start=time.time() - 940))
    (line,) = cachepin(
        "statusline", input=json.dumps({"session_id": "s1", "transcript_path": str(path)})
    ).stdout.splitlines()
    assert line.startswith("cache 33.3% | warm until ") and line.endswith("($0.14) | 1 rebuild, 40K lost ($0.14)")


@pytest.mark.parametrize(("first", "then", "fell"), [(True, False, True), (False, False, False), (True, True, False)])
def test_it_says_when_the_lifetime_fell(first, then, fell):
    start = time.time() - 60
    path = write(reply(start=start, hour=first), reply(9, 5000, 300, start=start, hour=then))
    line = cachepin("statusline", input=json.dumps({"session_id": "s1", "transcript_path": str(path)})).stdout
    assert ("fell from 1 hour to 5 minutes" in line) == fell


@pytest.mark.parametrize("theirs", [None, "tr -d '{}' # and a comment", 'echo "it\'s $((1 + 1))"'])
@posix_only
@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("told", "is_warm"),
    [
        ({"model": {"id": "claude-sonnet-4-6[1m]"}, "effort": {"level": "high"}, "fast_mode": False}, True),
        ({"model": {"id": "arn:aws:bedrock:profile/k7"}, "version": "2.1.170"}, True),
        ({"model": {"id": "claude-haiku-4-5"}}, False),
        ({"effort": {"level": "low"}}, False),
        ({"fast_mode": True}, False),
        ({"version": "2.1.171"}, False),
    ],
)
def test_it_is_warm_only_while_the_caches_key_holds(told, is_warm):
    path = write(*turns([20, 20], start=time.time() - 60, effort="high"))
    given = {"session_id": "s1", "transcript_path": str(path), **told}
    assert ("warm until" in cachepin("statusline", input=json.dumps(given)).stdout) == is_warm
