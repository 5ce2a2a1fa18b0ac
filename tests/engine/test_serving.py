"""The local model as clients see it."""

import json
import re
from pathlib import Path

import anthropic
import httpx
import psutil
import pytest

from cachepin.engine import install
from cachepin.engine.fitting import GB, ModelSize, fit
from cachepin.engine.setup_warnings import setup_warnings
from cachepin.errors import CachepinError
from tests.support.bodies import STAMP, assistant, body, filler, session, text, user
from tests.support.needs import llama_file, model_file
from tests.support.processes import cachepin, cachepin_json, failure, serving, wait_until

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


def sdk(service):
    return anthropic.Anthropic(base_url=service.url, api_key="dummy", max_retries=0)


def state(service):
    return service.control.status().engine


def test_a_real_model_answers_calls_a_tool_and_follows_a_schema(engine):
    client, exact = sdk(engine("smollm2-q8")), {"model": "any", "max_tokens": 40, "extra_body": {"temperature": 0}}
    question = [user("What is the capital of France?")]
    with client.messages.stream(messages=question, **exact) as stream:
        answer = stream.get_final_message()
    assert "Paris" in answer.content[0].text and answer.model == client.models.list().data[0].id == "smollm2-q8"
    assert (
        client.messages.count_tokens(model="any", messages=question).input_tokens
        == answer.usage.cache_creation_input_tokens
    )
    stopped = client.messages.create(messages=question, stop_sequences=["Paris"], **exact)
    assert (stopped.content[0].text, stopped.stop_reason) == (
        answer.content[0].text.partition("Paris")[0],
        "stop_sequence",
    )
    forced = {"tools": [WEATHER], "tool_choice": {"type": "tool", "name": "get_weather"}}
    with client.messages.stream(messages=[user("What is the weather in Paris?")], **forced, **exact) as stream:
        called = stream.get_final_message()
    assert (called.stop_reason, called.content[0].input) == ("tool_use", {"city": "Paris"})
    schema = {
        "type": "object",
        "properties": {"capital": {"type": "string"}},
        "required": ["capital"],
        "additionalProperties": False,
    }
    shaped = client.messages.create(
        messages=question, output_config={"format": {"type": "json_schema", "schema": schema}}, **exact
    )
    assert json.loads(shaped.content[0].text) == {"capital": "Paris"}
    begun = client.messages.create(messages=[*question, assistant("It is called")], **exact)
    assert begun.content[0].text.startswith(" ")


@pytest.mark.parametrize("name", ["tiny-llama", "tiny-qwen35", "tiny-gemma3"])
def test_turns_sessions_and_a_restart_reuse_the_prefix(home, name):
    def ask(service, *messages, stamp=STAMP, **fields):
        system = [text(stamp), text(filler("rule", 1500))]
        with sdk(service).messages.stream(
            model="m", max_tokens=40, system=system, messages=list(messages), extra_headers=session(), **fields
        ) as stream:
            return stream.get_final_message()

    with serving(home, "--model", model_file(name)) as service:
        first = ask(service, user("Hello."), thinking={"type": "adaptive"})
        assert [block.type for block in first.content] == ["thinking", "text"] and first.usage.output_tokens == 40
        echoed = assistant(*(block.model_dump(exclude_none=True) for block in first.content))
        result = user("<tool_response>ok</tool_response>")  # which keeps the thinking in this template
        second = ask(
            service, user("Hello."), echoed, result, thinking={"type": "adaptive"}, stamp=STAMP.replace("bf4", "000")
        )
        assert second.usage.cache_read_input_tokens >= first.usage.cache_creation_input_tokens - 16
        assert cachepin_json("report")["totals"]["cache_read_tokens"] == second.usage.cache_read_input_tokens
    with serving(home, "--model", model_file(name)) as service:
        other = ask(service, user("Something new.")).usage
        assert other.cache_creation_input_tokens < 25 and other.cache_read_input_tokens > 1000
        cachepin("clear")
        assert not home.engine_cache.exists() and ask(service, user("Again.")).usage.cache_read_input_tokens == 0


@pytest.mark.parametrize("name", ["tiny-llama", "tiny-qwen35", "tiny-gemma3"])
def test_an_echoed_reply_is_not_read_again_where_the_template_allows(engine, name):
    service, result = engine(name), user("<tool_response>ok</tool_response>")

    def read_again(prompt):
        first = service.post("/v1/messages", json=body(user(prompt), max_tokens=60)).json()
        usage = service.post("/v1/messages", json=body(user(prompt), assistant(*first["content"]), result)).json()[
            "usage"
        ]
        return sum(first["usage"].values()) - usage["cache_read_input_tokens"]

    # A random model often begins with a space, which the template trims. The last token is never decoded.
    assert any(read_again(f"Question {number}") == 1 for number in range(200))


