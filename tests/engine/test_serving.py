"""The local model as clients see it."""

import json
import re
from pathlib import Path

import anthropic
import httpx
import psutil
import pytest

from cachepin.config.configuration import change_configuration
from tests.support.bodies import STAMP, assistant, body, filler, session, text, user
from tests.support.engine_traffic import REPEATABLE
from tests.support.needs import model_file
from tests.support.processes import cachepin, cachepin_json, failure, serving, wait_until

pytestmark = pytest.mark.engine
TINY_MODELS = ["tiny-llama", "tiny-qwen35", "tiny-gemma3"]
GREEDY = {"model": "any", "max_tokens": 40, "extra_body": {"temperature": 0}}
QUESTION = user("What is the capital of France?")
TOOL_RESULT = user("<tool_response>ok</tool_response>")
"""Unlike a user's own turn, this makes the tiny models' template keep the thinking before it."""
WEATHER = {
    "name": "get_weather",
    "description": "Gives the weather in a city.",
    "input_schema": {
        "type": "object",
        "properties": {"city": {"$ref": "#/$defs/name"}},
        "required": ["city"],
        "$defs": {"name": {"type": "string", "maxLength": 30}},
    },
}
CAPITAL = {
    "type": "object",
    "properties": {"capital": {"type": "string"}},
    "required": ["capital"],
    "additionalProperties": False,
}


def sdk(service):
    return anthropic.Anthropic(base_url=service.url, api_key="dummy", max_retries=0)


def streamed(client, **request):
    with client.messages.stream(**request) as stream:
        return stream.get_final_message()


def state(service):
    return service.control.status().engine


def test_a_real_model_answers_counts_and_stops(engine):
    client = sdk(engine("smollm2-q8"))
    answer = streamed(client, messages=[QUESTION], **GREEDY)
    answer_text = answer.content[0].text
    assert "Paris" in answer_text
    assert answer.model == "smollm2-q8"
    assert client.models.list().data[0].id == "smollm2-q8"

    counted = client.messages.count_tokens(model="any", messages=[QUESTION])
    assert counted.input_tokens == answer.usage.cache_creation_input_tokens

    stopped = client.messages.create(messages=[QUESTION], stop_sequences=["Paris"], **GREEDY)
    assert stopped.content[0].text == answer_text[: answer_text.index("Paris")]
    assert stopped.stop_reason == "stop_sequence"


def test_a_real_model_calls_a_tool_follows_a_schema_and_continues_a_reply(engine):
    client = sdk(engine("smollm2-q8"))
    forced = {"tools": [WEATHER], "tool_choice": {"type": "tool", "name": "get_weather"}}
    called = streamed(client, messages=[user("What is the weather in Paris?")], **forced, **GREEDY)
    assert called.stop_reason == "tool_use"
    assert called.content[0].input == {"city": "Paris"}

    as_json = {"format": {"type": "json_schema", "schema": CAPITAL}}
    shaped = client.messages.create(messages=[QUESTION], output_config=as_json, **GREEDY)
    assert json.loads(shaped.content[0].text) == {"capital": "Paris"}

    continued = client.messages.create(messages=[QUESTION, assistant("It is called")], **GREEDY)
    assert continued.content[0].text.startswith(" ")


@pytest.mark.parametrize("name", TINY_MODELS)
def test_turns_sessions_and_a_restart_reuse_the_prefix(home, name):
    def ask(service, *messages, stamp=STAMP, **fields):
        system = [text(stamp), text(filler("rule", 1500))]
        request = {"model": "m", "max_tokens": 40, "system": system, "messages": list(messages), **fields}
        return streamed(sdk(service), extra_headers=session(), **request)

    thinking = {"type": "adaptive"}
    with serving(home, "--model", model_file(name)) as service:
        first = ask(service, user("Hello."), thinking=thinking)
        assert [block.type for block in first.content] == ["thinking", "text"]
        assert first.usage.output_tokens == 40

        echoed = [block.model_dump(exclude_none=True) for block in first.content]
        other_stamp = STAMP.replace("bf4", "000")
        second = ask(service, user("Hello."), assistant(*echoed), TOOL_RESULT, thinking=thinking, stamp=other_stamp)
        assert second.usage.cache_read_input_tokens >= first.usage.cache_creation_input_tokens - 16
        assert cachepin_json("report")["totals"]["cache_read_tokens"] == second.usage.cache_read_input_tokens

    with serving(home, "--model", model_file(name)) as service:
        after_restart = ask(service, user("Something new."))
        assert after_restart.usage.cache_creation_input_tokens < 25
        assert after_restart.usage.cache_read_input_tokens > 1000

        cachepin("clear")
        assert not home.engine_cache.exists()
        assert ask(service, user("Again.")).usage.cache_read_input_tokens == 0


@pytest.mark.parametrize("name", TINY_MODELS)
def test_an_echoed_reply_is_not_read_again(engine, name):
    service = engine(name)
    # Left to itself, a random model often begins with a space, which is trimmed and so cannot be echoed.
    letters = {"format": {"type": "json_schema", "schema": {"type": "string", "pattern": "^[a-z]{200}$"}}}
    for number in range(5):
        question = user(f"Question {number}")
        first = service.post("/v1/messages", json=body(question, max_tokens=300, output_config=letters)).json()
        next_turn = body(question, assistant(*first["content"]), TOOL_RESULT, max_tokens=1, output_config=letters)
        second = service.post("/v1/messages", json=next_turn).json()
        read_again = sum(first["usage"].values()) - second["usage"]["cache_read_input_tokens"]
        assert read_again == 1  # the last token is never decoded


