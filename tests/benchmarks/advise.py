"""`advise` on a million calls: with the plan, against the four lifetime outcomes alone."""

import random
import time
from contextlib import closing

from cachepin.config.paths import Home
from cachepin.ledger.days import day_of
from cachepin.ledger.derive.sums import sum_up
from cachepin.ledger.read.history_summary import read_history_summary
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.operations.plan import plan_for
from cachepin.pricing.lifetimes import Lifetime
from tests.benchmarks.verdict import Verdict

SESSIONS = 5000
CALLS = 200
INSERT = """INSERT INTO calls (session, agent, started, day, model, said_input, said_read, said_creation, said_prompt,
    creation_1h, output, fast, us_only, waiting, duration, in_transcript)
    VALUES (?, 'main', ?, ?, 'claude-opus-5', 3, ?, ?, ?, ?, 700, 0, 0, ?, 8, 1)"""


def calls_of(session):
    """One request in sixteen ends a turn, and about half of the sessions grow past 200K, as in real long ones."""
    chance = random.Random(session)
    now = time.time() - 29 * 86400 + session * 400
    growth = chance.choice([300, 700, 1500, 2500])
    context = 40_000
    for _ in range(CALLS):
        ends_a_turn = chance.random() < 1 / 16
        prompt = context + growth + 3
        yield f"s{session}", now, day_of(now), context, growth, prompt, growth, "user" if ends_a_turn else "tool"
        context += growth
        now += min(chance.lognormvariate(5.2, 1.3), 3400) if ends_a_turn else 15


def main():
    home = Home.find()
    with closing(LedgerWriter(home)) as writer, writer.transaction() as db:
        for session in range(SESSIONS):
            db.executemany(INSERT, calls_of(session))
            sum_up(db, f"s{session}", "main", 0)
    began = time.process_time()
    with read_ledger(home) as ledger:
        summary = read_history_summary(ledger, None)
    for group in summary.history.groups.values():
        for lifetime in Lifetime:
            group.cost(lifetime)
            group.cost(lifetime, warm=True)
    without = time.process_time() - began
    print(*plan_for(home, summary).lines, sep="\n")
    whole = time.process_time() - began
    print(f"CPU seconds: {without:.1f} for the lifetimes, and {whole:.1f} with the plan")
    verdict = Verdict()
    verdict.at_most("advise with the plan", whole / without, 2)
    verdict.exit()


if __name__ == "__main__":
    main()
