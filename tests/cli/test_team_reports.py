"""Several people's history, chosen and grouped."""

import json
import subprocess
from collections import Counter
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest

from cachepin.cli.arguments import last_moment, moment
from tests.support.team import LAST_EVENING, PEOPLE, USD_OF_A_REPLY, Machine, repository, team
from tests.support.transcripts import row

pytestmark = pytest.mark.slow
NOVEMBER = ("--since", "2026-11", "--until", "2026-11")


@pytest.fixture
def people():
    return team()


@pytest.fixture
def lead(people):
    Path("inbox").mkdir()
    Path("inbox/notes.txt").write_text("No history.")
    for name, machine in people.items():
        machine.run("export", f"inbox/{name}.jsonl.gz")
    lead = Machine("lead")
    assert lead.json("import", "inbox") == {"new_calls": 12, "known_calls": 0, "sources": 3}
    return lead


def test_three_homes_add_up_by_person_project_branch_and_month(people, lead):
    assert lead.groups("source") == pytest.approx({(name,): 4 * USD_OF_A_REPLY for name in PEOPLE})
    assert sorted(lead.groups("project", figure="requests").values()) == [3, 9]
    apart = Counter()
    for machine in people.values():
        apart.update(machine.groups("branch,month"))
    assert lead.groups("branch,month") == pytest.approx(apart)
    assert apart["cart", "2026-11"] == pytest.approx(6 * USD_OF_A_REPLY)
    for name in ("shop", "webshop", "acme/shop", people["Ben"].root / "shop"):
        assert lead.groups("branch", "--project", name, *NOVEMBER, figure="requests") == {("cart",): 6}
    assert lead.json("report", "--project", "shop", "--project", "merger")["totals"]["requests"] == 12


def test_what_was_billed_stands_apart_from_list_prices(lead):
    billed = lead.groups("source", figure="billed_usd")
    assert billed == pytest.approx({("Ana",): 4 * USD_OF_A_REPLY, ("Ben",): 0, ("Cleo",): 4 * USD_OF_A_REPLY})
    assert lead.json("report")["totals"]["subscription_usd"] == pytest.approx(4 * USD_OF_A_REPLY)
    table = lead.run("report", "--by", "source").stdout
    assert "Billed" in table and "List price" in table and "Spent" not in table
    assert "Spent" not in lead.run("report", "--source", "Ben").stdout


def test_one_projects_report_and_export_hold_no_trace_of_another(people):
    ana = people["Ana"]
    only = ("--project", "shop")
    ana.run("export", "shop.jsonl", *only)
    ana.run("report", "--html", "shop.html", "--titles", "--paths", "--cheaper", *only)
    texts = [Path("shop.jsonl").read_text(), Path("shop.html").read_text("utf-8")]
    for flags in ((), ("--json",), ("--csv",), ("--all",), ("--by", "project,branch")):
        texts.append(ana.run("report", *only, *flags).stdout)
    texts.append(ana.run("misses", "--json", *only).stdout)
    other = (ana.root / "claude/projects/any/Ana-merger.jsonl").read_text().splitlines()
    traces = ["merger", "token123", json.loads(other[-1])["message"]["id"], json.loads(other[-1])["uuid"]]
    for text in texts:
        assert "Ana-s" in text or "shop" in text
        assert not [trace for trace in traces if f'{trace}"' in text or (trace.isalpha() and trace in text)]
    assert "token123" not in texts[0]


def test_sources_are_renamed_merged_and_removed(people, lead):
    lead.run("sources", "rename", "Ana", "Ana K.")
    lead.run("sources", "merge", "Cleo", "Ana K.")
    people["Ana"].run("export", "again.jsonl")
    lead.run("import", "again.jsonl", "inbox/Cleo.jsonl.gz")
    assert lead.groups("source", figure="requests") == {("Ana K.",): 8, ("Ben",): 4}
    lead.run("sources", "remove", "Ana K.")
    assert [(one["name"], one["totals"]["requests"]) for one in lead.json("sources")] == [("Ben", 4)]
    lead.run("export", "left.jsonl")
    assert "Ana" not in Path("left.jsonl").read_text()
    assert lead.json("import", "inbox")["new_calls"] == 8
    assert "this installation" in people["Ana"].run("sources", "remove", "Ana", code=1).stderr


