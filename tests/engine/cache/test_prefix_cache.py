"""Whatever path a prompt's state takes, the logits are those of a cold run."""

import random
import stat

import pytest

from cachepin.engine.llama.context import Context
from tests.support.engines import SYSTEM, Engine, words
from tests.support.needs import posix_only

pytestmark = [pytest.mark.parametrize("name", ["tiny-llama", "tiny-qwen35", "tiny-gemma3"]), pytest.mark.engine]
ROLLS_BACK = "tiny-llama"
"""The other two need checkpoints."""


@pytest.fixture
def start(name, tmp_path, stack):
    """start(**options) gives a new engine. All of a test's engines share one cache folder."""

    def start_engine(**options):
        engine = Engine(name, tmp_path / "cache", **options)
        stack.callback(engine.model.context.close)
        stack.callback(engine.reference.close)
        return engine

    return start_engine


def test_a_next_turn_a_fork_and_a_rollback(name, start):
    engine = start()
    first = SYSTEM + words("a", 400)
    reply = words("reply", 20)
    assert engine.run(first, reply=reply) == [0]
    assert engine.run(first + reply + words("b", 300)) == [1720]
    assert engine.run(SYSTEM + words("other agent", 30)) == [1300]
    assert engine.run(first[:-3] + words("thinking dropped", 9)) == [1697]

    # Nothing foretold a change at 1,500, so only after the first one is there a checkpoint.
    reusable = 1500 if name == ROLLS_BACK else 1300
    assert engine.run(first[:1500] + words("edited", 9)) == [reusable]
    assert engine.run(first[:1500] + words("edited again", 9)) == [1500]


def test_the_check_notices_a_fork_without_its_checkpoint(name, start, monkeypatch):
    engine = start()
    engine.run(SYSTEM + words("a", 4000))
    share = Context.share

    def share_too_little(context, source, target, end):
        share(context, source, target, end, start=600)

    if name == ROLLS_BACK:
        monkeypatch.setattr(Context, "share", share_too_little)
    else:
        monkeypatch.setattr(Context, "load_checkpoint", lambda *_: True)
    with pytest.raises((AssertionError, RuntimeError)):
        engine.run(SYSTEM + words("b", 5))


@pytest.mark.parametrize("ram", [2**30, 0])
def test_evicted_branches_come_back_from_ram_or_disk(start, ram):
    engine = start(window=3072, ram=ram)
    first, *others = [SYSTEM + words(seed, 1100) for seed in range(8)]
    assert engine.run(first) == [0]
    for branch in others:
        assert engine.run(branch) == [1300]
    for branch in [first, *others]:
        assert engine.run([*branch, 7, 8, 9, 10]) == [2400]

    if ram:
        assert engine.store.ram_bytes > 0
        assert 0 < engine.store.disk_bytes < engine.store.ram_bytes / 2  # only the system prompt is there
    else:
        assert engine.store.ram_bytes == 0
        assert engine.store.disk_bytes > 0


def test_budgets_hold(start, tmp_path):
    engine = start(window=2560, ram=200_000, disk=500_000)
    for seed in [*range(8), 7, 0]:
        engine.run(SYSTEM + words(seed, 1100))
        assert engine.store.ram_bytes <= 200_000
        assert sum(path.stat().st_size for path in tmp_path.rglob("*.kv")) <= 500_000


@posix_only
def test_a_restart_keeps_the_cache_for_the_same_kv_type_only(start, tmp_path):
    engine = start()
    first = SYSTEM + words("a", 400)
    engine.run(first)
    engine.cache.persist(30)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "cache").rglob("*")}
    assert modes == {0o600, 0o700}

    restarted = start()
    assert restarted.cache.restore_the_latest_system_prompt() == len(SYSTEM)
    assert restarted.run([*first, 5, 6], SYSTEM + words("b", 9)) == [1700, 1300]

    quantised = start(kv_type="q8_0")
    job = quantised.submit([*first, 5, 6])
    quantised.scheduler.step()
    assert job.writer.read == 0


