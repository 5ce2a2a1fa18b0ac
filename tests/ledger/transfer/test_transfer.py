"""History from several machines."""

import gzip
import json
import random
import shutil
from pathlib import Path

import pytest
import xxhash

from cachepin.config.paths import Home, claude_folder
from cachepin.ledger.read.history_summary import read_latest_session
from cachepin.ledger.read.reader import read_ledger
from cachepin.operations.transfer import export_history, import_history
from cachepin.usage.groups import Grouping
from tests.support.machines import send, work
from tests.support.processes import cachepin, cachepin_json, failure
from tests.support.transcripts import copy_real_transcripts

SECRETS = ("payroll", "shop", "rhubarb", "corp.example")


def machine(name):
    return Home(Path(name).absolute())


def figures(home):
    with read_ledger(home) as ledger:
        report = ledger.report()
        causes = sorted((one.session, one.started, one.cause, one.lost_tokens) for one in ledger.rebuilds())
        by_source = {one.name[-8:]: one.totals.requests for one in report.groups(Grouping.SOURCE)}
    totals = {name: value and round(value, 8) for name, value in report.totals.as_json().items()}
    return totals, causes, by_source


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_any_order_twice_and_in_circles_gives_the_same_totals_and_causes(seed):
    chance = random.Random(seed)
    homes = [machine(name) for name in "abc"]
    alone = [machine(f"{name}-alone") for name in "abc"]
    files = []
    for number in range(2):
        for name, home, twin in zip("abc", homes, alone, strict=True):
            for one in (home, twin):
                work(one, f"{seed} {name} {number}", f"{name}{number}")
        for _ in range(4):
            files.append(send(*chance.sample(homes, 2), with_names=chance.random() < 0.7))
    for source, target in [(0, 1), (1, 2), (2, 0), (0, 1)]:
        files.append(send(homes[source], homes[target]))
    homes.append(machine("collector"))
    for home in homes:
        for path in chance.sample(files * 2, len(files) * 2):
            import_history(home, path)

    totals, causes, by_source = figures(homes[0])
    assert all(figures(home) == (totals, causes, by_source) for home in homes)
    each = [figures(twin) for twin in alone]
    assert causes == sorted(cause for _, found, _ in each for cause in found)
    assert sorted(by_source.values()) == sorted(found["requests"] for found, _, _ in each)
    assert totals["cost_usd"] == pytest.approx(sum(found["cost_usd"] for found, _, _ in each))


@pytest.mark.parametrize("flags", [(), ("--no-names",)])
@pytest.mark.slow
def test_real_history_arrives_whole_and_a_shared_transcript_counts_once(monkeypatch, flags):
    copy_real_transcripts("recent-home")
    cachepin("export", "laptop.jsonl", *flags)
    totals = cachepin_json("report")["totals"]
    causes = [(one["cause"], one["lost_tokens"]) for one in cachepin_json("misses")]
    monkeypatch.setenv("CACHEPIN_HOME", "synced")
    assert cachepin_json("import", "laptop.jsonl")["new_calls"] == 0

    shutil.rmtree(claude_folder() / "projects")
    monkeypatch.setenv("CACHEPIN_HOME", "desktop")
    assert cachepin_json("import", "laptop.jsonl")["known_calls"] == 0
    assert cachepin_json("report")["totals"] == pytest.approx(totals)
    assert [(one["cause"], one["lost_tokens"]) for one in cachepin_json("misses")] == causes


@pytest.mark.slow
def test_machines_of_one_name_are_told_apart_and_the_click_heeds_only_its_own(home):
    for name in ("a", "b"):
        work(machine(name), name, name)
        send(machine(name), home)
    shutil.rmtree(claude_folder() / "projects")
    groups = cachepin_json("report", "--by", "source")["groups"]
    assert len(groups) == 2
    for group in groups:
        assert cachepin_json("report", "--source", group["key"])["totals"] == group["totals"]
    with read_ledger(home) as ledger:
        assert read_latest_session(ledger).client is None


def test_no_prompt_text_leaves_and_names_only_if_wanted(home):
    def secrets_in(*flags):
        cachepin("export", "out.jsonl", *flags)
        monitor = machine(f"monitor{len(flags)}")
        import_history(monitor, Path("out.jsonl"))
        with read_ledger(monitor) as ledger:
            stored = "".join(map(str, ledger.db.execute("SELECT content FROM parts")))
        return {secret for secret in SECRETS if secret in Path("out.jsonl").read_text() + stored}

    work(home, 1, "s")
    assert secrets_in() == set(SECRETS) - {"rhubarb"}
    assert secrets_in("--no-names") == set()


def with_a_right_checksum(content, old, new):
    header, *lines, _ = content.replace(old, new).splitlines()
    end = json.dumps({"type": "end", "checksum": xxhash.xxh3_128_hexdigest(b"".join(lines))}).encode()
    return b"\n".join([header, *lines, end])


DAMAGE = {
    "cut short": lambda good: good[: good.rindex(b'{"type":"end"')],
    "cannot be read": lambda good: good[:-200],
    "checksum": lambda good: good.replace(b'"output":10', b'"output":11'),
    "after its end": lambda good: good + good,
    "ended before": lambda good: gzip.compress(good)[:-20],
    "newer": lambda good: good.replace(b'"version":2', b'"version":3'),
    "no history file": lambda good: b"",
    "1 MB": lambda good: gzip.compress(good[: good.index(b"\n") + 1] + b"[" * 2**22),
    "inflates": lambda good: gzip.compress(good[: good.index(b"\n") + 1] + (b" " * 99_999 + b"\n") * 90),
    "blank lines": lambda good: gzip.compress(good[: good.index(b"\n") + 1] + b"\n" * 2**24),
    "$.output": lambda good: with_a_right_checksum(good, b'"output":10', b'"output":-1'),
    "fingerprint": lambda good: with_a_right_checksum(good, b'"content":"', b'"content":"AAAA'),
    "IPv6": lambda good: with_a_right_checksum(good, b"gateway.corp", b"[gateway"),
}


@pytest.mark.parametrize("reason", DAMAGE)
@pytest.mark.slow
def test_a_bad_file_is_refused_with_its_reason_and_nothing_is_merged(reason):
    work(machine("a"), 1, "a")
    shutil.rmtree(claude_folder() / "projects")
    export_history(machine("a"), Path("good"), with_names=True)
    Path("bad").write_bytes(DAMAGE[reason](Path("good").read_bytes()))
    assert reason in failure("import", "bad")
    assert cachepin_json("report")["totals"]["requests"] == 0


def test_a_file_that_a_mail_program_or_an_editor_has_saved_is_the_same(home):
    work(machine("a"), 1, "a")
    content = gzip.decompress(send(machine("a"), machine("b")).read_bytes())
    Path("saved.gz").write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n") + b"\r\n")
    import_history(home, Path("saved.gz"))
    assert figures(home) == figures(machine("b"))
