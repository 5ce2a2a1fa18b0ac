"""Every template that llama.cpp ships, with a conversation shaped like Claude Code's, at every effort."""

import pytest

from cachepin.engine.prompt.conversation import as_chat
from cachepin.engine.prompt.template import Template
from cachepin.engine.prompt.template_probe import EFFORTS
from cachepin.engine.request import read_request
from cachepin.errors import CachepinError
from cachepin.messages.api_error import ApiError
from scripts.isolated import REPOSITORY
from tests.support.bodies import STAMP, assistant, body, call, encode, result, system, text, tool, user
from tests.support.needs import llama_file

pytestmark = pytest.mark.engine
BASH = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {
        "command": {"type": "string", "description": "What to run"},
        "timeout": {"type": "number"},
        "mode": {"anyOf": [{"type": "string", "enum": ["a", "b"]}, {"type": "null"}]},
        "steps": {"type": "array", "items": {"type": "object", "properties": {"name": {"type": "string"}}}},
    },
    "required": ["command"],
    "additionalProperties": False,
}
TOOLS = [tool("Bash", input_schema=BASH), tool("mcp__a__b", input_schema={"type": "object"})]


def thinking(words):
    return {"type": "thinking", "thinking": words, "signature": "s"}


TURNS = [
    [user(text("<system-reminder>Notes.</system-reminder>"), text("List the files."))],
    [
        assistant(thinking("First."), text("Looking."), *(call("Bash", f"toolu_0{n}", command="ls") for n in "12")),
        user(result("a.py", "toolu_01"), result("b.py", "toolu_02")),
        system("A reminder."),
    ],
    [assistant(thinking("Second."), call("Bash", "toolu_03", command="pwd")), user(result("/here", "toolu_03"))],
    [assistant(thinking("Third."), text("Two files.")), user("Thanks. And now?")],
]


def prompts(template, effort):
    messages = []
    for turn in TURNS:
        messages += turn
        fields = {"tools": TOOLS, "system": [text(STAMP), text("Rules.")], "thinking": {"type": "adaptive"}}
        chat = as_chat(read_request(encode(body(*messages, **fields))))
        yield template.render(chat, thinks=True, effort=effort)


@pytest.fixture(scope="module")
def templates():
    found = {}
    for path in sorted(llama_file("templates").glob("*.jinja")):
        try:
            found[path.stem] = Template(path.read_text("utf-8"), eos="</s>")
        except CachepinError as error:
            found[path.stem] = str(error)
    return found


def usable(templates):
    return {name: one for name, one in templates.items() if isinstance(one, Template) and one.can_call}


def test_each_one_renders_at_every_effort_or_is_refused_at_load(templates):
    for name, template in usable(templates).items():
        for effort in (*EFFORTS, None, "a later one"):
            *_, last = prompts(template, effort)
            for part in ("Rules.", "List the files.", "a.py", "b.py", "A reminder.", "pwd", "And now?", "mcp__a__b"):
                assert part in last, (name, effort, part)
    refused = {name for name, one in templates.items() if isinstance(one, str)}
    assert {name for name in refused if not name.endswith("-tts")} == {
        "google-translategemma-4b-it",
        "fireworks-ai-llama-3-firefunction-v2",
    }
    assert all("cannot be used: " in templates[name] for name in refused)
    assert len(usable(templates)) >= 72


def test_a_template_whose_calls_cannot_be_read_refuses_tools_and_says_what_to_do(templates):
    unread = {name: one for name, one in templates.items() if isinstance(one, Template) and not one.can_call}
    assert unread.keys() == {
        "MiniMax-M3",
        "openbmb-MiniCPM5-1B",
        "thinkingmachines-Inkling",
        "thinkingmachines-Inkling-2-Small",
    }
    for template in unread.values():
        with pytest.raises(ApiError, match="chat_template"):
            next(prompts(template, "high"))
        assert "Hello." in template.render(as_chat(read_request(encode(body(user("Hello."))))), thinks=False)


def test_a_form_that_no_model_has_is_learnt():
    source = (
        "{{ tools | tojson if tools }}{% for m in messages %}<{{ m.role }}>{{ m.content }}{% for c in m.tool_calls %}"
        "<do>{{ loop.index }}. {{ c.function.name }} with {{ c.function.arguments | tojson }}</do>"
        "{% endfor %}<over>{% endfor %}{{ '<assistant>' if add_generation_prompt }}"
    )
    parser = Template(source).family.syntax.parser("", {"Bash": BASH})
    _, *parts = parser.feed('Now.<do>1. Bash with {"command": "ls"}</do><do>2. Bash with {"command": "pwd"}</do>')
    assert [(part.name, part.json) for part in parts] == [("Bash", '{"command": "ls"}'), ("Bash", '{"command": "pwd"}')]


def test_the_manual_names_each_template_that_is_plain_or_changes_its_prefix(templates):
    table = {}
    for name, template in usable(templates).items():
        first, second, third, fourth = prompts(template, "high")
        in_a_loop = second.startswith(first) and third.startswith(second)
        appends = "never" if not in_a_loop else "always" if fourth.startswith(third) else "in a tool loop"
        table.setdefault((template.family.name, appends), []).append(name)
    rows = [f"| {family} | {appends} | {', '.join(names)} |" for (family, appends), names in sorted(table.items())]
    manual = (REPOSITORY / "docs" / "local-model.md").read_text("utf-8")
    assert "\n".join(rows) in manual, "\n".join(rows)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "{% if reasoning_effort and reasoning_effort not in ('xhigh', 'medium', 'low') %}"
            "{{ raise_exception('no') }}{% endif %}{{ reasoning_effort }}",
            "low medium xhigh xhigh xhigh",
        ),
        ("Reasoning: {{ reasoning_effort }}", "low medium high high high"),
        ("{% if reasoning_effort == 'max' %}Think hard.{% endif %}", "low medium high max max"),
    ],
)
def test_efforts_are_found_by_trying_them(source, expected):
    template = Template(source + "{% for message in messages %}{{ message.content }}{% endfor %}")
    assert " ".join(template.efforts.values()) == expected


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("{% if %}", "Expected an expression"),
        ("{{ raise_exception('Only audio') }}", "Only audio"),
        ("hi", "leaves out"),
    ],
)
def test_an_unusable_template_is_refused_with_the_reason(source, reason):
    with pytest.raises(CachepinError, match=reason):
        Template(source)


@pytest.mark.parametrize("name", ["GLM-4.7-Flash", "Qwen3.5-4B", "google-gemma-4-31B-it", "openai-gpt-oss-120b"])
def test_keeping_thinking_adds_only_thinking(name):
    source = llama_file(f"templates/{name}.jinja").read_text("utf-8")
    *_, before, kept = prompts(Template(source), "high")
    *_, dropped = prompts(Template(source, keeps_thinking=False), "high")
    assert kept.startswith(before) and not dropped.startswith(before)
    assert "Second." in kept and "Second." not in dropped
    assert kept.partition("Two files.")[2] == dropped.partition("Two files.")[2]
