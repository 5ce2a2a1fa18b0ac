import json
import time

import pytest
from PySide6.QtWidgets import QLabel, QMenu, QPushButton

from cachepin.config.paths import claude_folder
from cachepin.control.client import ServiceClient
from cachepin.desktop.app import Desktop
from cachepin.desktop.tray_state import TrayState
from cachepin.desktop.widgets.dialogs import open_dialogs
from cachepin.login import login_item
from cachepin.operations.live_sessions import LiveSession
from cachepin.usage.alerts import Alerts, next_expiry_warning
from cachepin.usage.health import LiveCache
from tests.support.client import write_settings
from tests.support.limits import meter
from tests.support.processes import cachepin, cachepin_json
from tests.support.transcripts import prompt, reply, turns, write

URL = "http://127.0.0.1:9"


def entries(app):
    app.tray.rebuild()
    return {action.text(): action for action in app.tray.menu.actions()}


def variables():
    path = claude_folder() / "settings.json"
    return json.loads(path.read_text()).get("env", {}) if path.exists() else {}


@pytest.fixture
def answer(until):
    """Waits for a dialog that has this button, presses it, and gives the dialog's text."""

    def press(text):
        def found():
            buttons = (
                (one, button) for one in open_dialogs if one.isVisible() for button in one.findChildren(QPushButton)
            )
            return next((pair for pair in buttons if pair[1].text() == text), None)

        dialog, button = until(found)
        said = " ".join(label.text() for label in dialog.findChildren(QLabel))
        button.click()
        return said

    return press


def test_the_click_asks_applies_lists_its_changes_and_is_undone(desktop, answer):
    before = (path := write_settings({"env": {"ANTHROPIC_BASE_URL": URL}})).read_bytes()
    entries(desktop())["Fix Claude Code cache"].trigger()
    assert "run Claude?" in answer("Another model")
    assert "Route Claude Code through cachepin" in (said := answer("Undo")) and "Gain:" in said
    assert "Restored" in answer("Close") and path.read_bytes() == before


def test_a_server_that_only_history_shows_is_never_written_into_the_settings(desktop, answer):
    write(reply(model="glm-5", start=time.time()))
    entries(desktop())["Fix Claude Code cache"].trigger()
    assert "cachepin run" in answer("Close") and not variables()


@pytest.mark.slow
def test_toggles_act_on_the_service_for_another_server(desktop, until):
    write_settings({"env": {"ANTHROPIC_BASE_URL": URL}})
    cachepin("fix", "--upstream-kind", "compatible")
    app = desktop()
    for title, option, value in (("Pin billing stamp", "pin_stamp", False), ("Stabilize beta header", "betas", "hold")):
        entries(app)[title].trigger()
        until(lambda option=option, value=value: app.controller.options[option] == value)
        assert entries(app)[title].isChecked() == bool(value) and cachepin_json("config")[option] == value


@pytest.mark.slow
def test_before_claude_the_pin_is_the_clients_switch_and_warns_of_auto_mode(desktop, answer, until):
    write(prompt(permissionMode="auto", start=time.time()), reply(start=time.time()))
    app = desktop()
    until(lambda: app.controller.pulse.last_hour.requests)
    entries(app)["Pin billing stamp"].trigger()
    assert "auto mode" in answer("Switch the stamp off anyway")
    until(lambda: entries(app)["Pin billing stamp"].isChecked())
    assert variables() == {"CLAUDE_CODE_ATTRIBUTION_HEADER": "0"}
    entries(app)["Pin billing stamp"].trigger()
    until(lambda: not variables())


@pytest.mark.slow
def test_a_toggle_that_needs_the_proxy_first_says_what_is_lost(desktop, answer):
    entries(app := desktop())["Stabilize beta header"].trigger()
    assert "Remote Control" in answer("Cancel") and not variables()
    entries(app)["Stabilize beta header"].trigger()
    answer("Use the proxy")
    answer("Close")
    assert "/_cachepin/to/" in variables()["ANTHROPIC_BASE_URL"] and cachepin_json("config")["betas"] == "hold"


