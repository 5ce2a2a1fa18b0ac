"""Whatever path a prompt's state takes, the logits are those of a cold run."""

import random
import stat

import numpy as np
import pytest

from cachepin.engine.llama.context import Context
from cachepin.engine.loading import load
from cachepin.engine.prefix_cache import PrefixCache
from cachepin.engine.prompt import Prompt
from cachepin.engine.protocol import EngineSettings
from cachepin.engine.scheduler import BATCH, Feed, Job, Scheduler
from cachepin.engine.store import Store
from cachepin.engine.tokens import as_tokens
from tests.support.needs import model_file

pytestmark = pytest.mark.parametrize("name", ["tiny-llama", "tiny-qwen35", "tiny-gemma3"])
TOLERANCE = 0.02


def words(seed, count):
    return random.Random(seed).choices(range(1000, 40_000), k=count)


SYSTEM = words("system", 1300)


class Probe:
    """Writes given tokens, and keeps the logits before each."""

    def __init__(self, context, reply):
        self.context, self.reply, self.logits, self.read = context, list(reply), [], None

    def admitted(self, read, prefilled):
        self.read = read

    def write(self, place, room):
        self.logits.append(self.context.logits(place).copy())
        return [self.reply.pop(0)] if self.reply else []


class Engine:
    def __init__(self, name, folder, window=8192, ram=2**30, disk=2**30, parallel=4, kv_type="f16", ram_tokens=0):
        settings = EngineSettings(
            model=str(model_file(name)), cache_folder="", context=window, parallel=parallel, kv_type=kv_type
        )
        self.model, self.reference = load(settings), load(settings).context
        self.cache = PrefixCache(
            self.model.context,
            Store(folder, self.model.identity, ram, disk),
            self.model.vocabulary.spellings,
            ram_tokens,
        )
        self.scheduler = Scheduler(self.model.context, self.cache, parallel)

    def submit(self, tokens, reply=()):
        job = Job(Prompt(as_tokens(tokens), 3, "", lambda: [len(SYSTEM)]), Probe(self.model.context, reply))
        self.scheduler.waiting.append(job)
        return job

    def run(self, *prompts, reply=()):
        """How many tokens each read from the cache, once its last logits have been checked."""
        jobs = [self.submit(tokens, reply) for tokens in prompts]
        while self.scheduler.waiting or self.scheduler.running:
            self.scheduler.step()
        for job in jobs:
            assert np.abs(job.writer.logits[-1] - self.cold(job.tokens)).max() < TOLERANCE
        return [job.writer.read for job in jobs]

    def cold(self, tokens):
        self.reference.clear(0)
        for start in range(0, len(tokens), BATCH):
            (place,) = self.reference.decode([Feed(0, start, tokens[start : start + BATCH], True)])
        return self.reference.logits(place)


@pytest.fixture
def start(name, tmp_path, stack):
    def started(**options):
        engine = Engine(name, tmp_path / "cache", **options)
        stack.callback(engine.model.context.close)
        stack.callback(engine.reference.close)
        return engine

    return started


def test_a_next_turn_a_fork_and_a_rollback(name, start):
    engine, first, reply = start(), SYSTEM + words("a", 400), words("reply", 20)
    assert engine.run(first, reply=reply) == [0]
    assert engine.run(first + reply + words("b", 300)) == [1720]
    assert engine.run(SYSTEM + words("other agent", 30)) == [1300]
    assert engine.run(first[:-3] + words("thinking dropped", 9)) == [1697]
    assert engine.run(first[:1500] + words("edited", 9)) == [1500 if name == "tiny-llama" else 1300]
    assert engine.run(first[:1500] + words("edited again", 9)) == [1500]


def test_the_check_notices_a_fork_without_its_checkpoint(name, start, monkeypatch):
    engine = start()
    engine.run(SYSTEM + words("a", 4000))
    if name == "tiny-llama":
        share = Context.share
        monkeypatch.setattr(Context, "share", lambda self, source, target, end: share(self, source, target, end, 600))
    else:
        monkeypatch.setattr(Context, "load_checkpoint", lambda *_: True)
    with pytest.raises((AssertionError, RuntimeError)):
        engine.run(SYSTEM + words("b", 5))


