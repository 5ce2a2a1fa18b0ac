"""`fix` and `undo`."""

from argparse import Namespace
from pathlib import Path

from cachepin.cli.output import print_json, say
from cachepin.config.paths import Home
from cachepin.service import click


def fix(home: Home, arguments: Namespace) -> None:
    plan = (click.plan_fix if arguments.dry_run else click.fix)(home, Path.cwd(), arguments.upstream_kind)
    if arguments.json:
        print_json({"changes": [change.title for change in plan.changes], "notes": plan.notes})
        return
    for change in plan.changes:
        say(change.title, f"  Why: {change.reason}")
    say(*plan.notes)


def undo(home: Home, arguments: Namespace) -> None:
    restored = click.undo(home)
    if arguments.json:
        print_json({"restored": list(map(str, restored))})
    else:
        say(*([f"Restored {path}" for path in restored] or ["There is nothing to undo."]))
