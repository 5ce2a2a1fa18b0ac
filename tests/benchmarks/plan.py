"""The plan on real long sessions, also against a client that compacts by itself when idle. All of it is simulated."""

from dataclasses import replace

from cachepin.config.paths import Home
from cachepin.ledger.read.history_summary import read_history_summary
from cachepin.ledger.read.reader import read_ledger
from cachepin.operations.catch_up import catch_up
from cachepin.operations.plan import plan_for
from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.actions import COMPACT
from cachepin.savings.history import Group
from cachepin.savings.lean import DEFERRABLE
from cachepin.savings.replay import Scenario
from cachepin.savings.steps import StepName
from cachepin.savings.threshold import with_compaction
from tests.benchmarks.verdict import Verdict
from tests.support.transcripts import copy_real_transcripts


def at_minute_54_from_200k(state, learned):
    return 54 * 60 - state.age if state.is_between_turns and state.tokens > 200_000 else None


THE_CLIENTS_OWN = replace(COMPACT, name="idle", due_in=at_minute_54_from_200k, notice_seconds=0)


def main():
    copy_real_transcripts("recent-home")
    copy_real_transcripts("long-home")
    home = Home.find()
    catch_up(home)
    with read_ledger(home) as ledger:
        summary = read_history_summary(ledger, None, 0)
    plan = plan_for(home, summary)
    print(*plan.lines, sep="\n")
    step = plan.step(StepName.COMPACT)
    main = summary.history.groups[Group.MAIN]
    for bad in (False, True):
        plain = Scenario(Lifetime.LONG, is_the_bad_case=bad)
        idle = plain._replace(actions=(THE_CLIENTS_OWN,))
        rest = plan.cost_usd - main.outcome(plain).input_cost_usd
        ours, theirs = (main.outcome(one).input_cost_usd + rest for one in (with_compaction(idle, step.value), idle))
        print(f"compaction against a client that compacts when idle{', bad case' * bad}: {ours / theirs:.3f}")
        compacting = with_compaction(plain, step.value)
        lean = compacting._replace(lean_tokens=sum(item.tokens_saved for item in DEFERRABLE))
        whole = main.outcome(lean).input_cost_usd + rest
        print(f"the whole plan with the tools of today's client{', bad case' * bad}: {whole / plan.cost_usd:.3f}")
    verdict = Verdict()
    verdict.at_most("with compaction", 1 - step.saves_usd / plan.cost_usd, 0.82)
    verdict.at_most("with compaction, bad case", 1 - step.saves_at_least_usd / plan.cost_usd, 1)
    verdict.at_most("the whole plan", 1 - plan.saves_usd / plan.cost_usd, 0.77)
    verdict.at_most("the whole plan, bad case", 1 - plan.saves_at_least_usd / plan.cost_usd, 1)
    verdict.exit()


if __name__ == "__main__":
    main()
