"""The ways to divide a period's use, and the rows that each gives."""

from typing import NamedTuple

from cachepin.desktop.dashboard import figures
from cachepin.desktop.dashboard.query import Focus
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.widgets.labelled import Labelled
from cachepin.diagnosis.causes import Cause
from cachepin.pricing import formatting
from cachepin.usage.cost_parts import CostPart, Measure
from cachepin.usage.groups import NOT_KNOWN, Grouping
from cachepin.usage.model_choice import model_choices
from cachepin.usage.payments import Payment, mixed_payments


class Breakdown(Labelled):
    PROJECT = "Project"
    BRANCH = "Branch"
    MODEL = "Model"
    AGENT = "Agent type"
    SOURCE = "Source"
    SERVER = "Server"
    DAY = "Day"
    WEEK = "Week"
    MONTH = "Month"
    PART = "Kind of token"
    CAUSE = "Cause of rebuild"
    CHEAPER = "Cheaper model"

    @property
    def grouping(self) -> Grouping | None:
        return Grouping.__members__.get(self.name)


class Share(NamedTuple):
    """One row. A column that is empty in every row is hidden."""

    opens: Focus | Cause
    name: str
    amount: float
    lost_amount: float
    used: str = ""
    hit_ratio: str = ""
    lost: str = ""
    billed: str = ""
    cheaper: str = ""


def shares(summary: Summary, breakdown: Breakdown) -> list[Share]:
    if breakdown is Breakdown.PART:
        return _by_part(summary)
    if breakdown is Breakdown.CAUSE:
        return _by_cause(summary)
    if breakdown is Breakdown.CHEAPER:
        return _by_model_choice(summary)
    by = summary.query.by
    measure = summary.report.measure
    is_mixed = bool(mixed_payments(summary.report.totals))
    return [
        Share(
            opens=Focus.on_a_group(group, *by),
            name=group.name,
            amount=measure.amount(group.totals),
            lost_amount=figures.lost_amount(group.totals, measure),
            used=figures.used(group.totals, measure),
            hit_ratio=figures.hit_ratio(group.totals),
            lost=figures.lost(group.totals),
            billed=Payment.BILLED.figure(group.totals) if is_mixed else "",
        )
        for group in (reversed(summary.groups) if by[0].is_by_time else summary.groups)
    ]


def _by_model_choice(summary: Summary) -> list[Share]:
    by = (Grouping.PROJECT, Grouping.AGENT, Grouping.MODEL)
    found = []
    for one in model_choices(summary.report.slices):
        name = f"{one.project_name} · {one.agent_type or NOT_KNOWN} · {one.model}"
        focus = Focus(name, by, (one.project, one.agent_type, one.model))
        cheaper = f"{formatting.dollars(one.cheaper_usd)} on {one.cheaper_model.removeprefix('claude-')}"
        found.append(Share(focus, name, one.cost_usd, 0, formatting.dollars(one.cost_usd), cheaper=cheaper))
    return found


def _by_part(summary: Summary) -> list[Share]:
    totals = summary.report.totals
    measure = summary.report.measure
    found = []
    for part, amount in measure.parts(totals).items():
        share = Share(Focus.on_a_part(part), part.label, amount, 0, measure.figure(amount))
        if part is CostPart.REBUILDS:  # reading its tokens would have cost something too, so not all of it is lost
            lost_amount = figures.lost_amount(totals, measure)
            share = share._replace(name="Rebuilt tokens, in full", lost_amount=lost_amount, lost=figures.lost(totals))
        if amount > 0:
            found.append(share)
    return sorted(found, key=lambda share: share.amount, reverse=True)


def _by_cause(summary: Summary) -> list[Share]:
    in_dollars = summary.report.measure is Measure.DOLLARS
    found = []
    for lost in summary.causes:
        amount = (lost.usd or 0) if in_dollars else lost.tokens
        has_a_cost = lost.usd is not None or lost.seconds is not None
        figure = lost.cost if has_a_cost else f"{formatting.short_tokens(lost.tokens)} tokens"
        found.append(Share(lost.cause, lost.cause.label, amount, amount, lost=figure))
    return found
