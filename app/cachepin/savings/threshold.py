"""The context above which compacting pays, as a history shows it."""

from cachepin.savings.actions.compact import BEFORE_A_LAPSE, COMPACT
from cachepin.savings.history import GroupHistory
from cachepin.savings.replay import Scenario

USUAL_THRESHOLD = 200_000
"""The best over 268 public sessions of nine teams. At 150K, their bad case loses."""
_THRESHOLDS = (180_000, USUAL_THRESHOLD, 250_000, 300_000, 400_000, 600_000)
_MOST_TURNS = 20_000
"""More would take seconds, and choose no better."""
_FEWEST_COMPACTIONS = 5
"""With fewer, one conversation that never came back would decide."""


def with_compaction(scenario: Scenario, threshold: int) -> Scenario:
    return scenario._replace(actions=(*scenario.actions, COMPACT), compact_above=threshold)


def learn_threshold(main: GroupHistory, without: Scenario) -> int | None:
    """The one that saves most, of those that lose nothing in the bad case. None where none does."""
    large = {turn.conversation for turn in main.turns if turn.cacheable > min(_THRESHOLDS) * BEFORE_A_LAPSE}
    turns = [turn for turn in main.turns if turn.conversation in large]
    sample = GroupHistory(turns[-_MOST_TURNS:], until=main.until)

    def saving(threshold: int, *, bad: bool = False) -> float:
        case = without._replace(is_the_bad_case=bad)
        return sample.outcome(case).input_cost_usd - sample.outcome(with_compaction(case, threshold)).input_cost_usd

    for threshold in sorted(_THRESHOLDS, key=saving, reverse=True):
        if saving(threshold) > 0 and saving(threshold, bad=True) >= 0:
            return threshold
    compactions = sample.outcome(with_compaction(without, USUAL_THRESHOLD)).orders[COMPACT.name]
    return USUAL_THRESHOLD if compactions < _FEWEST_COMPACTIONS else None