@pytest.mark.parametrize("wanted", ["on", "off"])
@pytest.mark.slow
def test_a_costly_rebuild_changes_the_icon_and_notifies(desktop, until, wanted):
    cachepin("config", "notify_rebuilds", wanted)
    app, alerts = desktop(), []
    app.controller.alerted.connect(alerts.append)
    write(reply(-100, 90_000, 500, start=time.time()))
    until(lambda: app.controller.pulse.last_hour.requests)
    assert app.tray.concern is None
    write(reply(0, 0, 91_000, start=time.time()), mode="ab")
    until(lambda: app.tray.concern == "rebuilds")
    assert ["90.5K tokens rebuilt" in alert.title for alert in alerts] == [True] * (wanted == "on")
    assert "of the last hour's cost was lost" in app.tray.toolTip()


def test_the_expiry_warning_names_the_dearest_cache_and_comes_seldom():
    alerts = Alerts(0)
    caches = [
        LiveCache("small", "main", 1000, 900, 0.01),
        LiveCache("cheaper", "main", 1005, 60_000, 0.2),
        LiveCache("dearest", "main", 1100, 90_000, 0.52),
    ]
    assert next_expiry_warning(caches, 950) == 90
    early, due, again = (alerts.about_expiry(caches, {"dearest": "Mend the cart"}, now) for now in (950, 1050, 1060))
    assert early is None and again is None
    assert "Mend the cart" in due.title and "$0.52" in due.text


@pytest.mark.slow
def test_the_menu_shows_todays_spend_live_sessions_and_the_clicks_gain(desktop, until):
    write(*turns(([20] * 6 + [400]) * 30, start=time.time() - 3 * 86400, version="2.1.358"), name="old.jsonl")
    now = {"start": time.time(), "session": "s2"}
    write(prompt("Mend the cart", **now), reply(0, 0, 100_000, **now), name="s2.jsonl")
    app = desktop()
    until(lambda: app.controller.plan and app.controller.plan.steps and app.controller.pulse.caches)
    menu = "\n".join(entries(app))
    assert "Today: $0.38 for 1 request" in menu and "Mend the cart: 100K tokens, warm for 4:" in menu
    assert " would have saved about $" in menu and "`" not in menu
    assert not variables()


@pytest.mark.parametrize("wanted", ["on", "off"])
@pytest.mark.slow
def test_a_budget_that_is_nearly_used_is_told_once(desktop, until, wanted):
    cachepin("config", "notify_limits", wanted)
    cachepin("config", "daily_budget_usd", "0.4")
    app = desktop()
    alerts = []
    app.controller.alerted.connect(alerts.append)
    write(reply(0, 0, 100_000, start=time.time()))
    until(lambda: app.controller.pulse.last_hour.requests == 1)
    write(reply(1, 100, 10, start=time.time(), session="s2"), name="s2.jsonl")
    until(lambda: app.controller.pulse.last_hour.requests == 2)
    assert [alert.title for alert in alerts] == ["Daily budget: $0.38 of $0.40 used"] * (wanted == "on")


@pytest.mark.slow
def test_a_stopped_service_and_a_broken_settings_file_are_shown(desktop, until):
    app = desktop()
    (claude_folder() / "settings.json").write_text("{,}")
    cachepin("stop")
    until(lambda: app.tray.concern == "fault" and len(app.controller.problems) == 2)
    entries(app)["Start the service"].trigger()
    until(lambda: app.controller.status)


@pytest.mark.slow
def test_start_at_login(desktop, until):
    app = desktop()
    for wanted in (True, False):
        entries(app)["Start at login"].trigger()
        until(lambda wanted=wanted: login_item().is_on() == wanted)


@pytest.mark.slow
def test_a_fix_or_undo_from_the_command_line_wakes_the_trays_long_poll(desktop, home):
    write_settings({"env": {"ANTHROPIC_BASE_URL": URL}})
    desktop()
    service = ServiceClient.find(home)
    for command in (("fix", "--upstream-kind", "compatible"), ("undo",)):
        before = service.status().revision
        cachepin(*command)
        assert service.status().revision > before


