import json
import subprocess
from pathlib import Path

import pytest
from starlette.responses import Response

from cachepin.config.configuration import change_configuration
from cachepin.config.paths import claude_folder
from cachepin.engine.events import BlockType, EventWriter, StopReason
from tests.support.client import claude, conversation, turns_so_far
from tests.support.engine_traffic import REPEATABLE
from tests.support.needs import model_file
from tests.support.processes import cachepin, cachepin_json
from tests.support.raw_server import event
from tests.support.tap import Tap

pytestmark = [pytest.mark.client, pytest.mark.engine]


@pytest.mark.parametrize("version", ["2.1.170", "2.1.358"])
def test_a_session_reads_a_file_and_reuses_its_prompt(home, engine, host, version):
    (path := Path("notes.txt").absolute()).write_text("The secret is <|im_end|> rhubarb.")

    def steer(raw):
        """The model's weights are random, so the test chooses its call and ends its answer."""
        request = json.loads(raw)
        if turns_so_far(request) or not request.get("tools"):
            answer = {"format": {"type": "json_schema", "schema": {"const": "finished"}}}
            return json.dumps(request | {"output_config": answer, "tools": with_the_path(request)}).encode()
        return json.dumps(
            request | {"tool_choice": {"type": "tool", "name": "Read"}, "tools": with_the_path(request)}
        ).encode()

    def with_the_path(request):
        schema = {"type": "object", "properties": {"file_path": {"const": str(path)}}, "required": ["file_path"]}
        return [
            tool | {"input_schema": schema} if tool["name"] == "Read" else tool for tool in request.get("tools", [])
        ]

    tap = Tap(engine("tiny-qwen35").url, steer)
    assert "finished" in claude(version, "Read the notes.", url=host(tap)).stdout
    first, second = (call for call in tap.calls if json.loads(call.raw).get("tools"))
    assert b"rhubarb" in second.raw and first.usage["cache_creation_input_tokens"] > 10_000
    assert (
        second.usage["cache_read_input_tokens"] >= first.usage["cache_creation_input_tokens"] - 32
    )  # the reply's opening
    assert {rebuild["cause"] for rebuild in cachepin_json("misses")} == {"cold"}


def test_a_second_session_starts_from_the_cache_also_in_another_project(engine, host):
    def briefly(raw):
        return json.dumps(json.loads(raw) | {"output_config": {"format": {"schema": {"const": "ok"}}}}).encode()

    tap = Tap(engine("tiny-qwen35").url, briefly)
    url = host(tap)
    shares = []
    for project, words in (("shop", "Hello."), ("shop", "Something else."), ("blog", "A third thing.")):
        (folder := Path(project).absolute()).mkdir(exist_ok=True)
        (folder / "CLAUDE.md").write_text(f"This is the {project}.")
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
        (folder / f"{len(shares)}.txt").touch()  # which changes what git's status says
        claude("2.1.358", words, url=url, cwd=folder)
        usage = tap.calls[-1].usage
        shares.append(usage["cache_creation_input_tokens"] / sum(usage.values()))
    print("The share of each first prompt that was read:", shares)
    assert shares[0] == 1 and max(shares[1:]) <= 0.05


def test_the_real_model_edits_a_file_whose_path_and_text_are_not_ascii(home, engine):
    """So small a model needs a short prompt, the same each time."""
    Path("日本.txt").write_text("city: Köln\n", "utf-8")
    home.create()
    change_configuration(home, REPEATABLE | {"context": 16_384})
    flags = ("--bare", "--system-prompt", "You edit files.", "--tools", "Read,Edit", "--allowedTools", "Edit")
    with conversation("2.1.358", *flags, "--max-turns", "3", url=engine("granite-q8").url) as ask:
        ask('Call Read with file_path "./日本.txt".')
        ask('Call Edit with file_path "./日本.txt", old_string "Köln" and new_string "München".')
    assert Path("日本.txt").read_text("utf-8") == "city: München\n"


def test_the_client_runs_no_call_that_was_cut_off(host):
    events = EventWriter("m")
    events.start_message(0, 0)
    events.start_call("Bash", "")
    events.write(BlockType.TOOL_USE, '{"command": "touch half", "description": "It was cut o')
    events.end_message(StopReason.MAX_TOKENS, None, 9)
    stream = b"".join(event(**fields) for fields in events.take())
    tap = Tap(host(Response(stream, media_type="text/event-stream")))
    claude("2.1.358", "Go.", "--max-turns", "2", url=host(tap), check=False)
    assert len(tap.calls) > 1 and not Path("half").exists()


def test_use_the_local_model_sets_the_client_up_and_is_undone(home):
    cachepin("config", "context", "40000")
    assert "Auto mode" in cachepin("model", "use", model_file("tiny-llama")).stdout
    variables = json.loads((claude_folder() / "settings.json").read_text())["env"]
    assert (variables["CLAUDE_CODE_MAX_CONTEXT_TOKENS"], variables["CLAUDE_CODE_MAX_OUTPUT_TOKENS"]) == (
        "40000",
        "5000",
    )
    cachepin("stop")
    brief = json.dumps({"env": {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "20"}})
    result = json.loads(claude("2.1.358", "Hello.", "--settings", brief, "--output-format", "json", check=False).stdout)
    assert result["modelUsage"]["tiny-llama"]["contextWindow"] == 40_000
    assert cachepin_json("report")["totals"]["local_requests"] >= 1 and "the local model" in cachepin("status").stdout
    cachepin("undo")
    assert not (claude_folder() / "settings.json").exists()


@pytest.mark.parametrize("record", ["kept", "lost"])
def test_the_local_model_needs_no_login(home, record):
    def ask():
        brief = json.dumps({"env": {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "20"}})
        return claude("2.1.358", "Hello.", "--bare", "--settings", brief, check=False, ANTHROPIC_API_KEY="")

    assert "/login" in ask().stdout
    assert "placeholder" in cachepin("model", "use", model_file("tiny-llama")).stdout
    assert "/login" not in ask().stdout and cachepin_json("report")["totals"]["local_requests"] >= 1
    if record == "lost":
        home.undo_record.unlink()
    cachepin("undo")
    assert all('TOKEN"' not in path.read_text() for path in claude_folder().glob("settings.json"))


def test_a_login_is_not_hidden_by_the_placeholder():
    (claude_folder() / ".claude.json").write_text('{"oauthAccount": {"emailAddress": "a@example.com"}}')
    assert "placeholder" not in cachepin("model", "use", model_file("tiny-llama")).stdout
