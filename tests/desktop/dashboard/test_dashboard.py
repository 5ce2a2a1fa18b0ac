import csv
import json
import threading
import time

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QLabel, QWidget

from cachepin.config.configuration import Configuration
from cachepin.desktop import history_menu
from cachepin.desktop.dashboard.model import model_download
from cachepin.desktop.dashboard.overview.breakdown import Breakdown
from cachepin.desktop.dashboard.query import Order
from cachepin.desktop.dashboard.sessions.session_rows import RowKey
from cachepin.desktop.pages import Page
from cachepin.desktop.widgets import theme
from cachepin.simulator.server import Simulator
from tests.support.bodies import MARKER, body, filler, session, text
from tests.support.processes import cachepin, cachepin_json
from tests.support.transcripts import copy_real_transcripts, prompt, reply, turns, write


@pytest.fixture
def dashboard(desktop, until):
    def opened(requests):
        window = desktop().open_dashboard(Page.SESSIONS)
        until(lambda: window.summary and window.summary.report.totals.requests == requests)
        until(lambda: not requests or window.sessions.chart.view)
        return window

    return opened


def column(table, index=0):
    return [table.topLevelItem(row).text(index) for row in range(table.topLevelItemCount())]


@pytest.mark.slow
def test_an_empty_dashboard_says_what_to_do_and_then_fills_live(dashboard, until):
    window = dashboard(0)
    until(lambda: "Use Claude Code" in window.sessions.message.text())
    write(prompt("So <b>Mend</b> it", start=time.time()), reply(0, 0, 100_000, start=time.time()))
    write(reply(start=time.time()), name="s1/subagents/agent-a.jsonl")
    until(lambda: len(window.sessions.chart.timeline.lanes) == 2 and window.summary.report.totals.requests == 2)
    table = window.sessions.list.table
    assert column(table) == ["So <b>Mend</b> it"] and "&lt;b&gt;" in table.topLevelItem(0).toolTip(0)
    assert table.topLevelItem(0).child(0).childCount() == 1
    assert column(table, 5)[0].startswith("warm for 4:")
    assert "writing it again costs $0.3" in table.topLevelItem(0).toolTip(5)


def test_real_history_is_shown_sorted_filtered_and_searched(dashboard, until):
    copy_real_transcripts()
    window = dashboard(440)
    sessions = window.sessions.list
    assert window.period.kind.currentText() == "All time"
    sessions.order.setCurrentText("By cost")
    until(lambda: window.summary.query.order is Order.COST)
    costs = [float(cost.lstrip("<$")) for cost in column(sessions.table, 2)]
    assert costs == sorted(costs, reverse=True) and sum(costs) == pytest.approx(18.54, abs=0.1)
    sessions.search.setText("WORKTREES general")
    until(lambda: column(sessions.table, 1) == ["worktrees"])
    sessions.only.setCurrentText("Live")
    until(lambda: "No session matches" in sessions.note.text())
    window.bring_up(Page.OVERVIEW)
    window.overview.usage.group_by(Breakdown.DAY)
    by_day = [float(cost.lstrip("<$")) for cost in column(window.overview.usage.table, 2)]
    assert sum(by_day) == pytest.approx(18.54, abs=0.1) and "side requests" in window.overview.usage.caveats.text()


@pytest.mark.slow
def test_a_click_on_a_rebuild_shows_its_cause_cost_advice_and_text(serve, host, dashboard, until, qtbot):
    proxy = serve(host(Simulator()))
    for day in ("Monday", "Monday", "Tuesday"):
        proxy.post(
            "/v1/messages",
            json=body(system=[text(filler("rule\n", 9000) + f"\nIt is {day}.")], **MARKER),
            headers=session(),
        )
    page = dashboard(3).sessions
    chart = page.chart
    chart.grab()
    place = QPoint(
        round(chart.getViewBox().mapViewToScene(QPointF(3, 0)).x()), round(chart.timeline.lanes[0].baseline) - 9
    )
    qtbot.mouseClick(chart.viewport(), Qt.MouseButton.LeftButton, pos=place)
    until(lambda: "+It is Tuesday." in page.detail.text.toPlainText())
    assert "system[0]" in page.detail.title.text() and "$0.03" in page.detail.title.text()
    assert "read 0" in page.readout.text() and "between sessions" in page.detail.advice.text()


