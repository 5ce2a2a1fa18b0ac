"""From a first launch, through the one click, to what changed, for each kind of user."""

import json
import re
import time
from datetime import date

import pytest
from PySide6.QtCore import QDate, Qt
from PySide6.QtWidgets import QLabel, QPushButton

from cachepin.config.paths import Home, claude_folder
from cachepin.desktop.dashboard.overview.breakdown import Breakdown
from cachepin.desktop.pages import Page
from cachepin.desktop.widgets import theme
from cachepin.desktop.widgets.dialogs import open_dialogs
from cachepin.operations.catch_up import catch_up
from cachepin.operations.transfer import export_history, import_history
from cachepin.savings.steps import StepName
from cachepin.simulator.server import Simulator
from tests.support.client import write_settings
from tests.support.processes import cachepin, cachepin_json
from tests.support.transcripts import copy_real_transcripts, prompt, reply, turns, write

pytestmark = pytest.mark.slow
DAY = 86400


@pytest.fixture
def overview(desktop, until):
    def opened():
        app = desktop()
        window = app.open_dashboard()
        until(lambda: app.controller.plan)
        requests = cachepin_json("report")["totals"]["requests"]
        until(lambda: window.summary and (not requests or window.summary.report.totals.requests))
        assert window.overview.isVisible()
        return window

    return opened


@pytest.fixture
def click_the_button(until):
    """Gives what the window then says has changed."""

    def click(window):
        page = window.overview
        assert page.plan.accept.isVisible() and not page.result.isVisible()
        page.plan.accept.click()
        until(lambda: page.result.changes.isVisible() and page.result.undo.isVisible())
        assert page.result.heading.text() == "What changed" and not open_dialogs
        return shown(page.result)

    return click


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


def headline(window):
    return window.top_bar.headline.text()


