"""From a transcript's rows to what each part of the first prompt costs."""

import json
import random

import pytest

from cachepin.config.paths import claude_folder
from cachepin.ledger.read.first_prompt import first_listings, last_uses
from cachepin.ledger.read.first_prompt_costs import read_first_prompts
from cachepin.ledger.read.reader import read_ledger
from cachepin.messages.listing import Item, ItemKind
from cachepin.operations.catch_up import catch_up
from cachepin.usage.first_prompt import Spent, itemize
from tests.support.processes import cachepin, cachepin_json
from tests.support.transcripts import START, prompt, reply, row

SKILLS = f"- brew: {'t' * 391}\n- tea:pour: {'p' * 379}\n- step: x\n- idle"


def write(*rows):
    path = claude_folder() / "projects" / "shop" / "s1.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(f"{json.dumps(one)}\n" for one in rows)


def attached(type, at=0, **fields):
    return row("attachment", at, attachment={"type": type, **fields})


def call(name, **input):
    return {"type": "tool_use", "id": f"toolu_{name}", "name": name, "input": input}


def project(home):
    catch_up(home)
    with read_ledger(home) as ledger:
        (found,) = read_first_prompts(ledger, START - 1).projects
    return found, {part.label: part for part in found.parts}


def a_session():
    tools = ["WebFetch", "mcp__my_db__query", "mcp__mail__send"]
    write(
        attached("skill_listing", content=SKILLS, names=["brew", "tea:pour", "idle"]),
        attached("deferred_tools_delta", addedNames=tools, addedLines=tools),
        attached("mcp_instructions_delta", addedNames=["my.db", "mail"], addedBlocks=["d" * 781, "m" * 383]),
        attached("instructions", files=[{"path": "/work/shop/CLAUDE.md", "content": "secret" * 2000}]),
        reply(1, 0, 9997, content=[call("Skill", skill="brew")]),
        reply(9, 10_000, 5000, content=[call("mcp__mail__send")], agentId="a1"),
        prompt("<command-message>pour</command-message>\n<command-name>/tea:pour</command-name>", 20),
        reply(21, 9997, 30_000, hour=True),
    )


def test_parts_have_their_sizes_costs_and_last_uses(home):
    a_session()
    found, parts = project(home)
    assert {label: part.estimated_tokens for label, part in parts.items()} == {
        "/work/shop/CLAUDE.md": 3000,
        "Skill list": 201,
        "MCP server my_db": 200,
        "MCP server mail": 100,
        "Tool WebFetch": 2,
        "The rest": 6497,
    }
    # Written for five minutes with 3 uncached, then read with 3 written for an hour.
    whole = (9997 * 3.75 + 3 * 3 + 9997 * 0.3 + 3 * 6) / 1e6
    assert found.main == Spent(2, 0, pytest.approx(whole))
    assert found.subagents == Spent(1, 0, pytest.approx(10_000 * 0.3 / 1e6))
    assert sum(part.cost_usd for part in found.parts) == pytest.approx(whole)
    skills = {skill.name: skill.last_used for skill in parts["Skill list"].skills}
    assert skills == {"brew": START + 1, "tea:pour": START + 20, "idle": None}
    assert parts["MCP server mail"].last_used == START + 9
    assert [(one.name, one.saving_usd) for one in found.advice] == [
        ("/work/shop/CLAUDE.md", pytest.approx(whole * 0.15)),
        ("my_db", pytest.approx(whole * 0.02)),
    ]
    assert not any(b"secret" in path.read_bytes() for path in home.root.glob("ledger*") if path.is_file())


def test_a_server_that_is_listed_later_adds_up_across_readings(home):
    write(attached("mcp_instructions_delta", 5, addedNames=["db"], addedBlocks=["d" * 399]), reply(6))
    assert project(home)[1]["MCP server db"].estimated_tokens is None  # its tools were not seen
    write(attached("deferred_tools_delta", 50, addedNames=["mcp__db__a", "Cron"], addedLines=["x" * 39, "Cron"]))
    assert project(home)[1]["MCP server db"].estimated_tokens == 110
    with read_ledger(home) as ledger:
        assert first_listings(ledger) == {(ItemKind.MCP_SERVER, "db"): START + 5, (ItemKind.TOOL, "Cron"): START + 50}
        assert last_uses(ledger) == {}


def test_a_size_that_no_row_gives_is_not_known(home):
    write(attached("skill_listing"), attached("mcp_instructions_delta", addedNames=["db"]), reply(1))
    found, parts = project(home)
    assert [(part.size, part.cost) for part in found.parts[1:]] == [("not known", "not known")] * 2
    assert parts["The rest"].estimated_tokens == 5003
    assert not found.advice


def test_a_description_is_never_taken_for_a_name(home):
    write(attached("skill_listing", content=SKILLS, skillCount=3), reply(1))
    skills = project(home)[1]["Skill list"]
    assert (skills.estimated_tokens, skills.skills) == (202, [])


def test_the_disk_gives_memory_files_and_the_file_of_a_server(home, tmp_path):
    (tmp_path / "CLAUDE.md").write_text("x" * 20_000)
    (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"my.db": {}}}), "utf-8-sig")
    listing = attached("deferred_tools_delta", addedNames=["mcp__my_db__a"], addedLines=["mcp__my_db__a"])
    write(*({**one, "cwd": str(tmp_path)} for one in (listing, reply(1, 0, 20_000))))
    advice = project(home)[0].advice
    assert [(one.path, one.saving_tokens) for one in advice] == [
        (str(tmp_path / "CLAUDE.md"), 2500),
        (str(tmp_path / ".mcp.json"), 3),
    ]
    assert all(one.path in one.sentence for one in advice)


def test_an_unpriced_model_gives_tokens_and_no_dollars(home):
    write(attached("instructions", files=[{"path": "/a.md", "content": "x" * 12_000}]), reply(1, model="my-own"))
    found, _ = project(home)
    assert {part.cost_usd for part in found.parts} == {None}
    assert "$" not in found.headline + found.advice[0].sentence


def test_what_we_took_off_costs_nothing_and_parts_never_exceed_the_whole():
    items = [Item(ItemKind.TOOL, "Big", 900, tokens_saved=800), Item(ItemKind.TOOL, "Bash", 300)]
    found = itemize("/p", 200, items, {}, Spent(1, 0, 8.0), Spent(), 0)
    assert [(part.estimated_tokens, part.cost_usd) for part in found.parts] == [(300, 6), (100, 2), (0, 0)]


def test_odd_listings_lose_no_call(home):
    chance = random.Random(20)
    values = [None, 3, "- a: b", "\ud800", [], ["a"], ["mcp__", ""], [1], {"a": 1}, [{"path": "p"}], [{"path": 1}]]
    fields = ("content", "names", "skillCount", "addedNames", "addedLines", "addedBlocks", "files")
    types = ("skill_listing", "deferred_tools_delta", "mcp_instructions_delta", "instructions")
    for at in range(200):
        write(attached(chance.choice(types), at, **{field: chance.choice(values) for field in fields}))
        write(reply(at, content=[call("Skill", skill=chance.choice(values))]))
    assert project(home)[0].main.requests == 200


@pytest.mark.slow
def test_advise_names_the_file_and_the_saving(home):
    a_session()
    (found,) = cachepin_json("advise")["first_prompt"]["projects"]
    assert [part["kind"] for part in found["parts"]][:3] == ["rest", "memory", "skill_list"]
    assert "/work/shop/CLAUDE.md is long. At half its length it would save about 1,500" in cachepin("advise").stdout
