"""The calls that leave no usage row are in the cost, once."""

import random

import pytest

from cachepin.ledger.derive.stale_conversations import derive_all
from cachepin.ledger.write.store import Observations
from cachepin.messages.exchange import Exchange
from cachepin.messages.usage import Usage
from tests.support.processes import cachepin, cachepin_json
from tests.support.transcripts import START, prompt, reply, report, write

SONNET = "claude-sonnet-4-6"
DAY = 86400


def total(read, creation, *, calls, seconds, session="s1", began=0, model=SONNET, **others):
    """As the client writes it, after so many calls that each have the factory's input and output."""
    usage = {"inputTokens": 3 * calls, "outputTokens": 10 * calls}
    usage |= {"cacheReadInputTokens": read, "cacheCreationInputTokens": creation}
    timing = {"startTime": (START + began) * 1000, "totalDuration": seconds * 1000}
    return {"type": "cost-state", "sessionId": session, "modelUsage": {model: usage, **others}, **timing}


def first_run(**fields):
    return [prompt(at=1, **fields), reply(2, 0, 50_000, id="msg_first", **fields)]


def tokens(totals):
    return totals.cache_read_tokens, totals.cache_creation_tokens


def store(wire, add, call):
    observations = Observations()
    add(observations, call)
    with wire.writer.transaction() as db:
        observations.store(db)
    derive_all(wire.writer.transaction)


def test_a_suggestion_and_a_title_are_in_the_cost_and_are_no_requests(home):
    write(*first_run())
    listed = report(home).totals
    assert listed.unlisted_usd == 0 and "lack side requests" in listed.caveats[0]

    title = {"claude-haiku-4-5-20251001": {"inputTokens": 1000, "outputTokens": 20}}
    write(total(50_000, 50_000, calls=2, seconds=9, model=f"{SONNET}[1m]", **title), mode="ab")
    found = cachepin_json("report", "--by", "model")
    totals = found["totals"]
    assert totals["unlisted_usd"] == pytest.approx((50_000 * 0.3 + 3 * 3 + 10 * 15 + 1000 * 1 + 20 * 5) / 1e6)
    assert totals["cost_usd"] == pytest.approx(listed.cost_usd + totals["unlisted_usd"])
    assert (totals["requests"], totals["cache_read_tokens"], totals["input_tokens"]) == (1, 50_000, 1006)
    assert sum(group["totals"]["cost_usd"] for group in found["groups"]) == pytest.approx(totals["cost_usd"])
    assert "lack side requests" not in " ".join(found["notes"])
    assert "Claude Code's own totals" in cachepin("report").stdout


def test_each_run_counts_on_its_own_day(home):
    second_run = [prompt(at=3 * DAY), reply(3 * DAY + 1, 0, 50_100), total(100_100, 100_100, calls=4, seconds=20)]
    write(*first_run(), total(50_000, 50_000, calls=2, seconds=9), *second_run)
    assert tokens(report(home, 0, START + DAY).totals) == (50_000, 50_000)
    assert tokens(report(home, START + DAY).totals) == (50_100, 50_100)


def test_a_run_that_was_killed_hides_nothing_of_the_next(home):
    killed = [prompt(at=100), reply(101, 50_000, 9000)]
    last = [prompt(at=200), reply(201, 59_000, 100), total(59_000 + 59_100, 50_100, calls=3, seconds=9 + 5)]
    write(*first_run(), total(0, 50_000, calls=1, seconds=9), *killed, *last)
    assert tokens(report(home).totals) == (50_000 + 59_000 + 59_100, 59_100)


@pytest.mark.parametrize("fork_first", [False, True])
@pytest.mark.parametrize("inherits", [False, True])
def test_a_fork_does_not_count_its_parent_again(home, fork_first, inherits):
    parent = [*first_run(), total(50_000, 50_000, calls=2, seconds=9)]
    parent += [prompt(at=200), reply(201, 50_000, 5), total(100_000, 50_005, calls=3, seconds=15)]
    fork = [*first_run(session="s2", forkedFrom={}), prompt(at=100, session="s2"), reply(101, 50_000, 70, session="s2")]
    if inherits:
        fork.append(total(150_070, 50_070, calls=4, seconds=20, session="s2"))
    else:
        fork.append(total(100_070, 70, calls=2, seconds=11, session="s2", began=99))
    files = [("s1.jsonl", parent), ("s2.jsonl", fork)]
    for name, rows in reversed(files) if fork_first else files:
        write(*rows, name=name)
        found = report(home)
    by_session = {session.id: tokens(session.totals) for session in found.sessions}
    assert by_session == {"s1": (100_000, 50_005), "s2": (100_070, 70)}


def test_a_gateway_that_answers_under_another_name_is_not_counted_twice(home):
    write(*first_run(model="glm-5"), total(50_000, 50_000, calls=2, seconds=9))
    found = report(home)
    assert tokens(found.totals) == (50_000, 50_000)
    assert {one.model for one in found.slices} == {"glm-5"}


