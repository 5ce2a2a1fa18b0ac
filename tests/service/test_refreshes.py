"""When the service orders a refresh, and each reason for which it does not."""

import itertools
import json
import time

import pytest

from tests.support import transcripts
from tests.support.bodies import body, encode, session
from tests.support.processes import cachepin, cachepin_json
from tests.support.raw_server import RawServer, message
from tests.support.reports import MODEL, call, report, tell, usage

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

    renewed_by_the_client = {"ttl": "5m", "expiresAt": (time.time() + 200) * 1000}
    after_many = report(call(ago=6 * 3600))
    after_many["conversations"][0]["refreshedAt"] = (time.time() - 272) * 1000
    reasons = {
        "the session has ended": report(call(), ended=True),
        "it was compacted, or a request is under way": report(conversations=[{"agent": "main"}]),
        "the model has changed": report(call(), model="claude-sonnet-5-6", modelAtLastStep=MODEL),
        "the cache has lapsed, as in sleep": report(call(ago=320)),
        "a plan's limit is near": report(call(), rateLimits=limits(91)),
        "the subagent has finished": report(call(agent="a1"), subagents=[RUNNING | {"status": "completed"}]),
        "another model answers": report(call(model="qwen3", origin="http://127.0.0.1:8")),
        "its price is not known": report(call(model="claude-mythos-5")),
        "the client has renewed it": report(call(), promptCache=renewed_by_the_client),
        "the user is not coming back": after_many,
        "in mid-turn after a rebuild, it would rebuild too": report(call(tools=["Bash"], usage=usage(0, 100_000))),
    }
    assert [reason for reason, content in reasons.items() if tell(service, content)["refresh"]] == []
    assert tell(service, report(call(), rateLimits=limits(80), modelAtLastStep=MODEL))["refresh"] == "main"


@pytest.mark.parametrize("how", [("config", "keep_warm", "off"), ("undo",)])
def test_consent_can_be_taken_back(service, how):
    cachepin(*how)
    assert tell(service, report(call()))["refresh"] is None


def test_the_daily_cap_holds_across_a_restart(serve, service):
    cachepin("config", "keep_warm_daily_usd", "0.05")  # two refreshes of two cents
    assert [tell(service, report(call()))["refresh"] for _ in range(3)] == ["main", "main", None]
    tell(service, report(calls=[call(ago=0, kind="refresh"), call(ago=0, kind="refresh")]))
    assert "reached its cap" in cachepin("status").stdout
    cachepin("stop", "--force")
    assert tell(serve("http://127.0.0.1:9"), report(call()))["refresh"] is None


@pytest.mark.parametrize("outcome", [{"status": 400, "usage": None}, {"usage": usage(9000, 92_000)}, {}])
def test_a_bad_refresh_stops_them_for_that_server_and_model_until_the_user_says_so(service, outcome):
    orders = tell(service, report(call(), calls=[call(ago=1, kind="refresh", after=call(), **outcome)]))
    assert (orders["refresh"] is None) == bool(orders["say"]) == bool(outcome)
    assert ("Keep-warm has stopped" in cachepin("status").stdout) == bool(outcome)
    assert tell(service, report(call(model="claude-sonnet-5-6")))["refresh"]
    assert tell(service, report(call(origin="https://gateway.test")))["refresh"]
    cachepin("fix", "--keep-warm")
    assert tell(service, report(call()))["refresh"]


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
    calls = [call(40_000, usage=usage(0, 101_000))]
    if is_on:
        calls += [call(39_730, kind="refresh", usage=usage(101_000, 0)), call(39_600, usage=usage(101_000, 500))]
    else:
        calls += [call(39_600, usage=usage(0, 101_500))]
    tell(service, report(calls=[*calls, call(100, usage=usage(0, 102_000))]))
    assert ("With 5m+warm you would have saved" in " ".join(cachepin("misses").stdout.split())) != is_on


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
                tell(service, report(session=name, calls=[call(0, id=request_id)]))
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
