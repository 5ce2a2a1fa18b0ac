"""When the service orders a refresh, and each reason for which it does not."""

import itertools
import json
import time

import pytest

from tests.support import transcripts
from tests.support.bodies import body, encode, session
from tests.support.processes import cachepin, cachepin_json
from tests.support.raw_server import RawServer, message
from tests.support.reports import MODEL, call, carried_out, post, report, tell, usage
from tests.support.transcripts import turns, write

pytestmark = pytest.mark.slow
RUNNING = {"id": "a1", "type": "Explore", "status": "running", "lifetime": "5m"}


@pytest.fixture
def service(serve):
    cachepin("config", "keep_warm", "on")
    return serve("http://127.0.0.1:9")


def test_a_refresh_is_ordered_shortly_before_expiry(service):
    early = tell(service, report(call(ago=100)))
    assert early["refresh"] is None and early["wakeInMs"] == pytest.approx(170_000, abs=20_000)
    assert tell(service, report(call()))["refresh"] == "main"
    assert tell(service, report(call(tools=["Bash"])))["refresh"] == "main"
    assert tell(service, report(call(agent="a1", tools=["Bash"]), subagents=[RUNNING]))["refresh"] == "a1"
    assert tell(service, report(call(), promptCache={"ttl": "1h"}))["refresh"] is None


def test_each_reason_to_stop(service):
    def limits(percent):
        return [{"kind": "seven_day", "percentUsed": percent}]

    renewed_by_the_client = {"ttl": "5m", "expiresAt": (time.time() + 200) * 1000, "recacheTokens": 101_000}
    after_many = report(call(ago=6 * 3600))
    after_many["conversations"][0]["refreshedAt"] = (time.time() - 272) * 1000
    reasons = {
        "the session has ended": report(call(), ended=True),
        "it was compacted, or a request is under way": report(conversations=[{"agent": "main"}]),
        "the model has changed": report(call(), choicesAtLastStep={"model": "claude-sonnet-5-6"}),
        "it is in fast mode": report(call(model="claude-opus-5-5", sent={"fast": True})),
        "it thinks with a budget": report(call(sent={"hasThinkingBudget": True})),
        "the client cannot refresh": report(call(), client="2.1.338"),
        "a guard hides its requests": report(call(send=None)),
        "another is under way": report(call(), busyWithAnOrder=True),
        "its lifetime is not one that we know": report(call(), promptCache={"ttl": "24h"}),
        "the cache has lapsed, as in sleep": report(call(ago=320)),
        "a plan's limit is near": report(call(), rateLimits=limits(91)),
        "the subagent has finished": report(call(agent="a1"), subagents=[RUNNING | {"status": "completed"}]),
        "another model answers": report(call(model="qwen3", origin="http://127.0.0.1:8")),
        "its price is not known": report(call(model="claude-opus-9")),
        "the client has renewed it": report(call(), promptCache=renewed_by_the_client),
        "the user is not coming back": after_many,
        "in mid-turn after a rebuild, it would rebuild too": report(call(tools=["Bash"], usage=usage(0, 100_000))),
    }
    assert [reason for reason, content in reasons.items() if tell(service, content)["refresh"]] == []
    assert tell(service, report(call(), rateLimits=limits(80), choicesAtLastStep={"model": MODEL}))["refresh"]
    assert tell(service, report(call(model="claude-opus-5-5"), client="2.1.339"))["refresh"]


@pytest.mark.parametrize("how", [("config", "keep_warm", "off"), ("undo",)])
def test_consent_can_be_taken_back(service, how):
    cachepin(*how)
    assert tell(service, report(call()))["refresh"] is None


def test_the_cap_holds_even_if_every_refresh_under_way_misses(service):
    sessions = [report(call(usage=usage(400_000, 0)), session=f"s{number}") for number in range(4)]  # $2 a miss
    orders = [tell(service, content) for content in sessions]
    assert [one["refresh"] for one in orders] == ["main", "main", None, None]
    assert "reached its cap" in cachepin("status").stdout
    hit = call(ago=0, kind="refresh", id=orders[0]["orderId"], after=call(), usage=usage(400_000, 0))
    tell(service, report(calls=[hit]))
    assert [tell(service, content)["refresh"] for content in sessions[2:]] == ["main", None]


def test_the_cap_outlasts_a_restart_and_the_ledger(home, serve, service):
    cachepin("config", "keep_warm_daily_usd", "0.54")  # room for one miss, and for one hit besides
    for _ in range(2):
        outcome = carried_out(service, call(), usage=usage(101_000, 0))
        tell(service, outcome)
        tell(service, outcome)
    assert cachepin_json("report")["totals"]["refreshes"] == 2
    cachepin("stop", "--force")
    for path in home.root.glob("ledger.*"):
        path.unlink()
    assert tell(serve("http://127.0.0.1:9"), report(call()))["refresh"] is None


