"""The policy and the replay, against a judge that knows the true prefixes of 350 public sessions."""

import json
import time

import pytest

from cachepin.messages.waiting import Waiting
from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.actions.refresh import REFRESH
from cachepin.savings.learned import Gap, Situation, default_shares
from cachepin.savings.replay import Scenario, Turn, replay
from tests.support.processes import cachepin_json
from tests.support.public_sessions import Judge, defaults_from, rates_at, read_sessions, relative_cost
from tests.support.transcripts import reply, turns, write


@pytest.fixture(scope="module")
def sessions():
    return read_sessions()


def test_the_defaults_are_those_of_the_data(sessions):
    for situation, shares in defaults_from(sessions).items():
        assert default_shares(situation) == shares


@pytest.mark.parametrize(
    ("read_rate", "lifetime", "closed", "most"),
    [
        (0.05, Lifetime.SHORT, False, 0.825),
        (0.1, Lifetime.SHORT, False, 0.922),
        (0.05, Lifetime.SHORT, True, 0.78),
        *((rate, lifetime, False, 1.003) for rate in (0.025, 0.1, 0.3) for lifetime in Lifetime),
    ],
)
def test_the_input_cost_as_the_client_really_refreshes(sessions, read_rate, lifetime, closed, most):
    assert relative_cost(sessions, read_rate, lifetime, closed=closed, as_the_client_does=True) <= most


@pytest.mark.slow
@pytest.mark.parametrize("read_rate", [0.05, 0.1])
def test_advise_predicts_each_outcome_from_what_transcripts_show(home, sessions, read_rate):
    home.create()
    rates = {"input": 1, "output": 5, "read": read_rate}
    home.prices.write_text(json.dumps({"models": {"claude-sonnet-4-6": rates}}))
    start = time.time() - 400 * 86400
    for day, requests in enumerate(sessions):
        started = {request.seq: request.started for request in requests}
        rows = []
        for request in (request for request in requests if request.agent == "main"):
            read = request.shared if request.started - started.get(request.base, -1e9) <= 300 else 0
            fields = {"start": start + day * 86400, "session": f"s{request.session}"}
            rows.append(reply(request.started, read, request.prompt - read, usage={"input_tokens": 0}, **fields))
            rows[-1]["message"]["stop_reason"] = request.stop or "tool_use"
        write(*rows, name=f"s{requests[0].session}.jsonl")
    advice = cachepin_json("advise", "--since", "500d")["main"]
    truth = {}
    for choice in advice["outcomes"]:
        judge = Judge(read_rate, Lifetime(choice.removesuffix("+warm")), as_the_client_does=True)
        truth[choice] = judge.cost(sessions, judge.policy if choice.endswith("+warm") else judge.nothing)
    for choice in advice["outcomes"]:
        predicted = advice["outcomes"][choice]["input_cost_usd"] / advice["outcomes"]["5m"]["input_cost_usd"]
        print(f"\nreads at {read_rate}, {choice}: predicted {predicted:.3f}, true {truth[choice] / truth['5m']:.3f}")
        assert predicted == pytest.approx(truth[choice] / truth["5m"], abs=0.03)
    assert advice["advice"] == "1h" and (read_rate == 0.1 or advice["best"] == "5m+warm")


def test_hits_that_something_unseen_renewed_are_kept():
    write(*turns([400] * 210, lifetime=500, start=time.time() - 5 * 86400))
    advice = cachepin_json("advise")["main"]
    assert (advice["advice"], advice["best"]) == (None, "5m") and advice["outcomes"]["5m"]["hit_ratio"] > 0.98


def test_the_replays_policy_cannot_see_how_long_a_gap_will_be():
    situation = Situation(Waiting.USER, is_large=False, had_a_break=False)

    def refreshes(seconds):
        turn = Turn("main", 0, 100_000, 0, rates_at(0.05), Gap(situation, seconds, went_on=True))
        return replay([turn], Scenario(Lifetime.SHORT, (REFRESH,))).orders[REFRESH.name]

    given_up_after = refreshes(float("inf"))
    assert given_up_after > 1 and refreshes(280) == 1
    assert refreshes(given_up_after * 270 + 310) == given_up_after  # one more would have saved it
