"""`fix` and `undo`."""

from argparse import Namespace
from pathlib import Path

from cachepin.actions.fix import apply_fix, plan_fix
from cachepin.actions.undo import undo_fixes
from cachepin.claude_code.plan import FixOptions, Plan
from cachepin.cli.ledger import catch_up_visibly
from cachepin.cli.output import print_json, say
from cachepin.config.paths import Home


def fix(home: Home, arguments: Namespace) -> None:
    options = FixOptions(
        kind=arguments.upstream_kind, url=arguments.upstream, proxy=arguments.proxy, everywhere=arguments.everywhere
    )
    catch_up_visibly(home)
    show_plan((plan_fix if arguments.dry_run else apply_fix)(home, Path.cwd(), options), arguments)


def show_plan(plan: Plan, arguments: Namespace) -> None:
    if arguments.json:
        print_json(plan.as_json())
        return
    if plan.warning:
        say(plan.warning, "")
    for change in plan.changes:
        say(change.title, f"  Why: {change.reason}", f"  Gain: {change.gain}")
        say(*(f"  Sets {'.'.join(edit.key)} in {edit.path}" for edit in change.edits), "")
    if not plan.changes:
        say("Nothing was changed." if plan.question else "There is nothing to gain from a change, so none was made.")
    elif arguments.dry_run:
        say("This was a dry run, and nothing was changed.")
    else:
        say("Done. Undo: `cachepin undo`. `cachepin status` compares before and after.")
    say(*plan.notes)


def undo(home: Home, arguments: Namespace) -> None:
    restored = undo_fixes(home)
    if arguments.json:
        print_json({"restored": list(map(str, restored))})
    else:
        say(*([f"Restored {path}" for path in restored] or ["There is nothing to undo."]))
