"""Every command and flag."""

import argparse
import math
import re
import time
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import NoReturn

from cachepin import __version__
from cachepin.fixes import betas, pin_stamp
from cachepin.servers.server import Answers
from cachepin.usage.groups import Grouping

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_MONTH = re.compile(r"\d{4}-\d\d|last-month")
_KINDS = (Answers.CLAUDE, Answers.ANOTHER_MODEL, Answers.BOTH)
_KIND_HELP = "anthropic: Claude answers, and bodies stay as they are; compatible: another model; mixed: by model name"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def moment(text: str) -> float:
    age = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip())
    if age:
        return time.time() - float(age[1]) * _UNITS[age[2]]
    try:
        return datetime.fromisoformat(_first_day_of(text.strip())).timestamp()
    except (ValueError, OverflowError, OSError):
        kinds = "no age (90m, 12h, 7d, 2w), no date (2026-12-01) and no month (2026-11, last-month)"
        raise argparse.ArgumentTypeError(f"{text!r} is {kinds}") from None


def _first_day_of(text: str) -> str:
    if text == "today":
        return str(date.today())
    if text == "last-month":
        return f"{date.today().replace(day=1) - timedelta(days=1):%Y-%m}-01"
    return f"{text}-01" if _MONTH.fullmatch(text) else text


def last_moment(text: str) -> float:
    """A day or a month is included up to its end."""
    start = moment(text)
    text = text.strip()
    if not re.fullmatch(r"today|last-month|[\d-]+", text):
        return start
    with suppress(OverflowError, ValueError, OSError):
        first = date.fromtimestamp(start)  # where the clocks skip midnight, a day starts later
        following = (first + timedelta(days=31)).replace(day=1) if _MONTH.fullmatch(text) else first + timedelta(days=1)
        return datetime.combine(following, datetime.min.time()).timestamp()
    return math.inf


def groupings(text: str) -> tuple[Grouping, ...]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in list(Grouping):
            raise argparse.ArgumentTypeError(f"{name!r} is none of {', '.join(Grouping)}")
    if len(names) > 2 or len(set(names)) < len(names):
        raise argparse.ArgumentTypeError("give one key, or two different ones")
    return tuple(map(Grouping, names))


def kind(text: str) -> Answers:
    if text not in _KINDS:
        raise argparse.ArgumentTypeError(f"{text!r} is none of {', '.join(_KINDS)}")
    return Answers(text)


def port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise argparse.ArgumentTypeError(f"{text!r} is no port from 0 to 65535")
    return int(text)


def _add_step(parser: argparse.ArgumentParser, name: str, help: str) -> None:
    parser.add_argument(f"--{name.replace('_', '-')}", dest="steps", action="append_const", const=name, help=help)


