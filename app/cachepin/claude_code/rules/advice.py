"""What no setting can mend."""

from cachepin.analysis.advice import ADVICE
from cachepin.claude_code.plan import Plan

# A cause, the last client known to have it, and what later ones do.
_MENDED = (
    ("stamp", "2.1.180", "keep the stamp the same within a conversation"),
    ("system", "2.1.170", "keep git status and the date out of the system prompt"),
    ("tools", "2.1.170", "keep their tools the same when a session is resumed"),
    ("history", "2.1.169", "keep earlier messages in place when a session is resumed"),
    ("unknown", "2.1.170", "resume without a rebuild, and record what cachepin needs to name each cause"),
)


def advise_upgrade(plan: Plan) -> None:
    history = plan.habits
    gains = [gain for cause, last, gain in _MENDED if history.loss(cause) and history.client_is(newest=last)]
    if gains:
        plan.notes.append(
            f"Upgrade Claude Code from {history.client} (`claude update`). Newer ones {'; '.join(gains)}."
        )


def name_largest_loss(plan: Plan) -> None:
    if plan.habits.losses and not plan.changes:
        loss = plan.habits.losses[0]
        plan.notes.append(
            f"The largest remaining loss of the last 30 days: {loss.cause.label.lower()} ({loss.cause}), "
            f"{loss.tokens:,} tokens, {loss.cost}. {ADVICE[loss.cause]}"
        )
