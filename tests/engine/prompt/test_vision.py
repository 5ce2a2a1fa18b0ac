"""Images, with tiny random projectors of Qwen's kind and of Gemma's."""

import base64
import json
import random
import shutil
from pathlib import Path

import httpx
import numpy as np
import pytest
from PySide6.QtCore import QBuffer
from PySide6.QtGui import QImage

from cachepin.engine.request import read_request
from cachepin.engine.setup.projector_file import find_projector
from cachepin.engine.worker.scheduler import Job
from tests.support.bodies import assistant, body, user
from tests.support.engines import Engine, Probe
from tests.support.llama_server import llama_server
from tests.support.needs import model_file
from tests.support.processes import cachepin, cachepin_json, serving

pytestmark = pytest.mark.engine
PAIRS = pytest.mark.parametrize(
    ("name", "projector"), [("tiny-qwen35", "rows"), ("tiny-gemma3", "square"), ("tiny-llama", "square")]
)
TOLERANCE = 0.05
"""Repeated tokens add up the rounding of an f16 cache. Another image moves the logits ten times as far."""
TEXT = {"type": "text", "text": "Look closely at this. " * 60}


def image(seed, width=700, height=560):
    pixels = random.Random(seed).randbytes(3) * (width * height // 2) + bytes(3 * width * height // 2)
    file = QBuffer()
    QImage(pixels, width, height, 3 * width, QImage.Format.Format_RGB888).save(file, "PNG")
    return block(file.data().data())


def block(content):
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(content).decode()}
    return {"type": "image", "source": source}


def showing(*blocks):
    return {"role": "user", "content": [TEXT, *blocks, TEXT]}


@pytest.fixture
def start(name, projector, tmp_path, stack):
    def start_engine(folder="cache", **options):
        engine = Engine(name, tmp_path / folder, projector=str(model_file(f"projector-{projector}")), **options)
        stack.callback(engine.model.context.close)
        stack.callback(engine.reference.close)
        return engine

    return start_engine


def submit(engine, *messages):
    prompt = engine.model.prompter.prompt(read_request(json.dumps(body(*messages)).encode()))
    engine.scheduler.waiting.append(Job(prompt, Probe(engine.model.context, [])))
    return engine.scheduler.waiting[-1]


def run(engine, *messages):
    job = submit(engine, *messages)
    engine.finish()
    return job


def distance(one, other):
    return np.abs(one.writer.logits[-1] - other.writer.logits[-1]).max()


@PAIRS
def test_an_image_is_read_once_and_survives_a_restart(start):
    engine = start()
    first = run(engine, showing(image(1)))
    other = run(engine, showing(image(2)))
    assert distance(first, other) > 10 * TOLERANCE and other.writer.read < 400
    engine.cache.persist(10)

    next_turn = [showing(image(1)), assistant("A flag."), showing(image(3))]
    warm = run(start(), *next_turn)
    assert warm.writer.read >= first.prompt.size - 10
    assert distance(warm, run(start("cold"), *next_turn)) < TOLERANCE


@PAIRS
def test_requests_whose_images_do_not_fit_together_take_turns(start):
    engine = start(window=2048)
    conversations = [showing(image(seed), image(seed + 10)) for seed in range(4)]
    jobs = [submit(engine, conversation) for conversation in conversations]
    engine.finish()
    for number, (job, conversation) in enumerate(zip(jobs, conversations, strict=True)):
        assert distance(job, run(start(f"cold-{number}"), conversation)) < TOLERANCE


def test_a_projector_beside_the_model_gives_llama_servers_count(home, stack, tmp_path):
    model = shutil.copy(model_file("tiny-qwen35"), tmp_path / "seeing-Q8_0.gguf")
    projector = shutil.copy(model_file("projector-rows"), tmp_path / "mmproj-F16.gguf")

    ours = stack.enter_context(serving(home, "--model", model))
    peer = stack.enter_context(llama_server("tiny-qwen35", "-c", 4096, "--mmproj", projector))

    def size(post, *blocks):
        usage = post(json=body(showing(*blocks), max_tokens=2)).raise_for_status().json()["usage"]
        return sum(count for name, count in usage.items() if name.endswith("input_tokens"))

    def growth(post):
        return size(post, image(1)) - size(post, image(1, 280, 280))

    def post_ours(json):
        return ours.post("/v1/messages", json=json)

    assert growth(post_ours) == growth(lambda json: httpx.post(f"{peer}/v1/messages", json=json)) == 400
    assert size(post_ours, block(b"\x89PNG damaged")) < size(post_ours) + 40
    in_a_result = {"type": "tool_result", "tool_use_id": "1", "content": [image(1)]}
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "Read", "input": {}}]}
    counted = ours.post("/v1/messages/count_tokens", json=body(user("Hi"), call, showing(in_a_result))).json()
    assert counted["input_tokens"] > size(post_ours) + 500


def test_a_projector_that_does_not_load_leaves_the_model_working():
    cachepin("config", "projector", model_file("tiny-gemma3"))
    state = cachepin_json("model", "load", model_file("tiny-llama"))
    assert state["phase"] == "ready" and "cannot see images" in " ".join(state["warnings"])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("gemma-4-UD-Q4_K_M gemma-4-Q8_0 mmproj-BF16 mmproj-F16 mtp-gemma-4", "mmproj-F16"),
        ("Qwen3.8-27B-Q4_K_M glm-Q8_0 mmproj-Qwen3.8-27B-BF16", "mmproj-Qwen3.8-27B-BF16"),
        ("glm-Q8_0 Qwen3.8-27B-Q4_K_M mmproj-Qwen3.8-27B-BF16 mmproj-model-f16", None),
    ],
)
def test_only_the_models_own_projector_is_taken(files, expected):
    paths = [Path(f"{name}.gguf").absolute() for name in files.split()]
    for path in paths:
        path.touch()
    found = find_projector(paths[0], "auto")
    assert (found and found.stem) == expected
    assert find_projector(paths[0], "off") is None
