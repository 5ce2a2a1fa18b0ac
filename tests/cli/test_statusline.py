import json
import time

from tests.support.processes import cachepin
from tests.support.transcripts import turns, write


def test_one_line_for_the_session_that_claude_code_names():
    assert cachepin("statusline", input="not JSON").stdout == "cache: no requests yet\n"
    path = write(*turns([20, 900, 20], start=time.time() - 940))
    (line,) = cachepin(
        "statusline", input=json.dumps({"session_id": "s1", "transcript_path": str(path)})
    ).stdout.splitlines()
    assert line.startswith("cache 33.3% | warm until ") and line.endswith("($0.14) | 1 rebuild, 40K lost ($0.14)")
