"""What the real client's transcript says of its first prompt."""

import json
import sys

import pytest

from cachepin.simulator.replies import say, use_tool
from cachepin.simulator.server import Simulator
from tests.support import late_mcp_server
from tests.support.client import conversation, turns_so_far
from tests.support.processes import cachepin_json

pytestmark = pytest.mark.client


def script(body):
    return [use_tool("Skill", skill="brew")] if body.get("tools") and not turns_so_far(body) else [say("Done.")]


def test_tools_skills_memory_and_an_unused_server(home, host, tmp_path, monkeypatch):
    project = tmp_path / "shop"
    for name in ("brew", "pour", "idle"):
        (project / ".claude/skills" / name).mkdir(parents=True)
        text = f"---\nname: {name}\ndescription: {'About tea. ' * 40}\n---\nDo it."
        (project / ".claude/skills" / name / "SKILL.md").write_text(text)
    (project / "CLAUDE.md").write_text("Be careful with the teapot.\n" * 500)
    servers = {
        "mcpServers": {"git.hub": {"type": "stdio", "command": sys.executable, "args": [late_mcp_server.__file__]}}
    }
    (project / ".mcp.json").write_text(json.dumps(servers))
    monkeypatch.chdir(project)
    simulator = Simulator(script=script)
    with conversation("2.1.358", url=host(simulator), ENABLE_TOOL_SEARCH="true") as ask:
        ask("Hello.")
        ask("/pour now")
        ask("Go on.")
    (found,) = cachepin_json("advise")["first_prompt"]["projects"]
    parts = {(part["kind"], part["name"]): part for part in found["parts"]}
    for tool in simulator.calls[0].body["tools"]:
        if not tool.get("defer_loading"):
            sent = len(json.dumps(tool, separators=(",", ":"), ensure_ascii=False).encode())
            assert parts["tool", tool["name"]]["estimated_tokens"] == pytest.approx(sent / 4, rel=0.1)
    assert parts["memory", str(project / "CLAUDE.md")]["estimated_tokens"] == pytest.approx(3500, abs=2)
    assert {skill["name"] for skill in parts["skill_list", ""]["skills"] if skill["last_used"]} == {"brew", "pour"}
    assert [advice["path"] for advice in found["advice"]] == [str(project / "CLAUDE.md"), str(project / ".mcp.json")]