def test_a_gap_is_named(people):
    lead = Machine("lead")
    people["Ana"].run("export", "a.jsonl")
    people["Ben"].run("export", "b.jsonl", "--until", "2026-11-10")
    people["Cleo"].run("export", "c.jsonl", "--until", "2026-10")
    lead.run("import", "a.jsonl", "b.jsonl", "c.jsonl")
    covered = {one["name"]: one["days_covered"] for one in lead.json("report", *NOVEMBER)["sources"]}
    assert covered == {"Ana": 30, "Ben": 10, "Cleo": 0}
    said = lead.run("report", "--by", "source", *NOVEMBER).stdout
    assert "Ben covers 10 of 30 days: 2026-11-01 to 2026-11-10." in said and "Cleo covers none" in said


def test_one_damaged_file_stops_the_whole_import(people):
    people["Ana"].run("export", "a.jsonl")
    Path("b.jsonl").write_bytes(Path("a.jsonl").read_bytes()[:-60])
    lead = Machine("lead")
    assert "b.jsonl is damaged" in lead.run("import", ".", code=1).stderr
    assert lead.json("report")["totals"]["requests"] == 0


def test_exports_of_single_months_carry_their_share_of_the_clients_own_total():
    ana, lead = Machine("Ana"), Machine("lead")
    used = {
        "inputTokens": 9000,
        "cacheCreationInputTokens": 15_000,
        "cacheReadInputTokens": 600_000,
        "outputTokens": 900,
    }
    total = row("cost-state", 2000, "s", LAST_EVENING, modelUsage={"claude-sonnet-4-6": used})
    ana.work("s", "/work/shop", ["main", "cart", "cart"], total)
    assert ana.json("report")["totals"]["unlisted_usd"] > 0.1
    ana.run("export", "november.jsonl", *NOVEMBER)
    ana.run("export", "october.jsonl", "--until", "2026-10")
    ana.run("export", "all.jsonl")
    lead.run("import", "november.jsonl")
    assert lead.groups("branch,month") == pytest.approx(ana.groups("branch,month", *NOVEMBER))
    for path in ("october.jsonl", "november.jsonl", "all.jsonl"):
        lead.run("import", path)
        assert lead.groups("branch,month") == pytest.approx(ana.groups("branch,month"))
        assert lead.json("report")["totals"]["requests"] == 3


def test_repositories_are_told_apart_by_what_they_are_and_not_by_their_name():
    ana = Machine("Ana")
    first, second = (repository(ana.root / client / "app", f"git@git.example:{client}/app") for client in "ab")
    local = repository(ana.root / "local")
    git = ["git", "-C", local, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "commit", "--quiet", "--allow-empty", "-m", "a"], check=True)
    subprocess.run([*git, "clone", "--quiet", local, ana.root / "copy"], check=True)
    for number, folder in enumerate((first, second, local, ana.root / "copy")):
        ana.work(f"s{number}", folder, ["main"])
    assert sorted(ana.groups("project", figure="requests").values()) == [1, 1, 2]
    assert "Several projects are called app" in ana.run("report", "--project", "app", code=1).stderr
    assert "no project" in ana.run("export", "x.jsonl", "--project", "ap", code=1).stderr
    assert json.loads(ana.run("report", "--json", "--project", ".", cwd=first).stdout)["totals"]["requests"] == 1


def test_a_repository_stays_one_project_when_it_is_published_and_when_it_moves():
    ana = Machine("Ana")
    shop = repository(ana.root / "shop")
    git = ["git", "-C", shop, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    steps = (
        ["commit", "--quiet", "--allow-empty", "-m", "a"],
        ["remote", "add", "origin", "git@git.example:ana/shop"],
        ["remote", "set-url", "origin", "git@git.example:acme/shop"],
    )
    for number, step in enumerate(steps, start=1):
        subprocess.run([*git, *step], check=True)
        ana.work(f"s{number}", shop, ["main"])
        assert ana.groups("project", figure="requests") == {(str(shop),): number}


@pytest.mark.parametrize(
    ("month", "following"), [("2026-02", "2026-03"), ("2026-12", "2027-01"), ("2027-01", "2027-02")]
)
def test_a_month_runs_from_its_first_moment_to_its_last(month, following):
    assert (moment(month), last_moment(month)) == (moment(f"{month}-01"), moment(f"{following}-01"))


def test_last_month_ends_where_this_one_begins():
    first = date.today().replace(day=1)
    assert datetime.fromtimestamp(last_moment("last-month")).date() == first
    assert datetime.fromtimestamp(moment("last-month")).date() == (first - timedelta(days=1)).replace(day=1)
