"""From a first launch to the requests behind each figure, for each kind of user."""

import json
import re
import time

import pytest
from PySide6.QtCore import QDate, Qt
from PySide6.QtWidgets import QLabel

from cachepin.desktop.pages import Page
from tests.support.processes import cachepin, cachepin_json
from tests.support.transcripts import copy_real_transcripts, prompt, reply, turns, write

pytestmark = pytest.mark.slow


@pytest.fixture
def overview(desktop, until):
    def opened():
        requests = cachepin_json("report")["totals"]["requests"]
        window = desktop().open_dashboard()
        until(lambda: window.summary and window.summary.report.totals.requests == requests)
        until(lambda: not requests or "Replaying" not in window.overview.plan.heading.text())
        assert window.overview.isVisible()
        return window

    return opened


@pytest.fixture
def click_the_first(qtbot):
    def click(table):
        row = table.topLevelItem(0)
        cells = [row.text(index) for index in range(table.columnCount())]
        qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=table.visualItemRect(row).center())
        return cells

    return click


def shown(widget):
    return " | ".join(label.text() for label in widget.findChildren(QLabel) if label.isVisible())


def test_real_history_shows_the_dearest_project_and_the_largest_loss(overview, click_the_first, until):
    copy_real_transcripts("recent-home")
    projects = cachepin_json("report", "--by", "project")["groups"]
    dearest = max(projects, key=lambda one: one["totals"]["cost_usd"])
    window = overview()
    page = window.overview
    assert "$372.99" in shown(page.headline) and "`" not in shown(window)

    name, _, cost, _ = click_the_first(page.groups)
    assert dearest["key"].endswith(name) and cost == f"${dearest['totals']['cost_usd']:,.2f}"
    until(lambda: window.summary.query.focus.key == dearest["key"])
    assert {one.report.project_name for one in window.summary.listed} == {name}
    chart = window.sessions.chart
    until(lambda: chart.isVisible() and chart.view.id == window.summary.listed[0].report.id)

    window.bring_up(Page.OVERVIEW)
    cause, *_ = click_the_first(page.causes)
    assert window.losses.isVisible() and window.losses.detail.title.text().startswith(cause)


def test_with_an_api_key_the_best_action_is_one_click_away(overview, until):
    write(*turns(([20] * 6 + [400]) * 30, start=time.time() - 86400, version="2.1.170"))
    page = overview().overview
    assert page.headline.spent.heading.text() == "Spent" and page.headline.spent.figure.text().startswith("$")
    assert page.causes.topLevelItem(0).text(0) == "Cache expired"
    until(lambda: page.plan.accept.isVisible())
    assert re.search(r"\$\d.*simulated", page.plan.heading.text())


def test_a_subscriber_is_led_with_the_plans_limits(overview, until):
    for name, size in (("small", 10_000), ("large", 90_000)):
        when = {"session": name, "start": time.time() - 600}
        write(prompt(f"The {name} task", **when), reply(0, 0, size, hour=True, **when), name=f"{name}.jsonl")
    limits = {"five_hour": {"used_percentage": 80, "resets_at": int(time.time()) + 9000}}
    cachepin("statusline", input=json.dumps({"session_id": "large", "rate_limits": limits}))
    window = overview()
    card = window.overview.limits[0]
    said = shown(card)
    assert "5-hour limit: 80% used, resets" in said and "⚠ At this pace it is reached" in said
    assert "Estimate" in said and "72% went to “The large task”" in said
    assert not window.overview.headline.spent.figure.text().startswith("$")
    card.open.click()
    until(lambda: [one.figure for one in window.summary.listed] == ["72%", "8%"])


def test_a_local_server_shows_tokens_and_no_made_up_zero(overview, click_the_first, until):
    unreported = {"cache_read_input_tokens": None, "cache_creation_input_tokens": None, "input_tokens": 9000}
    write(*(reply(at, model="qwen3", usage=unreported, start=time.time() - 100) for at in (0, 20)))
    window = overview()
    said = shown(window.overview)
    assert "$" not in said and "0.0%" not in said and "not reported" in said
    assert click_the_first(window.overview.groups)[:3] == ["shop", "", "18K"]
    until(lambda: window.sessions.chart.isVisible())
    assert window.sessions.list.table.headerItem().text(2) == "Tokens"


def test_no_history_says_what_to_do_and_then_fills(overview, until):
    page = overview().overview
    assert "Use Claude Code" in shown(page) and "$" not in shown(page) and not page.plan.isVisible()
    write(reply(start=time.time()))
    until(lambda: page.groups.isVisible() and page.groups.topLevelItemCount() == 1)


def test_chosen_dates_are_set_against_the_days_before(overview, until):
    write(*(reply(-days * 86400, 0, size, start=time.time()) for days, size in ((3, 10_000), (2, 30_000), (0, 500))))
    window = overview()
    window.period.kind.setCurrentText("Choose dates…")
    for field in (window.period.first, window.period.last):
        field.setDate(QDate.currentDate().addDays(-2))
    until(lambda: window.summary.report.totals.requests == 1)
    assert "+199% on the period before" in window.overview.headline.spent.detail.text()
