"""Everything that a menu or a button starts.

The operations are imported when they are first used, which keeps them out of an idle tray.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtWidgets import QApplication, QFileDialog

from cachepin.claude_code.changes.proposal import FixOptions, Proposal
from cachepin.claude_code.hook import own_command
from cachepin.config.option_words import SUBSCRIPTION_TERMS
from cachepin.control.launch import change_options, ensure_service
from cachepin.desktop.controller import Controller
from cachepin.desktop.widgets.dialogs import show_coming_changes, show_proposal, tell
from cachepin.login import start_at_login
from cachepin.pricing import formatting
from cachepin.savings.steps import StepName
from cachepin.servers.server import Answers

T = TypeVar("T")

_WHO_ANSWERS = {"Another model": Answers.ANOTHER_MODEL, "Claude": Answers.CLAUDE, "Both": Answers.BOTH}


class Actions:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._home = controller.home

    def _run(self, work: Callable[[], T], done: Callable[[T], object] = lambda _: None) -> None:
        def finish(then: Callable[..., object], result: object) -> None:
            self._controller.refresh()
            self._controller.ledger_changed.emit()
            then(result)

        self._controller.jobs.run(work, partial(finish, done), partial(finish, partial(tell, "That did not work")))

    def fix(self, options: FixOptions | None = None) -> None:
        self._propose(options or FixOptions(), partial(self._ask_or_apply, self._show_proposal, False))

    def offer_steps(self, steps: frozenset[StepName]) -> None:
        """Shows what they will change, and then asks."""
        self._propose(FixOptions(steps=steps), partial(self._ask_or_apply, self._show_proposal, True))

    def take_steps(self, steps: frozenset[StepName], show_result: Callable[[Proposal], object]) -> None:
        """For a caller that has said what each step does. Only a warning still brings a question."""
        self._propose(FixOptions(steps=steps), partial(self._ask_or_apply, show_result, False))

    def _propose(self, options: FixOptions, then: Callable[[FixOptions, Proposal], object]) -> None:
        from cachepin.operations import fix
        from cachepin.operations.catch_up import catch_up

        def proposal() -> Proposal:
            catch_up(self._home)
            return fix.propose_fix(self._home, None, options)

        self._run(proposal, partial(then, options))

    def _ask_or_apply(
        self, show_result: Callable[[Proposal], object], needs_consent: bool, options: FixOptions, proposal: Proposal
    ) -> None:
        from cachepin.operations import fix

        apply = partial(self._run, partial(fix.apply_fix, self._home, None, options), show_result)
        if proposal.must_ask_who_answers:
            go_on = partial(self._ask_or_apply, show_result, needs_consent)
            choices = {
                text: partial(self._propose, replace(options, answers=answer), go_on)
                for text, answer in _WHO_ANSWERS.items()
            }
            why = "Requests to Claude are never altered. For any other model, cachepin fixes them on the way."
            tell(f"Does {proposal.routing.label} run Claude?", why, choices)
        elif proposal.warning:
            tell("Put cachepin in front of Anthropic?", proposal.all_warnings, {"Use the proxy": apply})
        elif proposal.second_click_warning or (needs_consent and proposal.changes):
            show_coming_changes(proposal, apply)
        else:
            apply()

    def _show_proposal(self, proposal: Proposal) -> None:
        show_proposal(proposal, self.undo)

    def keep_warm(self, session: str) -> None:
        title = self._controller.pulse.titles.get(session, session)
        cap = formatting.dollars(self._controller.options["keep_warm_daily_usd"])
        text = (
            "For the next hour, Claude Code will send one small request with your own credential each time that "
            f"this cache is about to expire. All such requests together cost at most {cap} a day. "
            f"{SUBSCRIPTION_TERMS}"
        )
        keep = partial(self._run, lambda: ensure_service(self._home).keep_warm(session))
        tell(f"Keep “{title}” warm?", text, {"Keep it warm": keep})

    def compact(self, session: str) -> None:
        title = self._controller.pulse.titles.get(session, session)
        text = (
            "Claude Code replaces the conversation by a summary, with one request of its own. "
            "All that you typed is kept word for word, but a summary loses other details."
        )
        compact = partial(self._run, lambda: ensure_service(self._home).compact(session))
        tell(f"Compact “{title}”?", text, {"Compact it": compact})

    def install_status_line(self) -> None:
        from cachepin.operations.status_line import install_status_line

        self._run(partial(install_status_line, self._home), self._show_proposal)

    def add_claude_folder(self) -> None:
        folder = QFileDialog.getExistingDirectory(None, "Choose a folder that CLAUDE_CONFIG_DIR names")
        if folder:
            self.set_option("claude_folders", os.pathsep.join([self._controller.options["claude_folders"], folder]))

    def undo(self) -> None:
        from cachepin.claude_code.changes.undo import Undone
        from cachepin.operations import undo

        def show(undone: Undone) -> None:
            tell("Undone" if undone.restored else "Nothing was changed", "\n".join(undone.lines))

        self._run(partial(undo.undo_fixes, self._home), show)

    def undo_and_quit(self) -> None:
        from cachepin.operations import undo

        self._run(partial(undo.undo_fixes, self._home), lambda _: QApplication.exit())

    def set_option(self, name: str, value: object) -> None:
        self._run(partial(change_options, self._home, {name: value}))

    def toggle(self, name: str, on: bool) -> None:
        from cachepin.operations import fix

        if name == "pin_stamp" and self._controller.claude_answers:
            if on:
                self._run(partial(fix.propose_stamp_switch, self._home), self._switch_stamp_off)
            else:
                self._run(partial(fix.restore_stamp, self._home))
        elif name == "betas" and on and not self._controller.relaying:
            self.fix(FixOptions(proxy=True, hold_betas=True))
        elif name == "betas":
            self.set_option(name, "hold" if on else "pass")
        else:
            self.set_option(name, on)

    def _switch_stamp_off(self, proposal: Proposal) -> None:
        from cachepin.operations import fix

        apply = partial(self._run, partial(fix.carry_out, self._home, proposal), self._show_proposal)
        if proposal.warning:
            tell("This may break auto mode", proposal.warning, {"Switch the stamp off anyway": apply})
        else:
            apply()

    def start_service(self) -> None:
        self._run(partial(ensure_service, self._home))

    def start_at_login(self, on: bool) -> None:
        self._run(partial(start_at_login, on, own_command()))

    def copy_diagnostics(self) -> None:
        from cachepin.operations.diagnostics import diagnostics

        def copy(text: str) -> None:
            QApplication.clipboard().setText(text)
            tell("Diagnostics copied", "They hold no key and no prompt text.")

        self._run(partial(diagnostics, self._home), copy)

    def clear_prompt_text(self) -> None:
        from cachepin.operations.clear import clear_prompt_text

        self._run(
            partial(clear_prompt_text, self._home),
            lambda _: tell("Deleted", "cachepin's files now hold no prompt text."),
        )

    def choose_model(self) -> None:
        from cachepin.operations import local_model

        path, _ = QFileDialog.getOpenFileName(None, "Choose a model", "", "GGUF models (*.gguf)")
        if path:
            self._run(partial(local_model.choose_model, self._home, Path(path)))

    def load_model(self) -> None:
        from cachepin.operations import local_model

        self._run(partial(local_model.load_model, self._home))

    def unload_model(self) -> None:
        self._run(lambda: ensure_service(self._home).engine("unload"))

    def use_local_model(self) -> None:
        from cachepin.operations import local_model

        use = partial(self._run, partial(local_model.use_local_model, self._home, None), self._show_proposal)
        tell("Send plain claude to the local model?", local_model.AUTO_MODE, {"Use the local model": use})