def test_bad_requests_get_api_errors_and_overflow_the_words_that_compact(engine):
    service = engine("tiny-llama", "--context", 2048)
    requests_by_error = {
        r"^prompt is too long: \d+ tokens > 2047 maximum$": body(user(filler("x", 3000))),
        "messages": {"model": "m", "messages": []},
        "not in tools": body(tool_choice={"type": "tool", "name": "gone"}),
        "cannot be enforced": body(output_config={"format": {"schema": {"type": "string", "pattern": "("}}}),
        "cannot read": body(user("hi"), assistant({"type": "tool_use"}), user("hi")),
    }
    for pattern, request in requests_by_error.items():
        answer = service.post("/v1/messages", json=request | {"stream": True})
        assert answer.status_code == 400
        assert re.search(pattern, answer.json()["error"]["message"])

    unknown_fields = {"context_management": {}, "safeguards": [{}]}
    endless = body(user(filler("x", 990)), max_tokens=128_000, **unknown_fields)
    usage = service.post("/v1/messages", json=endless).json()["usage"]
    assert usage["cache_creation_input_tokens"] + usage["output_tokens"] == 2048
    assert service.post("/v1/messages", json=body(max_tokens=0)).json()["content"] == []


def test_work_stops_when_the_client_leaves(engine):
    service = engine("tiny-llama")
    for stream in (True, False):
        request = body(user(filler("x", 60_000)), max_tokens=9999, stream=stream)
        with pytest.raises(httpx.ReadTimeout):
            service.post("/v1/messages", json=request, timeout=httpx.Timeout(9, read=1))
        wait_until(lambda: not state(service).streams and not state(service).prefill)
        assert state(service).decode_speed is None


def test_a_crash_gives_an_api_error_and_the_worker_comes_back(engine):
    service = engine("tiny-llama")
    with service.stream("POST", "/v1/messages", json=body(max_tokens=100_000, stream=True)) as response:
        lines = response.iter_lines()
        next(lines)
        pid = state(service).pid
        psutil.Process(pid).kill()
        *_, last_line = [line for line in lines if line]
    last_event = json.loads(last_line.removeprefix("data:"))
    assert "crashed" in last_event["error"]["message"]
    wait_until(lambda: state(service).pid not in (None, pid))
    assert service.post("/v1/messages", json=body()).is_success


@pytest.mark.parametrize("name", TINY_MODELS)
def test_a_crash_after_the_first_prefill_keeps_the_system_prompt(engine, name):
    service = engine(name)

    def read_tokens(question):
        answer = service.post("/v1/messages", json=body(user(question), system=filler("rule", 1500), max_tokens=1))
        return answer.json()["usage"]["cache_read_input_tokens"]

    assert read_tokens("Hello.") == 0
    pid = state(service).pid
    psutil.Process(pid).kill()
    wait_until(lambda: state(service).pid not in (None, pid))
    assert read_tokens("Again.") > 1000


def test_the_users_own_chat_template_is_used(engine):
    source = "{% for message in messages %}{{ 'word ' * 500 }}{{ message.content }}\r\n{% endfor %}"
    Path("own.jinja").write_text(source, "utf-8-sig")
    assert "no file" in failure("config", "chat_template", "missing.jinja")
    cachepin("config", "chat_template", "own.jinja")
    assert 500 < engine("tiny-llama").post("/v1/messages/count_tokens", json=body()).json()["input_tokens"] < 520


def test_a_model_that_is_trained_for_tools_gets_its_calls_through(home, engine):
    home.create()
    change_configuration(home, REPEATABLE)
    client = sdk(engine("granite-q8"))
    settings = GREEDY | {"max_tokens": 150}

    def inputs(wish, tool_name, properties, **fields):
        tools = [{"name": tool_name, "input_schema": {"type": "object", "properties": properties}}]
        answer = streamed(client, messages=[user(wish)], tools=tools, **settings, **fields)
        return [block.input for block in answer.content if block.type == "tool_use"]

    string, integer = {"type": "string"}, {"type": "integer"}
    written = inputs("Write the text 'done ✅' to the file /tmp/café.txt", "Write", {"path": string, "text": string})
    assert written == [{"path": "/tmp/café.txt", "text": "done ✅"}]
    read = inputs("Call Read with limit=20 and offset=100", "Read", {"offset": integer, "limit": integer})
    assert read == [{"limit": 20, "offset": 100}]
    asked = inputs(
        "What is the weather in Paris and in Rome?", "weather", {"city": string}, tool_choice={"type": "any"}
    )
    assert asked == [{"city": "Paris"}, {"city": "Rome"}]


def test_an_idle_model_is_unloaded_and_loads_again_on_demand(engine):
    cachepin("config", "unload_after_minutes", "0.02")
    service = engine("tiny-llama")
    wait_until(lambda: state(service).phase == "unloaded")
    assert service.post("/v1/messages", json=body()).is_success
    assert "tiny-llama on" in cachepin("model", "load").stdout


def test_unusable_models_get_a_clear_message():
    def refusal(model, *flags):
        return failure("serve", "--port", "0", "--model", model, *flags)

    whole = model_file("tiny-llama").read_bytes()
    files_by_cause = {
        "not a GGUF": b"<html>",
        "damaged": whole[: len(whole) // 2],
        "unknown model architecture": whole.replace(b"llama", b"alien"),
        "no chat template": whole.replace(b"tokenizer.chat_template", b"tokenizer.xxxx_template"),
    }
    for cause, content in files_by_cause.items():
        Path("model.gguf").write_bytes(content)
        assert cause in refusal("model.gguf")
    assert "No such file" in refusal("missing.gguf")
    assert "GB" in refusal(model_file("smollm2-q8"), "--context", 2**24)