def bar_colour(card):
    picture = card.bar.grab().toImage()
    return picture.pixelColor(picture.width() // 10, picture.height() // 2).name()


def tell_of_the_limit(session, percent):
    limits = {"five_hour": {"used_percentage": percent, "resets_at": int(time.time()) + 9000}}
    cachepin("statusline", input=json.dumps({"session_id": session, "rate_limits": limits}))


def test_real_history_says_what_would_be_saved_and_one_click_takes_it(
    overview, click_the_first, click_the_button, until
):
    copy_real_transcripts("recent-home")
    window = overview()
    page = window.overview
    savings = cachepin_json("advise")["savings"]
    assert f"${savings['saves_usd']:,.2f} of $372.99 (simulated)" in headline(window)
    assert "Spent $372.99" in shown(page.usage) and "`" not in shown(window) and "by caching" not in shown(window)
    assert "A summary loses" in shown(page.plan) and "$25.00 a day" in shown(page.plan)

    name, _, cost, *_ = click_the_first(page.usage.table)
    assert (name, cost) == ("oh-my-posh", "$372.99")
    chart = window.sessions.chart
    until(lambda: window.summary.query.focus.keys and chart.view.id == window.summary.listed[0].report.id)
    window.bring_up(Page.OVERVIEW)
    page.usage.group_by(Breakdown.CAUSE)
    cause, *_ = click_the_first(page.usage.table)
    until(lambda: window.sessions.rebuilds.isVisible() and window.sessions.detail.title.text().startswith(cause))

    window.bring_up(Page.OVERVIEW)
    assert "Compact large contexts" in click_the_button(window)
    assert cachepin_json("config")["compact"] == "auto" and not page.plan.steps[StepName.COMPACT].isVisible()


def test_with_an_api_key(overview, click_the_button, until):
    path = write_settings({"env": {"ANTHROPIC_API_KEY": "dummy"}})
    before = path.read_text()
    write(*turns(([20] * 6 + [400]) * 30, start=time.time() - DAY))
    window = overview()
    page = window.overview
    assert re.fullmatch(r"You could have saved about \$[\d.]+ of \$[\d.]+ \(simulated\)\.", headline(window))
    assert page.usage.total.text().startswith("Spent $") and "Saves $" in shown(page.plan)

    assert "for an hour" in click_the_button(window)
    assert "ENABLE_PROMPT_CACHING_1H" in path.read_text()
    assert headline(window) == "cachepin is set up." and not page.plan.isVisible()
    page.result.undo.click()
    until(lambda: page.plan.isVisible() and not page.result.isVisible())
    assert path.read_text() == before


def test_a_step_that_is_unticked_is_not_taken(overview, click_the_button):
    copy_real_transcripts("recent-home")
    window = overview()
    steps = window.overview.plan.steps
    assert steps[StepName.COMPACT].isVisible()
    steps[StepName.COMPACT].tick.click()
    assert "Compact large contexts" not in click_the_button(window)
    assert cachepin_json("config")["compact"] == "ask"


def test_a_subscriber_near_the_limit(overview, click_the_button, until):
    for name, size in (("small", 10_000), ("large", 90_000)):
        when = {"session": name, "start": time.time() - 600}
        write(prompt(f"The {name} task", **when), reply(0, 0, size, hour=True, **when), name=f"{name}.jsonl")
    tell_of_the_limit("large", 97)
    window = overview()
    page = window.overview
    card = page.limits[0]
    assert headline(window).startswith("⚠ 5-hour limit: 97% used") and bar_colour(card) == theme.LIGHT.loss
    assert "87% went to “The large task”" in shown(card)
    assert page.usage.total.text() == "Used 100K tokens" and "Spent" not in shown(window)
    assert page.usage.table.headerItem().text(2) == "List price"

    assert "Install the companion" in click_the_button(window)
    assert "97% used" in headline(window) and not page.reached.isVisible()
    tell_of_the_limit("large", 100)
    until(lambda: "The large task" in shown(page.reached))
    card.open.click()
    until(lambda: [one.title for one in window.summary.listed] == ["The large task", "The small task"])


def test_a_budget_has_colour_only_once_it_is_near(overview, until):
    write(reply(0, 0, 120_000, start=time.time()))
    cachepin("config", "monthly_budget_usd", "1000")
    window = overview()
    card = window.overview.limits[0]
    assert "⚠" not in shown(window) and card.bar.property("role") != "alert"
    cachepin("config", "monthly_budget_usd", "0.1")
    until(lambda: "4.5 times the budget" in headline(window) and "4.5 times" in shown(card))
    assert bar_colour(card) == theme.LIGHT.loss


def test_with_a_local_server(overview, host, click_the_button):
    path = write_settings({"env": {"ANTHROPIC_BASE_URL": host(Simulator()), "ANTHROPIC_MODEL": "qwen3"}})
    unreported = {"cache_read_input_tokens": None, "cache_creation_input_tokens": None, "input_tokens": 9000}
    write(*(reply(at, model="qwen3", usage=unreported, start=time.time() - DAY) for at in (0, 20)))
    window = overview()
    said = shown(window)
    assert "$" not in said and "0.0%" not in said and "not reported" in said and "Used 18K tokens" in said
    assert window.overview.plan.accept.text() == "Fix Claude Code cache"

    assert "through cachepin" in click_the_button(window)
    assert "/_cachepin/to/" in path.read_text() and headline(window) == "cachepin is set up."


def test_with_no_history(overview, click_the_button, until):
    window = overview()
    page = window.overview
    assert headline(window) == "No requests yet." and "Use Claude Code" in shown(page) and "$" not in shown(page)
    assert "Install the companion" in click_the_button(window) and not page.plan.isVisible()

    write(prompt("Mend <b>it</b>", start=time.time()), reply(start=time.time()))
    until(lambda: page.usage.table.isVisible() and "shop: Mend <b>it</b>" in shown(page.live))
    live = page.live.rows[0]
    assert not live.keep_warm.isVisible() and not live.compact.isVisible()  # it has no companion
    live.open.click()
    until(lambda: window.sessions.chart.isVisible() and window.sessions.chart.view.id == "s1")


def test_a_live_sessions_button_asks_and_then_goes_to_the_service(desktop, until):
    write(prompt("Mend it", start=time.time()), reply(0, 0, 200_000, start=time.time()))
    app = desktop()
    live = app.open_dashboard().overview.live.rows[0]
    (session,) = until(lambda: app.controller.pulse.live_sessions)
    live.show_session(session._replace(can_keep_warm=True, can_compact=True), time.time())
    assert live.keep_warm.isVisible() and live.compact.isVisible()

    live.compact.click()
    (question,) = open_dialogs
    assert question.accessibleName() == "Compact “Mend it”?"
    question.findChildren(QPushButton)[0].click()
    (refusal,) = until(lambda: [one for one in open_dialogs if one.accessibleName() == "That did not work"])
    assert "Type /compact in it" in shown(refusal)  # since it has no companion


def test_the_last_seven_days_are_those_of_the_commands(overview):
    ages = (7 * DAY + 600, 7 * DAY - 600, 3 * DAY, 60)
    write(*(reply(-age, 0, 100_000, start=time.time()) for age in ages))
    usage = overview().overview.usage
    totals = cachepin_json("report", "--since", "7d")["totals"]
    assert totals["requests"] == 3 and usage.total.text() == f"Spent ${totals['cost_usd']:.2f}"
    days = [date.fromtimestamp(time.time() - age).toordinal() for age in ages[1:]]
    assert list(usage.days.days_by_number) == days  # the days between them keep their room on the axis


def test_a_tiny_period_before_and_an_unpriced_request_are_said_plainly(overview, until):
    now = time.time()
    write(
        reply(-3 * DAY, 0, 2000, start=now),
        *(reply(-2 * DAY, 0, 160_000, start=now) for _ in range(2)),
        reply(-2 * DAY, 0, 10, model="claude-unheard-of", start=now),
    )
    window = overview()
    window.period.kind.setCurrentText("Choose dates…")
    for field in (window.period.first, window.period.last):
        field.setDate(QDate.currentDate().addDays(-2))
    until(lambda: window.summary.report.totals.requests == 3)
    usage = window.overview.usage
    assert usage.total.text() == "Spent $1.20" and usage.details.text().endswith("$0.01 in the period before")
    assert "1 request is without a price" in usage.caveats.text()


def test_rebuilds_in_full_stand_beside_what_they_lost(overview):
    write(*turns([20, 900], size=120_000, start=time.time() - DAY))
    usage = overview().overview.usage
    usage.group_by(Breakdown.PART)
    (row,) = usage.table.findItems("Rebuilt tokens, in full", Qt.MatchFlag.MatchExactly)
    assert (row.text(2), row.text(5)) == ("$0.45", "$0.41") and "$0.41 lost to 1 rebuild" in usage.details.text()


def test_imported_history_alone_is_history(home, overview, until, tmp_path):
    other = Home(tmp_path / "other")
    transcript = write(*turns([20, 20], start=time.time() - DAY))
    catch_up(other)
    export_history(other, tmp_path / "history.gz", with_names=True)
    transcript.unlink()
    assert not list(claude_folder().rglob("*.jsonl"))
    import_history(home, tmp_path / "history.gz")
    window = overview()
    assert "No requests yet" not in shown(window) and "2 requests" in shown(window.overview.usage)
    until(lambda: window.sessions.chart.view)