def test_an_order_that_never_arrived_is_given_back(service):
    cachepin("config", "keep_warm_daily_usd", "0.6")
    lost = report(call())
    assert tell(service, lost)["refresh"] and not tell(service, report(call()))["refresh"]
    assert tell(service, report(call(), unheeded=[lost["id"]]))["refresh"]


@pytest.mark.parametrize("damage", ["a folder", "not JSON"])
def test_what_cannot_be_written_down_is_not_ordered(home, service, damage):
    if damage == "a folder":
        home.spending.mkdir()
    else:
        home.spending.write_text("{")
    assert tell(service, report(call()))["refresh"] is None
    assert "no cache is refreshed" in cachepin("status").stdout


@pytest.mark.parametrize("outcome", [{"status": 400, "usage": None}, {"usage": usage(9000, 92_000)}, {}])
def test_a_bad_refresh_stops_them_for_that_server_and_model_until_the_user_says_so(service, outcome):
    told = carried_out(service, call(), **outcome)
    tell(service, told)
    orders = tell(service, report(call(), session="a later one", interactive=True))
    assert (orders["refresh"] is None) == ("Keep-warm has stopped" in str(orders["say"])) == bool(outcome)
    assert ("Keep-warm has stopped" in cachepin("status").stdout) == bool(outcome)
    assert tell(service, report(call(model="claude-sonnet-5-6")))["refresh"]
    assert tell(service, report(call(origin="https://gateway.test")))["refresh"]
    cachepin("fix", "--keep-warm")
    tell(service, told)
    assert tell(service, report(call()))["refresh"]


@pytest.mark.parametrize("status", [529, 429, 0])
def test_a_passing_failure_brings_only_a_short_pause(home, service, status):
    tell(service, carried_out(service, call(), status=status, usage=None))
    assert tell(service, report(call()))["refresh"] is None
    saved = json.loads(home.paused_refreshes.read_text())
    (pause,) = saved["pauses"]
    assert pause["until"] - pause["since"] == pytest.approx(120)
    pause["until"] = time.time()
    home.paused_refreshes.write_text(json.dumps(saved))
    assert tell(service, report(call()))["refresh"]


def test_a_refresh_that_failed_is_not_tried_again_and_renews_nothing(service):
    content = report(call(), interactive=True)
    content["conversations"][0]["refreshFailed"] = True
    orders = tell(service, content)
    assert orders["refresh"] is None and "warm for under a minute" in orders["line"]


def test_the_line_says_warm_only_while_the_caches_key_is_the_same(service):
    def line(model="claude-opus-4-8", **fields):
        return tell(service, report(call(ago=10, model=model, effort="high"), interactive=True, **fields))["line"]

    compacted = {"ttl": "5m", "expiresAt": (time.time() + 290) * 1000}
    assert not line(promptCache=compacted)
    for before in ({"model": "claude-sonnet-5-6"}, {"model": MODEL, "fast": True}, {"model": MODEL, "thinking": True}):
        assert not line(choicesAtLastStep=before)
    for command in ({"effort": "low"}, {"effort": ""}, {"login": ""}):
        assert not line(commandsSinceLastStep=command)
    assert "warm" in line(commandsSinceLastStep={"effort": "high"})
    assert "warm" in line(MODEL, commandsSinceLastStep={"effort": "low"})


def test_fast_mode_is_priced_at_its_own_rates(service):
    def dollars(fast):
        step = call(ago=10, model="claude-opus-5-5", sent={"fast": fast})
        line = tell(service, report(step, interactive=True))["line"]
        return float(line.rpartition("$")[2])

    assert dollars(True) == pytest.approx(2 * dollars(False), abs=0.02)


def test_an_advisor_does_not_multiply_the_size_of_the_cache(service):
    step = call(usage=usage(300_000, 3000), consultations=2)
    assert "101K tokens" in tell(service, report(step, interactive=True))["line"]
    tell(service, carried_out(service, step, usage=usage(102_000, 10)))
    assert tell(service, report(call()))["refresh"]


