import json
import time
from pathlib import Path

import pytest

from tests.support.client import write_settings
from tests.support.processes import cachepin, cachepin_json, free_port
from tests.support.transcripts import lines, reply

pytestmark = pytest.mark.slow


def account(folder, port):
    (folder / "projects" / "p").mkdir(parents=True)
    answer = reply(session=str(port), model="qwen3", start=time.time())
    (folder / "projects" / "p" / f"{port}.jsonl").write_bytes(lines(answer))
    return write_settings({"env": {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}"}}, folder / "settings.json")


@pytest.mark.parametrize("record_is_lost", [False, True])
def test_folders_that_are_found_or_added_are_read_fixed_and_undone(home, monkeypatch, tmp_path, record_is_lost):
    monkeypatch.delenv("CLAUDE_CONFIG_DIR")
    folders = (Path.home() / ".claude", Path.home() / ".claude-work", tmp_path / "added")
    files = [account(folder, port) for port, folder in enumerate(folders, start=7)]
    backup = account(Path.home() / ".claude.bak", 6)
    before = [path.read_bytes() for path in (*files, backup)]
    cachepin("config", "port", free_port())
    cachepin("config", "claude_folders", tmp_path / "added")
    assert cachepin_json("report")["totals"]["requests"] == 3

    cachepin("fix")
    routes = {json.loads(path.read_text())["env"]["ANTHROPIC_BASE_URL"] for path in files}
    assert len(routes) == 3 and all("/_cachepin/" in route for route in routes)
    assert backup.read_bytes() == before[-1]
    if record_is_lost:
        home.undo_record.unlink()
    cachepin("undo")
    assert [json.loads(path.read_text()) for path in (*files, backup)] == list(map(json.loads, before))