def test_bad_requests_get_api_errors_and_overflow_the_words_that_compact(engine):
    service = engine("tiny-llama", "--context", 2048)
    cases = {
        r"^prompt is too long: \d+ tokens > 2047 maximum$": body(user(filler("x", 3000))),
        "messages": {"model": "m", "messages": []},
        "not in tools": body(tool_choice={"type": "tool", "name": "gone"}),
        "cannot be enforced": body(output_config={"format": {"schema": {"type": "string", "pattern": "("}}}),
        "cannot read": body(user("hi"), assistant({"type": "tool_use"}), user("hi")),
    }
    for pattern, request in cases.items():
        answer = service.post("/v1/messages", json=request | {"stream": True})
        assert answer.status_code == 400 and re.search(pattern, answer.json()["error"]["message"])
    unknown = {"context_management": {}, "safeguards": [{}], "max_tokens": 128_000}
    full = service.post("/v1/messages", json=body(user(filler("x", 990)), **unknown)).json()
    assert full["usage"]["cache_creation_input_tokens"] + full["usage"]["output_tokens"] == 2048
    assert service.post("/v1/messages", json=body(max_tokens=0)).json()["content"] == []


def test_work_stops_when_the_client_leaves(engine):
    service = engine("tiny-llama")
    for streamed in (True, False):
        with pytest.raises(httpx.ReadTimeout):
            service.post(
                "/v1/messages",
                json=body(user(filler("x", 60_000)), max_tokens=9999, stream=streamed),
                timeout=httpx.Timeout(9, read=1),
            )
        wait_until(lambda: not state(service).streams and not state(service).prefill)
        assert state(service).decode_speed is None


def test_a_crash_gives_an_api_error_and_the_worker_comes_back(engine):
    service = engine("tiny-llama")
    with service.stream("POST", "/v1/messages", json=body(max_tokens=100_000, stream=True)) as response:
        lines = response.iter_lines()
        next(lines)
        psutil.Process(pid := state(service).pid).kill()
        assert "crashed" in json.loads([line for line in lines if line][-1][5:])["error"]["message"]
    wait_until(lambda: state(service).pid not in (None, pid))
    assert service.post("/v1/messages", json=body()).is_success


def test_an_idle_model_is_unloaded_and_loads_again_on_demand(engine):
    cachepin("config", "unload_after_minutes", "0.02")
    service = engine("tiny-llama")
    wait_until(lambda: state(service).phase == "unloaded")
    assert service.post("/v1/messages", json=body()).is_success and "tiny-llama on" in cachepin("model", "load").stdout


def test_unusable_models_get_a_clear_message():
    whole = model_file("tiny-llama").read_bytes()
    files = {
        "not a GGUF": b"<html>",
        "damaged": whole[: len(whole) // 2],
        "unknown model architecture": whole.replace(b"llama", b"alien"),
    }
    files["no chat template"] = llama_file("ggml-vocab-gpt-2.gguf").read_bytes()
    for cause, content in files.items():
        Path("model.gguf").write_bytes(content)
        assert cause in failure("serve", "--port", "0", "--model", "model.gguf")
    assert "No such file" in failure("serve", "--port", "0", "--model", "missing.gguf")
    assert "GB" in failure("serve", "--port", "0", "--model", model_file("smollm2-q8"), "--context", 2**24)


def test_layers_and_window_are_fitted_to_free_memory():
    size = ModelSize(weights=18 * GB, layers=48, trained_window=262_144, values_per_token=48 * 1024)
    assert fit(size, 0, "f16", 80 * GB, 64 * GB) == (131_072, 49)
    assert fit(size, 0, "f16", 24 * GB, 64 * GB) == (32_768, 49)
    assert fit(size, 0, "q8_0", 24 * GB, 64 * GB) == (65_536, 49)
    assert fit(size, 262_144, "f16", 24 * GB, 64 * GB) == (262_144, 25)
    with pytest.raises(CachepinError, match=r"needs about 21\.0 GB"):
        fit(size, 0, "f16", 0, 16 * GB)


@pytest.mark.parametrize("gpu", ["CUDA", None])
def test_a_cpu_build_beside_a_gpu_is_warned_of(monkeypatch, gpu):
    monkeypatch.setattr(install, "gpu_kind", lambda: gpu)
    warnings = setup_warnings(ModelSize(1, 1, 2**17, 1), 2**17, 0, has_gpu_build=False)
    assert ["-DGGML_CUDA=on" in warning for warning in warnings] == [True] * bool(gpu)