def _add_period_and_project(parser: argparse.ArgumentParser) -> None:
    moments = "an age such as 12h or 7d, a date, a month such as 2026-11, today or last-month"
    parser.add_argument("--since", type=moment, default=0.0, help=moments)
    parser.add_argument("--until", type=last_moment, default=math.inf, help="the same, up to that day's or month's end")
    only = "only that project, by its name or path; it may be repeated"
    parser.add_argument("--project", dest="projects", action="append", default=[], metavar="NAME", help=only)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="cachepin", description="Keeps Claude Code's prompt cache working. Alone, it starts the tray."
    )
    parser.add_argument("--version", action="version", version=f"cachepin {__version__}")
    parser.set_defaults(handler="app.start")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(handler: str, help: str, *, json: bool = False) -> argparse.ArgumentParser:
        _, name = handler.split(".")
        added = commands.add_parser(name.rstrip("_"), help=help, description=help)
        added.set_defaults(handler=handler)
        if json:
            added.add_argument("--json", action="store_true", help="print JSON alone")
        return added

    def history(handler: str, help: str, *, html: bool = False) -> argparse.ArgumentParser:
        added = command(handler, help)
        _add_period_and_project(added)
        added.add_argument("--source", metavar="NAME", help="only what one installation saw; see `cachepin sources`")
        formats = added.add_mutually_exclusive_group()
        if html:
            formats.add_argument("--html", type=Path, metavar="FILE", help="write one page that needs no other file")
        formats.add_argument("--json", action="store_true", help="print JSON alone")
        formats.add_argument("--csv", action="store_true", help="print CSV alone")
        return added

    fix = command("fix.fix", "Fix Claude Code's cache, and list each change.", json=True)
    fix.add_argument("--dry-run", action="store_true", help="show the plan, and change nothing")
    fix.add_argument("--upstream-kind", type=kind, metavar="{anthropic,compatible,mixed}", help=_KIND_HELP)
    fix.add_argument("--upstream", metavar="URL", help="your server; plain `claude` will then go there")
    fix.add_argument("--proxy", action="store_true", help="route through cachepin even though Claude answers")
    fix.add_argument(
        "--global",
        dest="everywhere",
        action="store_true",
        help="write the shell's URL into the settings; plain `claude` will then go there",
    )
    fix.set_defaults(steps=[])
    _add_step(fix, "keep_warm", "agree to small requests that keep caches from expiring")
    _add_step(fix, "compact", "agree to compacting large contexts between turns")
    _add_step(fix, "lean_prompt", "agree to loading unused tools and skills on demand")
    _add_step(fix, "no_suggestions", "agree to switching prompt suggestions off")
    fix.add_argument("--all", action="store_true", help="agree to every step that `cachepin advise` recommends")
    command("fix.undo", "Take back every change to Claude Code's settings.", json=True)
    command("status.status", "Show what is running, routed and switched on.", json=True)
    command("limits.limits", "List the windows of your subscription's limits, and what used them.", json=True)
    report = history("report.report", "Show what was used, and where it went.", html=True)
    report.add_argument(
        "--by", type=groupings, default=(), metavar="A[,B]", help=f"one or two of {', '.join(Grouping)}"
    )
    report.add_argument("--cheaper", action="store_true", help="show the same tokens on the next cheaper model")
    report.add_argument("--titles", action="store_true", help="with --html, list the sessions with their titles")
    report.add_argument("--paths", action="store_true", help="with --html, give the projects' full paths")
    report.add_argument("--all", action="store_true", help="list every session and subagent")
    misses = history("misses.misses", "List the rebuilds, with cause and cost.")
    misses.add_argument("--show", type=int, metavar="ID", help="show one rebuild with the text that changed")
    misses.add_argument("--all", action="store_true", help="list every rebuild, and the cold starts")
    export = command("transfer.export", "Write your history to a file, for another machine. No prompt text.", json=True)
    export.add_argument("file", type=Path, metavar="FILE", help="compressed if it ends in .gz")
    export.add_argument("--no-names", action="store_true", help="leave out your name, projects, branches and more")
    _add_period_and_project(export)
    import_ = command("transfer.import_", "Merge the history that other machines have exported.", json=True)
    import_.add_argument("files", nargs="+", type=Path, metavar="FILE", help="or a folder of them")
    sources = command("sources.sources", "List the installations whose history is here, or change one.", json=True)
    sources.add_argument("action", nargs="?", choices=("rename", "merge", "remove"))
    sources.add_argument("name", nargs="?", metavar="SOURCE")
    sources.add_argument("other", nargs="?", metavar="NAME", help="the new name, or the source to merge it into")
    diff = command("misses.diff", "Find the first difference that matters between two request bodies.", json=True)
    diff.add_argument("earlier", type=Path, metavar="A.json")
    diff.add_argument("later", type=Path, metavar="B.json")
    advise = command(
        "advise.advise", "Replay your history, and show the steps that would have cut its cost.", json=True
    )
    advise.add_argument("--since", type=moment, help="an age or a date; 30d by default")
    command("advise.prices", "Show the rates of the models that you have used.", json=True)
    audit = command("audit.audit", "Test with your own Claude Code whether the stamp costs anything.", json=True)
    audit.add_argument("--yes", "-y", action="store_true", help="spend the tokens without asking")
    audit.add_argument("--client", metavar="PROGRAM", help="Claude Code's program, if it is not `claude`")
    audit.add_argument(
        "--simulate",
        nargs="?",
        const="keeps",
        choices=("keeps", "removes"),
        help="spend nothing: use a simulated server that keeps the stamp (the default) or removes it",
    )
    statusline = command("statusline.statusline", "Print one line for Claude Code's status bar.")
    statusline.add_argument("--install", action="store_true", help="add it to Claude Code, below any that you have")
    statusline.set_defaults(json=False, dry_run=False)
    login = command("config.autostart", "Show or set whether the tray starts at login.")
    login.add_argument("state", nargs="?", choices=("on", "off"))
    keep = command("keep.keep", "Always send a tool or skill whole that `status` lists as loaded on demand.")
    keep.add_argument("names", nargs="+", metavar="NAME")
    command("config.clear", "Delete the recorded bodies and the local model's disk cache.")
    command("app.demo", "Show the dashboard on simulated traffic, apart from your data.")

    run = command("run.run", "Run one command through the proxy, changing no settings file.")
    run.add_argument("--upstream", metavar="URL", help="the server; by default the one that Claude Code would use")
    run.add_argument("--upstream-kind", type=kind, metavar="{anthropic,compatible,mixed}", help=_KIND_HELP)
    run.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")

    serve = command("serve.serve", "Run the service in the foreground.")
    serve.add_argument("--port", type=port, metavar="N", help="0 takes a free one")
    serve.add_argument("--upstream", metavar="URL", help="where the bare port relays to")
    serve.add_argument("--upstream-kind", type=kind, metavar="{anthropic,compatible,mixed}", help=_KIND_HELP)
    serve.add_argument("--model", type=Path, metavar="FILE.gguf", help="serve this local model on the bare port")
    serve.add_argument("--context", type=int, metavar="N", help="the local model's window, in tokens")
    serve.add_argument("--pin-stamp", action=argparse.BooleanOptionalAction, help=pin_stamp.FIX.help)
    serve.add_argument("--betas", choices=("pass", "set-match", "hold"), help=f"hold: {betas.HELP}")
    serve.add_argument("--replace", action="store_true", help="take over from a running service once it is idle")

    model = command("model.model", "Show the local model, install its engine, or get and use one.", json=True)
    model.add_argument("action", nargs="?", choices=("install", "list", "download", "load", "use", "unload"))
    model.add_argument(
        "name", nargs="?", metavar="MODEL", help="a GGUF file or a listed name; for download, a Hugging Face name"
    )
    model.set_defaults(dry_run=False)

    stop = command("serve.stop", "Stop the service.")
    stop.add_argument("--force", action="store_true", help="even while sessions are using it")

    config = command("config.config", "Show the options, or set one.", json=True)
    config.add_argument("name", nargs="?", metavar="OPTION")
    config.add_argument("value", nargs="?", metavar="VALUE")
    return parser
