"""`--until` on the days when the clocks change at midnight."""

import pytest

from tests.support.needs import posix_only
from tests.support.processes import cachepin_json
from tests.support.transcripts import reply, write

MIDNIGHTS = {
    "2026-09-05": 1_788_667_200,  # the next day has no 00:00
    "2026-09-06": 1_788_750_000,  # this one began at 01:00
    "2026-04-04": 1_775_361_600,  # its last hour came twice
}


@posix_only
@pytest.mark.parametrize(("day", "end"), MIDNIGHTS.items())
def test_a_day_ends_at_its_own_midnight(monkeypatch, day, end):
    monkeypatch.setenv("TZ", "America/Santiago")
    write(reply(-60, read=100, start=end), reply(60, read=7, start=end))
    assert cachepin_json("report", "--since", day, "--until", day)["totals"]["cache_read_tokens"] == 100
