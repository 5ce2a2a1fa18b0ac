"""The rows of the session list."""

import time
from typing import NamedTuple

from cachepin.desktop.dashboard import figures
from cachepin.desktop.dashboard.query import LIVE_SECONDS, Order
from cachepin.desktop.dashboard.sessions.session_view import SessionView
from cachepin.desktop.dashboard.summary import ListedSession, Summary
from cachepin.desktop.widgets.table import Column, Row
from cachepin.messages.caller import MAIN
from cachepin.pricing import formatting
from cachepin.usage.health import LiveCache
from cachepin.usage.report import SessionReport
from cachepin.usage.totals import Totals

COLUMNS = {
    Order.TITLE: Column("Session"),
    Order.PROJECT: Column("Project", 6),
    Order.COST: Column("Cost", 5, figures=True),
    Order.HIT_RATIO: Column("Hit", 5, figures=True),
    Order.LOSS: Column("Lost", 6, figures=True),
    Order.LAST_USE: Column("Last use", 8, figures=True),
}
"""By the order that a click on the column's heading gives."""

_WEEKDAY_SECONDS = 6 * 86400  # any older, and the name of a weekday could be mistaken for today


class RowKey(NamedTuple):
    session: str
    agent: str | None = None
    """None on the row of the whole session."""


def session_rows(summary: Summary, charted: SessionView | None, now: float) -> list[Row]:
    rows = []
    for listed in summary.listed:
        session = listed.report
        rows.append(_session_row(listed, summary, now))
        if len(session.agents) > 1:
            # The subagents' own titles have been read only for the session in the chart.
            titles = charted.agent_titles if charted and charted.id == session.id else {}
            rows += _agent_rows(session, titles, summary, now)
    return rows


def _session_row(listed: ListedSession, summary: Summary, now: float) -> Row:
    session = listed.report
    cache = summary.caches.get((session.id, MAIN))
    last_use = _last_use(session.last, cache, now)
    cells = (listed.title, session.project_name, listed.figure, *_figures(session.totals), last_use)
    return Row(RowKey(session.id), cells, hint=_hint(session.totals, cache, now))


def _agent_rows(session: SessionReport, titles: dict[str, str], summary: Summary, now: float) -> list[Row]:
    rows = []
    focus = summary.query.focus
    parent_at_depth = {0: RowKey(session.id)}
    for depth, agent in session.nested():
        key = RowKey(session.id, agent.id)
        title = titles.get(agent.id, agent.label)
        cache = summary.caches.get((session.id, agent.id))
        cost = "" if focus.part or focus.limit else figures.used(agent.totals, summary.report.measure)
        cells = (title, "", cost, *_figures(agent.totals), _last_use(agent.last, cache, now))
        rows.append(Row(key, cells, parent_at_depth[depth], _hint(agent.totals, cache, now)))
        parent_at_depth[depth + 1] = key
    return rows


def _figures(totals: Totals) -> tuple[str, str]:
    return figures.hit_ratio(totals), figures.lost(totals)


def _hint(totals: Totals, cache: LiveCache | None, now: float) -> str:
    requests = formatting.counted(totals.requests, "request")
    if cache and cache.expires > now:
        return f"{requests}. If its cache expires, writing it again costs {cache.stake} more."
    return requests


def _last_use(moment: float, cache: LiveCache | None, now: float) -> str:
    if cache and cache.expires > now:
        return f"warm for {cache.countdown(now)}"
    age = now - moment
    if age < LIVE_SECONDS:
        return "just now"
    if age < _WEEKDAY_SECONDS:
        return time.strftime("%a %H:%M", time.localtime(moment))
    return time.strftime("%Y-%m-%d", time.localtime(moment))
