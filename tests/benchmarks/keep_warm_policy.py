"""The keep-warm policy on 350 public sessions, judged by their true prefixes. All figures are simulated.

With --defaults, it prints the shares for savings/learned.py instead.
"""

import sys

from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.learned import Gaps
from tests.benchmarks.verdict import Verdict
from tests.support.public_sessions import Judge, defaults_from, read_sessions, relative_cost

SIGNALS = {
    "none": lambda request: "any",
    "what it waits for": lambda request: request.waiting,
    "and a prompt above 120K": lambda request: (request.waiting, request.prompt > 120_000),
    "and a reply above 400 tokens": lambda request: (request.waiting, request.output > 400),
    "and over 30 turns so far": lambda request: (request.waiting, request.turn > 30),
    "and an earlier long gap": lambda request: (request.waiting, request.longest_gap_before > 300),
    "and both size and gap, as shipped": lambda request: request.situation,
}


def on_unseen_sessions(sessions, kind_of):
    """Each half is played with defaults from the other."""
    halves = (sessions[::2], sessions[1::2])
    cost = 0
    for tuned_on, played in (halves, halves[::-1]):
        gaps = Gaps(defaults_from(tuned_on, kind_of).get)
        judge = Judge(0.05, Lifetime.SHORT, gaps=gaps, kind_of=kind_of)
        cost += judge.cost(played, judge.policy)
    return cost / judge.cost(sessions, judge.nothing)


def main():
    sessions = read_sessions()
    if "--defaults" in sys.argv:
        print(defaults_from(sessions))
        return
    print("lifetime, read rate: left open, closed when done, with foresight; left open, as the client refreshes")
    worst = 0
    for lifetime in Lifetime:
        for rate in (0.1, 0.05, 0.025):
            costs = [
                relative_cost(sessions, rate, lifetime),
                relative_cost(sessions, rate, lifetime, closed=True),
                relative_cost(sessions, rate, lifetime, "foresight"),
                relative_cost(sessions, rate, lifetime, as_the_client_does=True),
            ]
            worst = max(worst, *costs)
            print(f"{lifetime}, {rate}:", *(f"{cost:.3f}" for cost in costs))
    for name, kind_of in SIGNALS.items():
        print(f"signal {name}: {on_unseen_sessions(sessions, kind_of):.3f}")
    verdict = Verdict()
    verdict.at_most("left open, reads at 0.05", relative_cost(sessions, 0.05, Lifetime.SHORT), 0.81)
    verdict.at_most("left open, reads at 0.1", relative_cost(sessions, 0.1, Lifetime.SHORT), 0.91)
    verdict.at_most("closed when done", relative_cost(sessions, 0.05, Lifetime.SHORT, closed=True), 0.75)
    verdict.at_most("the worst rate and lifetime", worst, 1.003)
    verdict.exit()


if __name__ == "__main__":
    main()