def test_what_a_newer_client_may_tell_costs_no_call(service):
    odd = {"promptCache": {"ttl": "24h"}, "subagents": [RUNNING | {"lifetime": "15m"}]}
    tell(service, report(calls=[call(), call(agent="a1")], **odd))
    assert not cachepin_json("status")["service"]["faults"]
    orders = tell(service, report(call(), calls=[call(ago=9), call(usage={})], rateLimits=[{"kind": "weekly"}]))
    assert orders["refresh"] is None and cachepin_json("report")["totals"]["requests"] == 3
    assert "Part of a report" in cachepin("status").stdout
    assert post(service, {"session": 7}).status_code == 400
    assert "A report of the companion cannot be read" in cachepin("status").stdout


def test_a_session_with_the_last_releases_companion_is_told_once_to_restart(service):
    first, second, other = (post(service, {"session": name}, protocol="1") for name in ("s1", "s1", "s2"))
    assert "Restart this session" in first.json()["say"][0] and first.json()["refresh"] is None
    assert (second.status_code, other.status_code) == (409, 200)


@pytest.mark.parametrize(("their_gap", "refreshed"), [(500, "main"), (40_000, None)])
def test_it_learns_from_the_users_own_gaps(service, their_gap, refreshed):
    for number in range(150):
        rows = transcripts.turns([20, their_gap], start=time.time() - 200_000, session=f"old{number}")
        transcripts.write(*rows, name=f"old{number}.jsonl")
    cachepin("report")
    assert tell(service, report(call()))["refresh"] == refreshed


def test_the_net_result_counts_wasted_refreshes_too(service):
    def refresh(ago):
        return call(ago, kind="refresh", usage=usage(101_000, 0))

    calls = [call(2000, usage=usage(0, 101_000)), refresh(1730), refresh(1460), call(1300, usage=usage(101_000, 500))]
    calls += [refresh(1030), call(100, usage=usage(0, 102_000))]
    tell(service, report(calls=calls))
    totals = cachepin_json("report")["totals"]
    assert (totals["requests"], totals["refreshes"], totals["avoided_rebuilds"], totals["rebuilds"]) == (6, 3, 1, 1)
    assert totals["refresh_usd"] == pytest.approx(3 * (101_000 * 0.2 + 3 * 4 + 10 * 20) / 1e6)
    assert totals["avoided_usd"] == pytest.approx(101_000 * (5 - 0.2) / 1e6)
    assert "Keep-warm: $0.42 net" in cachepin("report").stdout
    assert "keep-warm covered" in cachepin_json("misses")[-1]["explanation"]


@pytest.mark.parametrize("is_on", [False, True])
def test_keep_warm_is_not_advised_to_those_who_have_it(service, is_on):
    cachepin("config", "keep_warm", "on" if is_on else "off")
    write(*turns(([20] * 6 + [3900]) * 30, lifetime=3600, start=time.time() - 3 * 86400, size=20_000, model=MODEL))
    assert ("Keep the cache warm" in cachepin("misses").stdout) != is_on


@pytest.mark.parametrize("request_ids", [False, True])
def test_a_call_is_one_row_in_whichever_order_its_three_sources_tell(serve, stack, request_ids):
    upstream = stack.enter_context(RawServer())
    service = serve(upstream.url)
    for number, order in enumerate(itertools.permutations(range(3))):
        name = f"s{number}"
        request_id = f"req_{number}" if request_ids else None
        reply = encode(message(usage(), id=f"msg_{number}", model=MODEL))
        headers = {"request_id": request_id} if request_ids else {}
        upstream.answer = lambda request, reply=reply, headers=headers: request.reply(reply, **headers)
        row = transcripts.reply(0, 100_000, 1000, id=f"msg_{number}", session=name, start=time.time(), model=MODEL)
        for source in order:
            if source == 0:
                service.post("/v1/messages", json=body(model=MODEL), headers=session(name))
            elif source == 1:
                transcripts.write(row | {"requestId": request_id}, name=f"{name}.jsonl")
            else:
                tell(service, report(session=name, calls=[call(0, request_id=request_id)]))
            assert cachepin_json("report")["totals"]["requests"] == number + 1


def test_an_older_clients_status_line_gives_plan_use():
    limits = {"five_hour": {"used_percentage": 23.5, "resets_at": int(time.time()) + 600}, "seven_day": None}
    cachepin("statusline", input=json.dumps({"session_id": "s1", "rate_limits": limits}))
    use = cachepin_json("report")["plan_use"]
    assert (use["five_hour"], use["seven_day"]) == (0.235, None)


def test_one_session_is_kept_warm_at_the_users_word_and_no_other(service):
    cachepin("config", "keep_warm", "off")
    asked_for = report(call())
    assert tell(service, asked_for)["refresh"] is None
    service.control.keep_warm(asked_for["session"])
    assert tell(service, asked_for)["refresh"] == "main"
    assert tell(service, report(call(), session="another"))["refresh"] is None