@pytest.mark.parametrize("ram", [2**30, 0])
def test_evicted_branches_come_back_from_ram_or_disk(start, ram):
    engine, branches = start(window=3072, ram=ram), [SYSTEM + words(seed, 1100) for seed in range(8)]
    assert [engine.run(branch)[0] for branch in branches] == [0] + [1300] * 7
    assert [engine.run([*branch, 7, 8, 9, 10])[0] for branch in branches] == [2400] * 8
    assert bool(engine.cache.store.disk_bytes) == (not ram) != bool(engine.cache.store.ram_bytes)


def test_budgets_hold(start, tmp_path):
    engine = start(window=2560, ram=200_000, disk=500_000)
    for seed in [*range(8), 7, 0]:
        engine.run(SYSTEM + words(seed, 1100))
        assert engine.cache.store.ram_bytes <= 200_000
        assert sum(path.stat().st_size for path in tmp_path.rglob("*.kv")) <= 500_000


def test_a_restart_keeps_the_cache_for_the_same_kv_type_only(start, tmp_path):
    engine, first = start(), SYSTEM + words("a", 400)
    engine.run(first)
    engine.cache.persist(30)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "cache").rglob("*")} == {0o600, 0o700}
    assert start().run([*first, 5, 6], SYSTEM + words("b", 9)) == [1700, 1300]
    job = (other := start(kv_type="q8_0")).submit([*first, 5, 6])
    other.scheduler.step()
    assert job.writer.read == 0


@pytest.mark.parametrize("damage", ["state", "label", "cut"])
def test_a_corrupted_file_is_dropped_and_never_used(start, tmp_path, damage):
    engine, first = start(), SYSTEM + words("a", 400)
    engine.run(first)
    engine.cache.persist(30)
    for path in (files := list(tmp_path.rglob("b*.kv"))):
        content = bytearray(path.read_bytes())
        content[{"state": -100, "label": 60, "cut": 0}[damage]] ^= 0x40
        path.write_bytes(content[:10] if damage == "cut" else content)
    assert start().run([*first, 5, 6]) == [0] and not all(path.exists() for path in files)


def test_agents_that_arrive_together_prefill_their_common_prefix_once(start):
    common = SYSTEM + words("role", 700)
    assert start().run(*(common + words(n, 50) for n in range(6)), reply=words("r", 12)) == [0] + [2000] * 5


def test_running_requests_that_outgrow_the_live_state_take_turns(start):
    assert start(window=2048).run(*(words(n, 1200) for n in range(4)), reply=words("r", 150)) == [0] * 4


def test_a_long_prefill_does_not_freeze_a_stream(start):
    engine = start()
    stream = engine.submit(words("a", 10), words("r", 500))
    while not stream.writing:
        engine.scheduler.step()
    long, before, steps = engine.submit(words("b", 6000)), len(stream.writer.logits), 0
    while not long.writing:
        engine.scheduler.step()
        steps += 1
    assert len(stream.writer.logits) - before == steps >= 12


@pytest.mark.parametrize("saved", [False, True])
def test_an_echo_in_other_tokens_is_not_read_again(start, saved):
    engine = start()
    tokenize = engine.model.vocabulary.tokenize
    written = [token for part in (" under", "st", "and", "ing", " it") for token in tokenize(part)]
    engine.run(SYSTEM, reply=written)
    if saved:
        engine.cache.persist(30)
    assert engine.run([*SYSTEM, *tokenize(" understanding it"), *words("next", 9)]) == [1300 + len(written)]


@pytest.mark.parametrize("ram_tokens", [0, 100_000])
def test_seeded_random_traffic(start, ram_tokens):
    engine, chance, known = (
        start(window=4096, ram=300_000, disk=2_000_000, parallel=3, ram_tokens=ram_tokens),
        random.Random(1),
        [SYSTEM],
    )
    for turn in range(25):
        bases = [chance.choice(known) for _ in range(chance.randint(1, 4))]
        prompts = [
            base[: chance.choice([3000, chance.randint(0, len(base))])] + words(chance.random(), chance.randint(1, 600))
            for base in bases
        ]
        engine.run(*prompts, reply=words(turn, 5))
        known += [prompt + words(turn, 5) for prompt in prompts]
