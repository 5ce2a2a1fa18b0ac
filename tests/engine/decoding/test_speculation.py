"""Speculation changes the number of batches, and no token."""

import pytest

from cachepin.engine.decoding.batch_costs import BatchCosts
from cachepin.engine.decoding.ngram_draft import Guess, Lookup
from cachepin.engine.prompt.builder import Prompt
from cachepin.engine.tokens import as_tokens
from cachepin.engine.worker.scheduler import Job
from tests.support.engines import SYSTEM, Engine, words

pytestmark = pytest.mark.engine
TINY = pytest.mark.parametrize("name", ["tiny-llama", "tiny-qwen35", "tiny-gemma3"])
LENGTH = 200


class Greedy:
    def __init__(self, context):
        self.context = context
        self.written = []

    def admitted(self, read, prefilled):
        pass

    def write(self, row, room):
        if len(self.written) == LENGTH:
            return []
        self.written.append(int(self.context.logits(row).argmax()))
        return self.written[-1:]


@pytest.fixture
def start(tmp_path, stack, monkeypatch):
    monkeypatch.setattr(BatchCosts, "learn", lambda *_: None)  # so that the machine's speed decides nothing

    def start_engine(name, speculates):
        engine = Engine(name, tmp_path / str(speculates), speculates=speculates)
        stack.callback(engine.model.context.close)
        stack.callback(engine.reference.close)
        return engine

    return start_engine


def count_batches(engine):
    batches = 0
    while engine.scheduler.waiting or engine.scheduler.running:
        engine.scheduler.step()
        batches += 1
    return batches


def write_greedily(engine, prompts):
    jobs = [Job(Prompt(as_tokens(one), 3, "", lambda: [0]), Greedy(engine.model.context)) for one in prompts]
    engine.scheduler.waiting += jobs
    return count_batches(engine), [job.writer.written for job in jobs]


@TINY
@pytest.mark.parametrize("streams", [1, 3])
def test_greedy_sampling_gives_the_same_tokens(start, name, streams, monkeypatch):
    prompts = [words(seed, 300) for seed in range(streams)]
    plain_batches, expected = write_greedily(start(name, False), prompts)

    # A random model repeats little, so its guesses are looked up in its own reply, with every tenth token wrong.
    def guess(lookup, tokens):
        (reply,) = (reply for prompt, reply in zip(prompts, expected, strict=True) if prompt[0] == tokens[0])
        flawed = [7 if index % 10 == 9 else token for index, token in enumerate(reply)]
        return Guess(as_tokens(flawed[len(tokens) - 300 :][:31]), 0, 16, True)

    monkeypatch.setattr(Lookup, "guess", guess)
    batches, written = write_greedily(start(name, True), prompts)
    assert written == expected
    assert batches < plain_batches * 0.9


@TINY
def test_a_copy_takes_few_batches_and_misses_make_it_back_off(start, name, monkeypatch):
    engine = start(name, True)
    engine.submit(SYSTEM, reply=SYSTEM[100:400])
    assert count_batches(engine) < 50

    sizes = []
    decode = engine.model.context.decode
    monkeypatch.setattr(
        engine.model.context, "decode", lambda feeds: sizes.append(len(feeds[0].tokens)) or decode(feeds)
    )
    misleading = SYSTEM[:900:3]  # each token has occurred, but never before the next one
    engine.submit(SYSTEM, reply=misleading)
    count_batches(engine)
    assert set(sizes[-100:]) == {1}


def test_copying_goes_on_behind_an_edit():
    lookup = Lookup(most_tokens=3)
    text = [*range(100, 130), 1, 2, 3, *range(130, 140), 1, 8, 9]
    for reply in (range(100, 128), range(100, 129)):
        lookup.guess(as_tokens([*text, *reply]))
    assert lookup.guess(as_tokens([*text, *range(100, 129), 77, 1])).tokens.tolist() == [2, 3, 130]


def test_dear_short_batches_do_not_make_long_ones_look_dear():
    costs = BatchCosts()
    for _ in range(50):
        costs.learn(1, 0.03)
        costs.learn(2, 0.06)
    assert costs.of(2) == pytest.approx(2, abs=0.1) and costs.of(32) < 10