def test_cached_tokens_that_the_client_also_took_for_input_do_not_come_back(home, wire):
    usage = Usage(3, 0, 50_000, 0, 10, 50_003)
    call = Exchange(on_wire=True, session="s1", started=START + 1, model="glm-5", usage=usage, message_id="msg_first")
    store(wire, Observations.add_from_the_wire, call)
    counted = total(0, 50_000, calls=1, seconds=9, model="glm-5")
    counted["modelUsage"]["glm-5"]["inputTokens"] = 50_003
    write(*first_run(model="glm-5"), counted)
    assert report(home).totals.input_tokens == 3


@pytest.mark.parametrize("usage", [None, {"inputTokens": "many"}, {"inputTokens": -1}, [], {"outputTokens": 2**70}])
def test_a_total_that_makes_no_sense_changes_nothing(home, usage):
    write(*first_run(), total(0, 0, calls=0, seconds=9) | {"modelUsage": {SONNET: usage}})
    assert tokens(report(home).totals) == (0, 50_000)


@pytest.mark.parametrize("seed", range(12))
def test_the_tokens_are_what_was_served_whoever_saw_which_call(home, wire, seed):
    chance = random.Random(seed)
    steps = []
    read = creation = calls = 0
    now = 0
    for run in range(1, chance.randint(2, 4)):
        rows = []
        for _ in range(chance.randint(1, 4)):
            now += 70
            rows += [prompt(at=now), reply(now + 1, now * 100, now)]
            read, creation, calls = read + now * 100, creation + now, calls + 1
            if chance.random() < 0.7:
                read, calls = read + now * 101, calls + 1
                usage = Usage(3, now * 101, 0, 0, 10, now * 101 + 3)
                side = {"session": "s1", "started": START + now + 5, "model": SONNET, "request_class": "auxiliary"}
                on_the_wire = (Observations.add_from_the_wire, Exchange(on_wire=True, usage=usage, **side))
                without_usage = (Observations.add_from_the_companion, Exchange(on_wire=False, usage=Usage(), **side))
                steps += chance.choice([[], [on_the_wire], [without_usage]])
        steps.append([*rows, total(read, creation, calls=calls, seconds=run * 400)])
        now += DAY * chance.randint(0, 1)

    runs = iter([step for step in steps if isinstance(step, list)])
    chance.shuffle(steps)
    for step in steps:
        if isinstance(step, list):
            write(*next(runs), mode="ab")
            report(home)
        else:
            store(wire, *step)
    totals = report(home).totals
    assert (*tokens(totals), totals.output_tokens) == (read, creation, 10 * calls)
    assert totals.unpriced_requests == totals.unreported_requests == 0


def test_a_report_that_comes_twice_is_stored_once_also_after_a_merge(home, wire):
    usage = Usage(3, 0, 50_000, 0, 10, 50_003)
    call = Exchange(on_wire=False, session="s1", started=START + 1, model=SONNET, usage=usage, companion_id="a-1")
    store(wire, Observations.add_from_the_companion, call)
    store(wire, Observations.add_from_the_companion, call)
    write(*first_run())
    assert report(home).totals.requests == 1
    store(wire, Observations.add_from_the_companion, call)
    assert report(home).totals.requests == 1


def test_a_reply_that_the_machine_slept_through_is_one_call(home, wire):
    usage = Usage(3, 0, 50_000, 0, 10, 50_003)
    call = Exchange(on_wire=False, session="s1", started=START + 1, duration=9000, model=SONNET, usage=usage)
    store(wire, Observations.add_from_the_companion, call)
    write(prompt(at=1), reply(9001, 0, 50_000, id="chatcmpl-1"))
    assert report(home).totals.requests == 1


def test_an_advisor_with_no_request_of_its_own_is_in_a_group(home):
    steps = [{"type": "advisor_message", "model": "claude-opus-5", "input_tokens": 90_000, "output_tokens": 500}]
    write(reply(usage={"iterations": steps * 2}))
    found = cachepin_json("report", "--by", "model")
    costs = {group["key"]: group["totals"]["cost_usd"] for group in found["groups"]}
    assert costs["claude-opus-5"] == pytest.approx(2 * (90_000 * 5 + 500 * 25) / 1e6)
    assert sum(costs.values()) == pytest.approx(found["totals"]["cost_usd"])


def test_replies_without_an_end_are_noted_until_a_total_has_their_output(home):
    unfinished = reply(2)
    unfinished["message"]["stop_reason"] = None
    write(prompt(at=1), unfinished)
    assert any("lower bounds" in note for note in report(home).totals.caveats)
    write(total(0, 5000, calls=1, seconds=9), mode="ab")
    assert not any("lower bounds" in note for note in report(home).totals.caveats)