@pytest.mark.slow
def test_the_chart_is_painted_to_scale_and_works_by_keyboard(dashboard, until, qtbot):
    write(*turns([20] * 40 + [900] + [20] * 9))
    page = dashboard(50).sessions
    chart = page.chart
    picture = chart.grab().toImage()
    lane = chart.timeline.lanes[0]

    def height(request, colour):
        x = round(chart.getViewBox().mapViewToScene(QPointF(request, 0)).x())
        return sum(picture.pixelColor(x, y).name() == colour for y in range(round(lane.top), round(lane.baseline)))

    assert height(41, theme.LIGHT.read) == 0 and len(chart.timeline.gaps) == 1
    assert height(41, theme.LIGHT.creation) / height(2, theme.LIGHT.read) == pytest.approx(60_000 / 40_000, rel=0.03)
    qtbot.keyClick(chart, Qt.Key.Key_N)
    assert "Cache expired" in page.detail.title.text() and "not certain" in page.detail.sentence.text()
    whole = chart.viewRect().width()
    qtbot.keyClick(chart, Qt.Key.Key_Plus)
    assert chart.viewRect().width() < whole and not page.follow.isChecked()
    page.follow.click()
    write(reply(9000, 60_000, 10), mode="ab")
    until(lambda: chart.viewRect().right() > 51)
    assert chart.viewRect().width() == pytest.approx(whole / 1.5)
    page.axis.setCurrentText("By time")
    assert chart.viewRect().width() > 8900


@pytest.mark.slow
def test_rebuilds_are_ranked_beside_their_chart(dashboard, until, qtbot):
    write(*turns([20, 900, 900]), reply(1830, 39_000, 3000))
    page = dashboard(4).sessions
    page.lists.setCurrentIndex(1)
    assert column(page.rebuilds.table) == ["Cache expired", "Cache expired", "Unknown cause"]
    until(lambda: page.detail.isVisible() and "40,500 tokens" in page.detail.title.text())
    qtbot.keyClicks(page.rebuilds.cause, "U")
    assert column(page.rebuilds.table) == ["Unknown cause"]
    until(lambda: page.detail.title.text().startswith("Unknown cause"))


@pytest.mark.slow
def test_figures_are_never_cut_off(dashboard, until):
    write(reply(0, 0, 190_000, hour=True, start=time.time() - 600))
    window = dashboard(1)
    window.resize(1360, 820)
    table = window.sessions.list.table
    until(lambda: column(table, 5) and column(table, 5)[0].startswith("warm for 49:"))
    assert all(table.columnWidth(index) >= table.sizeHintForColumn(index) for index in range(1, 6))


@pytest.mark.slow
def test_selecting_a_subagent_charts_it_alone(dashboard, until):
    write(*turns([20, 20]))
    write(reply(), name="s1/subagents/agent-a.jsonl")
    page = dashboard(3).sessions
    table = page.list.table
    until(lambda: table.items_by_key)
    assert len(page.chart.timeline.lanes) == 2
    table.setCurrentItem(table.items_by_key[RowKey("s1", "a")])
    until(lambda: len(page.chart.timeline.lanes) == 1)
    assert [call.agent for call in page.chart.timeline.calls] == ["a"]


@pytest.mark.slow
def test_a_download_shows_its_progress_pauses_and_is_chosen_when_done(dashboard, until, monkeypatch):
    arrived = threading.Event()

    def download_model(name, folder, report):
        while not arrived.wait(0.01):
            report(2**32, 2**34)
        return folder / "tiny.gguf"

    monkeypatch.setattr(model_download, "download_model", download_model)
    download = dashboard(0).pages[Page.LOCAL_MODEL].download
    download.button.click()
    until(lambda: download.news.text() == "4,096 of 16,384 MB")
    assert download.progress.value() == 25
    download.button.click()
    until(lambda: download.news.text().startswith("Paused"))
    arrived.set()
    download.button.click()
    until(lambda: download.news.text().startswith("Saved"))
    until(lambda: cachepin_json("config")["model"].endswith("tiny.gguf"))


