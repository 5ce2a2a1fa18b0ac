"""An export holds what the user has chosen, and no other project."""

import gzip
import time

import pytest
from PySide6.QtWidgets import QFileDialog

from cachepin.desktop import history_menu
from cachepin.desktop.dashboard.query import Focus
from cachepin.desktop.pages import Page
from cachepin.usage.groups import Grouping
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
    group = next(one for one in window.summary.groups[Grouping.PROJECT] if one.name == "orchard")
    window.sessions.focus_on(Focus.on_a_group(Grouping.PROJECT, group))
    until(lambda: window.summary.matching == 1)
    assert projects_in_each_export() == [{"orchard"}] * 4
