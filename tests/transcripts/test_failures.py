"""The rows in which the client notes a failed request."""

import random
from datetime import UTC, datetime

import pytest

from cachepin.transcripts.failures import failure_in
from cachepin.transcripts.rows import decode_rows
from tests.support.transcripts import lines, refused, row

NOW = datetime(2026, 12, 31, 21, 10, tzinfo=UTC).timestamp()


def read(one):
    (decoded,) = decode_rows(lines(one)).rows
    return failure_in(decoded, "s1", NOW)


@pytest.mark.parametrize(
    ("text", "window", "minutes"),
    [
        ("You've hit your session limit · resets 11:30pm (UTC)", "five_hour", 140),
        ("You've hit your 5-hour limit · resets 12:30am (Europe/Berlin)", "five_hour", 140),
        ("You've hit your limit · resets 1am (Europe/Berlin)", "five_hour", 170),
        ("You've hit your limit · resets 12am (UTC)", "five_hour", 170),
        ("You've hit your limit · resets 12pm (UTC)", "seven_day", 890),
        ("You've hit your weekly limit · resets Jan 2, 2027, 9pm (UTC)", "seven_day", 2870),
        ("Weekly limit reached ∙ resets Jan 2 at 9pm (UTC)", "seven_day", 2870),
        ("You've hit your weekly limit · resets 10pm (UTC)", "seven_day", 50),
        (f"Claude AI usage limit reached|{NOW + 3000:.0f}", "five_hour", 50),
        ("5-hour limit reached ∙ resets 9:99pm", "five_hour", None),
        ("You've hit your session limit", "five_hour", None),
    ],
)
def test_a_limit_is_read_with_its_reset(text, window, minutes):
    found = read(refused(text))
    assert (found.reached, found.resets) == (window, minutes and NOW + minutes * 60)


@pytest.mark.parametrize(
    "text",
    [
        "You've hit your Opus limit · resets 11pm (UTC)",
        "You've hit your monthly spend limit · resets 11pm (UTC)",
        "Opus weekly limit reached ∙ resets 11pm",
        "Context limit reached · /compact to continue",
        "API Error: Rate limit reached",
        "You've hit your limit",
    ],
)
def test_other_limits_are_no_window_of_the_plan(text):
    assert read(refused(text, apiErrorStatus=429)).reached is None


def test_the_servers_own_figures_outrank_the_words():
    quota = {"status": "rejected", "rateLimitType": "seven_day", "resetsAt": NOW + 777}
    found = read(refused("You've hit your limit · resets 11pm (UTC)", quotaLimits=quota))
    assert (found.reached, found.resets) == ("seven_day", NOW + 777)


def test_the_status_comes_from_a_field_a_retry_or_the_words():
    rows = [refused("x", apiErrorStatus=529), row("system", error={"status": 529}), refused("API Error: 529 {}")]
    assert [read(one).status for one in rows] == [529] * 3
    assert read(refused("Prompt is too long")) is None


def test_no_mix_of_words_and_fields_raises_or_gives_a_reset_out_of_reach():
    chance = random.Random(21)
    pieces = ["resets ", "Feb 31, ", "Jan 1 at ", "0", "13", ":61", "7", "pm", " (../x)", " (Europe)", "|9999999999"]
    odd = [None, [], {}, "x", -1, 1e300, True, {"status": []}, {"status": "rejected", "rateLimitType": []}]
    for _ in range(500):
        text = "You've hit your weekly limit · " + "".join(chance.choices(pieces, k=5))
        fields = {name: chance.choice(odd) for name in ("error", "quotaLimits", "apiErrorStatus")}
        found = read(refused(text, **fields))
        assert found.reached == "seven_day" and (found.resets is None or NOW < found.resets < NOW + 8 * 86400)
