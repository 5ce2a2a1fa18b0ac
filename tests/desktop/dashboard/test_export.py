"""An export holds what the user has chosen, and no other project."""

import gzip
import time

import pytest
from PySide6.QtWidgets import QFileDialog

from cachepin.config.paths import Home
from cachepin.desktop import history_menu
from cachepin.desktop.dashboard.overview.breakdown import Breakdown
from cachepin.desktop.dashboard.query import Focus
from cachepin.desktop.pages import Page
from cachepin.desktop.sources_dialog import SourcesPanel
from cachepin.usage.groups import Grouping
from tests.support.machines import send, work
from tests.support.transcripts import prompt, turns, write

pytestmark = pytest.mark.slow


def test_with_one_project_chosen(desktop, until, monkeypatch, tmp_path):
    for name in ("orchard", "takeover"):
        place = {"session": name, "cwd": f"/work/{name}", "start": time.time() - 2000}
        write(prompt(**place), *turns([20, 900], **place), name=f"{name}.jsonl")
    window = desktop().open_dashboard(Page.SESSIONS)
    until(lambda: window.summary and window.summary.matching == 2)
    told = []
    monkeypatch.setattr(history_menu, "tell", lambda title, text: told.append(text))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda parent, title, name, *_: (str(tmp_path / name), ""))

    def projects_in_each_export():
        *of_this_view, history = window.top_bar.exports.actions()
        told.clear()
        for action in (*of_this_view, history.menu().actions()[1]):
            action.trigger()
        until(lambda: told)
        texts = [(tmp_path / f"cachepin{end}").read_bytes() for end in ("-sessions.csv", "-rebuilds.csv", ".json")]
        texts.append(gzip.decompress((tmp_path / "cachepin-history.jsonl.gz").read_bytes()))
        return [{name for name in ("orchard", "takeover") if name.encode() in text} for text in texts]

    assert projects_in_each_export() == [{"orchard", "takeover"}] * 4
    group = next(one for one in window.summary.groups if one.name == "orchard")
    window.sessions.focus_on(Focus.on_a_group(group, Grouping.PROJECT))
    until(lambda: window.summary.matching == 1)
    assert projects_in_each_export() == [{"orchard"}] * 4


def test_a_report_is_saved_for_the_project_and_the_keys_that_are_chosen(desktop, until, monkeypatch, tmp_path):
    for name, branch in (("orchard", "<b>pears"), ("takeover", "secret")):
        place = {"session": name, "cwd": f"/work/{name}", "start": time.time() - 2000, "gitBranch": branch}
        write(prompt(**place), *turns([20, 900], **place), name=f"{name}.jsonl")
    window = desktop().open_dashboard(Page.OVERVIEW)
    until(lambda: window.summary and window.summary.matching == 2)
    window.project.setCurrentText("orchard")
    window.overview.usage.group_by(Breakdown.BRANCH, then=Grouping.MODEL)
    until(lambda: [one.name for one in window.summary.groups] == ["<b>pears · claude-sonnet-4-6"])
    assert window.overview.usage.table.topLevelItem(0).text(0) == "<b>pears · claude-sonnet-4-6"

    for kind in ("Web page (*.html)", "PDF (*.pdf)"):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, kind=kind: (str(tmp_path / "use"), kind))
        window.top_bar.save_report.click()
    until(lambda: (tmp_path / "use.html").exists() and (tmp_path / "use.pdf").exists())
    page = (tmp_path / "use.html").read_text("utf-8")
    assert "By branch and model" in page and "&lt;b&gt;pears" in page and "takeover" not in page
    printed = (tmp_path / "use.pdf").read_bytes()
    assert printed.startswith(b"%PDF") and b"/Image" in printed and b"/Font" in printed


def test_a_source_is_renamed_in_the_window(home, desktop, until, tmp_path, qtbot):
    other = Home(tmp_path / "other")
    other.create()
    work(other, 1, "theirs")
    work(home, 2, "ours")
    send(other, home)
    app = desktop()
    window = app.open_dashboard(Page.OVERVIEW)
    until(lambda: window.summary and len(window.summary.sources) == 2)
    qtbot.addWidget(panel := SourcesPanel(app.controller))
    until(lambda: len(panel.table.items_by_key) == 2)
    panel.table.setCurrentItem(panel.table.items_by_key[window.summary.sources[1]])
    panel.name.setText("Ana")
    panel.rename.click()
    until(lambda: window.source.findText("Ana") > 0 and window.source.count() == 3)