def flip_a_bit_of_the_state(content):
    content[-100] ^= 0x40


def flip_a_bit_of_the_label(content):
    content[60] ^= 0x40


def cut_short(content):
    del content[10:]


@pytest.mark.parametrize("damage", [flip_a_bit_of_the_state, flip_a_bit_of_the_label, cut_short])
def test_a_corrupted_file_is_dropped_and_never_used(start, tmp_path, damage):
    engine = start()
    first = SYSTEM + words("a", 400)
    engine.run(first)
    engine.cache.persist(30)

    block_files = list(tmp_path.rglob("b*.kv"))
    for path in block_files:
        content = bytearray(path.read_bytes())
        damage(content)
        path.write_bytes(content)

    assert start().run([*first, 5, 6]) == [0]
    assert not all(path.exists() for path in block_files)


def test_agents_that_arrive_together_prefill_their_common_prefix_once(start):
    common = SYSTEM + words("role", 700)
    prompts = [common + words(seed, 50) for seed in range(6)]
    assert start().run(*prompts, reply=words("r", 12)) == [0, 2000, 2000, 2000, 2000, 2000]


def test_running_requests_that_outgrow_the_live_state_take_turns(start):
    prompts = [words(seed, 1200) for seed in range(4)]
    assert start(window=2048).run(*prompts, reply=words("r", 150)) == [0, 0, 0, 0]


def test_a_long_prefill_does_not_freeze_a_stream(start):
    engine = start()
    stream = engine.submit(words("a", 10), reply=words("r", 500))
    while not stream.writing:
        engine.scheduler.step()
    written_before = len(stream.writer.logits)

    long_prompt = engine.submit(words("b", 6000))
    steps = 0
    while not long_prompt.writing:
        engine.scheduler.step()
        steps += 1
    assert steps >= 12
    assert len(stream.writer.logits) - written_before == steps


@pytest.mark.parametrize("saved", [False, True])
def test_an_echo_in_other_tokens_is_not_read_again(start, saved):
    engine = start()
    tokenize = engine.model.vocabulary.tokenize
    written = []
    for part in (" under", "st", "and", "ing", " it"):
        written.extend(tokenize(part))
    engine.run(SYSTEM, reply=written)
    if saved:
        engine.cache.persist(30)
    next_turn = [*SYSTEM, *tokenize(" understanding it"), *words("next", 9)]
    assert engine.run(next_turn) == [1300 + len(written)]


@pytest.mark.parametrize("options", [{}, {"ram_tokens": 100_000}, {"whole": True}, {"speculates": True}], ids=str)
def test_seeded_random_traffic(start, options):
    engine = start(window=4096, ram=300_000, disk=2_000_000, parallel=3, **options)
    chance = random.Random(1)
    conversations = [SYSTEM]

    def continue_or_edit(conversation):
        kept = chance.choice([3000, chance.randint(0, len(conversation))])
        return conversation[:kept] + words(chance.random(), chance.randint(1, 600))

    for turn in range(25):
        chosen = [chance.choice(conversations) for _ in range(chance.randint(1, 4))]
        prompts = [continue_or_edit(conversation) for conversation in chosen]
        reply = SYSTEM[turn : turn + 20] + words(turn, 2) + SYSTEM[turn + 22 : turn + 30]  # a copy with an edit
        engine.run(*prompts, reply=reply)
        conversations += [prompt + reply for prompt in prompts]


def test_whole_sequences_are_reused_without_a_ranged_copy(start, monkeypatch):
    monkeypatch.delattr(Context, "share")
    engine = start(whole=True, window=3072)
    first = SYSTEM + words("a", 400)
    assert engine.run(first) == [0]
    assert engine.run(SYSTEM + words("b", 900)) == [1300]
    engine.cache.persist(30)
    assert start(whole=True).run([*first, 5, 6]) == [1700]
