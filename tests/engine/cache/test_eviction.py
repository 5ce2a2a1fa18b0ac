"""What is kept when the budget holds only a few checkpoints."""

import pytest

from cachepin.engine.cache.eviction import Worth
from cachepin.engine.cache.store import Store
from tests.support.engines import SYSTEM, Engine, words

pytestmark = pytest.mark.engine
NEED_CHECKPOINTS = ["tiny-qwen35", "tiny-gemma3"]
CHECKPOINT_BYTES = 2**20
"""As in real models, a checkpoint outweighs a turn's tokens by far."""


@pytest.fixture(autouse=True)
def large_checkpoints(monkeypatch):
    put = Store.put

    def put_padded(store, key, label, state):
        is_checkpoint = key.startswith("c") and state
        put(store, key, label, bytes(state).ljust(CHECKPOINT_BYTES) if is_checkpoint else state)

    monkeypatch.setattr(Store, "put", put_padded)


def least_recently_used(worth, sizes, budget):
    return next(iter(sizes))


@pytest.mark.parametrize("by_worth", [True, False])
@pytest.mark.parametrize("place", ["ram", "disk"])
@pytest.mark.parametrize("name", NEED_CHECKPOINTS)
def test_a_system_prompt_outlasts_200_turns_that_do_not_use_it(tmp_path, stack, monkeypatch, name, place, by_worth):
    if not by_worth:
        monkeypatch.setattr(Worth, "least", least_recently_used)
    engine = Engine(name, tmp_path / "cache", **{"ram": 0, "disk": 0, place: 5 * CHECKPOINT_BYTES})
    stack.callback(engine.model.context.close)
    stack.callback(engine.reference.close)
    engine.run(SYSTEM + words("first", 12))
    engine.cache.make_room()

    conversation = words("another system prompt", len(SYSTEM))
    for turn in range(200):
        conversation = conversation + words(turn, 12)
        engine.submit(conversation)
        engine.finish()
    engine.cache.make_room()
    assert engine.run(SYSTEM + words("new", 9)) == [len(SYSTEM) if by_worth else 0]