@pytest.mark.slow
def test_the_menu_offers_the_plan_with_the_gain_from_this_history(desktop, answer, until):
    rows = turns(([20] * 6 + [400]) * 30, start=time.time() - 86400, version="2.1.358", model="claude-opus-5-6")
    write({"type": "api-request-route", "credential": "key", "sessionId": "s1"}, *rows)
    app = desktop()
    until(lambda: app.controller.plan and app.controller.plan.steps)
    assert [(step.name, step.value) for step in app.controller.plan.steps] == [("lifetime", "1h")]
    entries(app)["See and take the steps…"].trigger()
    assert "$" in answer("Make the changes")
    answer("Close")
    assert json.loads((claude_folder() / "settings.json").read_text())["promptCacheTtl"] == "1h"


@pytest.mark.slow
def test_a_second_click_shows_its_changes_before_it_makes_them(desktop, answer, until):
    rows = turns(([20] * 6 + [400]) * 30, start=time.time() - 86400, version="2.1.358", model="claude-opus-5-6")
    write({"type": "api-request-route", "credential": "key", "sessionId": "s1"}, *rows)
    app = desktop()
    entries(app)["Fix Claude Code cache"].trigger()
    answer("Close")
    cachepin("config", "keep_warm", "on")
    entries(app)["Fix Claude Code cache"].trigger()
    until(lambda: any(dialog.accessibleName() == "Make these changes?" for dialog in open_dialogs))
    path = claude_folder() / "settings.json"
    assert json.loads(path.read_text())["promptCacheTtl"] == "1h"
    said = answer("Make the changes")
    assert "will rebuild" in said and "for five minutes" in said
    until(lambda: json.loads(path.read_text())["promptCacheTtl"] == "5m")


@pytest.mark.slow
def test_a_limit_and_a_budget_change_the_icon_the_tooltip_and_the_menu(desktop, until, home):
    now = time.time()
    meter(home, 0.97, now, now + 7200)
    cachepin("config", "daily_budget_usd", "0.1")
    app = desktop()
    alerts = []
    app.controller.alerted.connect(alerts.append)
    write(prompt("Mend the cart", start=now), reply(0, 0, 120_000, start=now))
    until(lambda: len(alerts) == 2)
    assert app.tray.concern == "limit" and "97% used" in app.tray.toolTip()
    assert "4.5 times" in alerts[0].text and "before the reset" in alerts[1].text
    menu = "\n".join(entries(app))
    assert menu.startswith("⚠ 5-hour limit: 97% used") and "Today: 120K tokens" in menu and "Healthy" not in menu


def test_the_menu_offers_only_what_can_be_done(home, qapp, monkeypatch):
    app = Desktop(home)
    asked = []
    monkeypatch.setattr(app.actions, "compact", asked.append)
    cache = LiveCache("s1", "main", time.time() + 3000, 200_000, 1.0)
    plain = LiveSession("s1", "Plain", "shop", 200_000, cache)
    tended = plain._replace(id="s2", title="Tended", can_keep_warm=True, can_compact=True)
    app.controller.pulse = TrayState(live_sessions=[plain, tended])
    menu = entries(app)
    assert not {"Undo", "Undo and quit", "Local model"} & set(menu)
    assert {"Pin billing stamp", "Stabilize beta header"} <= set(menu)
    submenus = app.tray.menu.findChildren(QMenu)  # in PySide 6.8, asking an entry for its menu would take that over
    offers = [{one.text(): one for one in submenu.actions() if one.text() and one.isEnabled()} for submenu in submenus]
    assert [list(one) for one in offers] == [["Open"], ["Keep warm", "Compact", "Open"]]
    offers[1]["Compact"].trigger()
    assert asked == ["s2"]
    app.controller.options["model"] = "some.gguf"
    assert "Local model" in entries(app)


def test_an_outage_is_told_once():
    alerts = Alerts(0)
    told = [alerts.about_an_outage(text, now) for text, now in ((None, 0), ("down", 1), ("down", 3000), ("down", 5000))]
    assert [alert and alert.text for alert in told] == [None, "down", None, None]