@pytest.mark.slow
def test_exports(dashboard, until, monkeypatch, tmp_path):
    write(*turns([20, 900]))
    window = dashboard(2)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda parent, title, name, kinds: (str(tmp_path / name), ""))
    *of_this_view, history = window.top_bar.exports.actions()
    for action in of_this_view:
        action.trigger()
    tables = [
        list(csv.DictReader((tmp_path / f"cachepin-{name}.csv").read_text("utf-8-sig").splitlines()))
        for name in ("sessions", "rebuilds")
    ]
    assert (tables[0][0]["requests"], tables[1][0]["cause"]) == ("2", "expired")
    assert json.loads((tmp_path / "cachepin.json").read_text())["totals"] == cachepin_json("report")["totals"]
    assert QImage(str(tmp_path / "cachepin.png")).size() == window.size()

    told = []
    monkeypatch.setattr(history_menu, "tell", lambda title, text: told.append(text))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "history.gz"), ""))
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(tmp_path / "history.gz")], ""))
    import_, export, _, _ = history.menu().actions()
    export.trigger()
    until(lambda: told)
    import_.trigger()
    until(lambda: len(told) == 2)
    assert "Exported 2 calls" in told[0] and "2 were here already" in told[1]


@pytest.mark.slow
def test_the_settings_page_covers_every_option(dashboard, until):
    window = dashboard(0)
    fields = window.pages[Page.SETTINGS].fields
    assert fields.keys() == Configuration().options().keys()
    fields["parallel"].setValue(7)
    fields["drop_1m"].click()
    fields["theme"].activated.emit(fields["theme"].findText("Dark"))
    until(
        lambda: (
            theme.colours() == theme.DARK
            and window._controller.options["parallel"] == 7
            and window._controller.options["drop_1m"]
        )
    )
    assert window.sessions.chart.backgroundBrush().color().name() == theme.DARK.card
    cachepin("config", "parallel", "2")
    until(lambda: fields["parallel"].value() == 2)


@pytest.mark.slow
def test_an_option_is_shown_to_those_whom_it_concerns(dashboard, until):
    window = dashboard(0)
    window.bring_up(Page.SETTINGS)
    page = window.pages[Page.SETTINGS]

    def visible():
        return {name for name in ("keep_warm", "drop_1m", "top_k") if page.fields[name].isVisible()}

    assert visible() == {"keep_warm"}
    page.show_all.click()
    assert visible() == {"keep_warm", "drop_1m", "top_k"} and page.fields["top_k"].text() == "Automatic"
    page.show_all.click()
    write(reply(model="qwen3", start=time.time()))
    until(lambda: visible() == {"keep_warm", "drop_1m"})
    cachepin("config", "model", "tiny.gguf")
    until(lambda: "top_k" in visible())


@pytest.mark.slow
def test_every_control_has_a_name_and_every_label_is_plain_text(dashboard):
    window = dashboard(0)
    reachable = [one for one in window.findChildren(QWidget) if one.focusPolicy().value & Qt.FocusPolicy.TabFocus.value]
    own = [
        one
        for one in reachable
        if not (
            one.objectName().startswith("qt_")
            or one.focusProxy()
            or one.metaObject().className().startswith(("QTabW", "QComboBoxL"))
        )
    ]
    assert (
        len(own) > 30
        and [one for one in own if not (one.accessibleName() or (isinstance(one, QAbstractButton) and one.text()))]
        == []
    )
    assert all(
        label.textFormat() != Qt.TextFormat.AutoText or not label.text() for label in window.findChildren(QLabel)
    )
    assert window.minimumSizeHint().width() <= 1024 and window.minimumSizeHint().height() <= 610


@pytest.mark.slow
def test_diagnostics_hold_no_secret_or_prompt(desktop, until, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9/sk-in-a-path")
    write(prompt("my private plan"), *turns([20, 900], start=time.time() - 1000))
    app = desktop()
    until(lambda: app.controller.pulse.last_hour.requests == 2)
    app.actions.copy_diagnostics()
    copied = until(lambda: QApplication.clipboard().text())
    assert (
        json.loads(copied)["losses_30_days"][0]["cause"] == "expired"
        and "sk-in" not in copied
        and "private" not in copied
    )
