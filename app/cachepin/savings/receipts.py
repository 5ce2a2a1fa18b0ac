"""What the steps that have acted have cost and saved, and when that is a reason to stop compacting."""

from collections.abc import Sequence

import msgspec

from cachepin.pricing.formatting import counted, dollars, short_tokens
from cachepin.savings.compaction_receipts import CompactionReceipt
from cachepin.savings.steps import StepName
from cachepin.usage.totals import Totals

# A compaction has had its chance after so many requests, or once its conversation has been silent for so long.
_REQUESTS_TO_PAY_BACK = 50
_SILENCE_SECONDS = 86400
_FEWEST_JUDGED = 5
MOST_JUDGED = 20
"""One long conversation pays for several that never came back, so the last few alone would mislead."""


class Receipt(msgspec.Struct, frozen=True):
    name: StepName
    count: int
    spent_usd: float | None
    saved_usd: float | None
    """An estimate, after all that the step has cost."""
    sentence: str

    def as_json(self) -> dict[str, object]:
        return {"name": self.name, "count": self.count, "spent_usd": self.spent_usd, "saved_usd": self.saved_usd}


def keep_warm_receipt(totals: Totals) -> Receipt | None:
    if not totals.refreshes:
        return None
    saved = totals.avoided_usd - totals.refresh_usd
    return Receipt(StepName.KEEP_WARM, totals.refreshes, totals.refresh_usd, saved, totals.keep_warm_result)


def compact_receipt(compactions: Sequence[CompactionReceipt], now: float) -> Receipt | None:
    if not compactions:
        return None
    count = sum(one.is_finished for one in compactions)
    if all(one.spent_usd is None for one in compactions):
        return Receipt(StepName.COMPACT, count, None, None, f"Compacting: {counted(count, 'compaction')}, unpriced.")
    spent = sum(one.spent_usd or 0 for one in compactions)
    saved = sum(one.saved_usd for one in compactions)
    expected = sum(one.expected_gain_usd for one in compactions if one.is_finished)
    reread = sum(one.reread_tokens for one in compactions)
    sentence = (
        f"Compacting: about {dollars(saved)} net so far, of {dollars(expected)} expected. That is after "
        f"{dollars(spent)} for {counted(count, 'compaction')}, and about {short_tokens(reread)} tokens read again."
    )
    young = sum(one.saved_usd < 0 and not _has_had_its_chance(one, now) for one in compactions)
    if young:
        sentence += f" {counted(young, 'recent one')} may yet pay back."
    return Receipt(StepName.COMPACT, count, spent, saved, sentence)


def no_suggestions_receipt(turns: int, saved_usd: float) -> Receipt:
    sentence = f"No suggestions: about {dollars(saved_usd)} over {counted(turns, 'turn')}, at the rate before."
    return Receipt(StepName.NO_SUGGESTIONS, turns, 0, saved_usd, sentence)


def _has_had_its_chance(receipt: CompactionReceipt, now: float) -> bool:
    is_over = receipt.is_closed or not receipt.is_finished or now - receipt.last_active > _SILENCE_SECONDS
    return is_over or receipt.later_requests >= _REQUESTS_TO_PAY_BACK


def reason_to_pause(compactions: Sequence[CompactionReceipt], now: float) -> str | None:
    """They come in the order of time. One that the user stopped says nothing of whether compacting pays."""
    judged = [one for one in compactions if one.is_finished and _has_had_its_chance(one, now)][-MOST_JUDGED:]
    saved = sum(one.saved_usd for one in judged)
    if len(judged) < _FEWEST_JUDGED or saved >= 0:
        return None
    return f"the last {len(judged)} have cost {dollars(-saved)} more than they saved"
