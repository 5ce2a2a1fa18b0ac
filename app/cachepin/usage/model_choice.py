"""What the same tokens would have cost on the next cheaper model."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cachepin.messages.models import claude_model
from cachepin.pricing.formatting import dollars
from cachepin.usage.groups import Slice, project_names
from cachepin.usage.totals import Totals

CAVEAT = "That is arithmetic, and no promise: a cheaper model may need more tokens, or fail at the task."
_NEXT_CHEAPER = {
    "mythos": "claude-opus-5-5",
    "fable": "claude-opus-5-5",
    "opus": "claude-sonnet-5-5",
    "sonnet": "claude-haiku-5-5",
}
"""By family."""


def next_cheaper(model: str) -> str | None:
    known = claude_model(model)
    return _NEXT_CHEAPER.get(known.family) if known else None


class ModelChoice(NamedTuple):
    project: str | None
    project_name: str
    agent_type: str | None
    model: str
    cheaper_model: str
    cost_usd: float
    cheaper_usd: float

    def as_json(self) -> dict[str, object]:
        return {name: value for name, value in self._asdict().items() if name != "project_name"}


def model_choices(slices: Iterable[Slice]) -> list[ModelChoice]:
    """For each project, agent type and model. The largest difference comes first."""
    parts = defaultdict(list)
    for one in slices:
        if one.on_the_cheaper_model is not None and one.totals.cost_usd:
            parts[one.project, one.agent_type, one.model].append((one.totals.cost_usd, one.on_the_cheaper_model))
    names = project_names({project for project, _, _ in parts})
    choices = []
    for (project, agent_type, model), costs in parts.items():
        cost, cheaper = map(sum, zip(*costs, strict=True))
        choices.append(
            ModelChoice(project, names[project], agent_type, model, next_cheaper(model) or "", cost, cheaper)
        )
    return sorted(choices, key=lambda choice: choice.cheaper_usd - choice.cost_usd)


def largest_choice(choices: Sequence[ModelChoice], totals: Totals) -> str | None:
    """In words, for the model that makes the largest difference."""
    differences: dict[str, float] = defaultdict(float)
    for choice in choices:
        differences[choice.model] += choice.cost_usd - choice.cheaper_usd
    if not differences:
        return None
    model = max(differences, key=differences.__getitem__)
    its = [choice for choice in choices if choice.model == model]
    return (
        f"{dollars(sum(one.cost_usd for one in its))} of {dollars(totals.cost_usd)} went to {model}. "
        f"The same tokens on {its[0].cheaper_model} come to {dollars(sum(one.cheaper_usd for one in its))}."
    )
