"""What the plan's steps would have done for a window whose limit was reached."""

from cachepin.pricing import formatting
from cachepin.savings.steps import Plan
from cachepin.usage.windows import Window


def what_would_have_made_it_last(window: Window, plan: Plan) -> str | None:
    """The replay's share of the whole period is taken to hold for this window, at its average pace."""
    reached = window.reached_at
    if reached is None or window.resets is None or not plan.steps or not plan.cost_usd:
        return None
    lasted = reached - window.start
    waited = window.resets - reached
    if lasted <= 0 or waited <= 0:
        return None

    def how_long(saved_usd: float) -> str:
        left = 1 - saved_usd / plan.cost_usd
        if left <= 0 or lasted / left - lasted >= waited:
            return "until the reset"
        return f"about {formatting.duration(lasted / left - lasted)} longer"

    steps = formatting.counted(len(plan.steps), "recommended step")
    return (
        f"With the {steps}, it would have lasted {how_long(plan.saves_usd)} "
        f"(an estimate; in the bad case, {how_long(plan.saves_at_least_usd)})."
    )
