"""The plan, as people and scripts get it."""

from enum import StrEnum

import msgspec

from cachepin.pricing import formatting


class StepName(StrEnum):
    """In the plan's order. The values are offered to scripts."""

    LIFETIME = "lifetime"
    KEEP_WARM = "keep_warm"
    COMPACT = "compact"
    LEAN_PROMPT = "lean_prompt"
    NO_SUGGESTIONS = "no_suggestions"


class Step(msgspec.Struct, frozen=True):
    name: StepName
    value: str | int | bool
    title: str
    saves_usd: float
    """What it adds to the steps before it."""
    saves_at_least_usd: float
    """In the bad case."""


class Plan(msgspec.Struct, frozen=True):
    cost_usd: float = 0
    steps: list[Step] = []
    """Those that are recommended."""
    is_subscriber: bool = False
    notes: list[str] = []

    @property
    def saves_usd(self) -> float:
        return sum(step.saves_usd for step in self.steps)

    @property
    def saves_at_least_usd(self) -> float:
        return sum(step.saves_at_least_usd for step in self.steps)

    def step(self, name: StepName) -> Step | None:
        return next((step for step in self.steps if step.name is name), None)

    def amount(self, usd: float) -> str:
        if self.is_subscriber:
            return f"{formatting.share(usd / self.cost_usd)} of your use of the limit"
        return formatting.dollars(usd)

    def saving_of(self, step: "Step | Plan") -> str:
        at_least = formatting.dollars(step.saves_at_least_usd)
        if self.is_subscriber:
            at_least = formatting.share(step.saves_at_least_usd / self.cost_usd)
        return f"{self.amount(step.saves_usd)} ({at_least} in the bad case)"

    @property
    def sentence(self) -> str:
        if not self.cost_usd:
            return "There are no priced requests to replay."
        if not self.steps:
            return "There is nothing to gain: no step would have saved 3% of your cost."
        whole = "" if self.is_subscriber else f" of {formatting.dollars(self.cost_usd)}"
        steps = formatting.counted(len(self.steps), "step")
        return f"{steps} would have saved about {self.amount(self.saves_usd)}{whole} (simulated)."

    @property
    def lines(self) -> list[str]:
        return [self.sentence, *(f"  {step.title}: {self.saving_of(step)}" for step in self.steps), *self.notes]

    def as_json(self) -> dict[str, object]:
        names = ("name", "value", "saves_usd", "saves_at_least_usd")
        return {
            "cost_usd": self.cost_usd,
            "saves_usd": self.saves_usd,
            "saves_at_least_usd": self.saves_at_least_usd,
            "steps": [{name: getattr(step, name) for name in names} for step in self.steps],
        }
