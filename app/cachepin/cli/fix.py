"""`fix` and `undo`."""

from argparse import Namespace
from pathlib import Path

from cachepin.claude_code.changes.proposal import Change, FixOptions, Proposal
from cachepin.cli.ledger import catch_up_visibly
from cachepin.cli.output import print_json, say
from cachepin.config.paths import Home
from cachepin.operations.fix import apply_fix, propose_fix
from cachepin.operations.undo import undo_fixes
from cachepin.savings.steps import StepName


def fix(home: Home, arguments: Namespace) -> None:
    options = FixOptions(
        answers=arguments.upstream_kind,
        url=arguments.upstream,
        proxy=arguments.proxy,
        everywhere=arguments.everywhere,
        all_steps=arguments.all,
        steps=frozenset(map(StepName, arguments.steps)),
    )
    catch_up_visibly(home)
    make_proposal = propose_fix if arguments.dry_run else apply_fix
    show_proposal(make_proposal(home, Path.cwd(), options), arguments)


def show_proposal(proposal: Proposal, arguments: Namespace) -> None:
    if arguments.json:
        print_json(proposal.as_json())
        return
    if proposal.all_warnings:
        say(proposal.all_warnings, "")
    for change in proposal.changes:
        _show_change(change)
    if proposal.changes and proposal.changes_only_the_companion and not proposal.leaves_something_out:
        say("There is nothing to gain from a change to your settings, so none was made.")
    say(_outcome(proposal, arguments.dry_run), *proposal.notes)


def _show_change(change: Change) -> None:
    say(change.title, f"  Why: {change.reason}", f"  Gain: {change.gain}")
    for edit in change.edits:
        verb = "Restores" if edit.value is None else "Sets"
        say(f"  {verb} {'.'.join(edit.key)} in {edit.path}")
    say("")


def _outcome(proposal: Proposal, dry_run: bool) -> str:
    if not proposal.changes and proposal.leaves_something_out:
        return "Nothing was changed."
    if not proposal.changes:
        return "There is nothing to gain from a change, so none was made."
    if dry_run:
        return "This was a dry run, and nothing was changed."
    return "Done. Undo: `cachepin undo`. `cachepin status` compares before and after."


def undo(home: Home, arguments: Namespace) -> None:
    undone = undo_fixes(home, Path.cwd())
    if arguments.json:
        print_json({"restored": list(map(str, undone.restored)), "notes": undone.notes})
    else:
        say(*undone.lines)
