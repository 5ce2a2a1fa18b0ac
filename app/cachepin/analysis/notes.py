"""Changes between two requests that no cache should see, but that reports have tied to a miss."""

from collections.abc import Iterator

from cachepin.messages.body import RequestBody
from cachepin.messages.content import as_blocks, plain_message


def notes_on(old: RequestBody, new: RequestBody) -> Iterator[str]:
    for index in old.system_messages():
        if index >= new.message_count:
            return
        before = old.message(index)
        after = new.message(index)
        if plain_message(before) != plain_message(after) or not isinstance(after.get("content"), str):
            continue
        if any(isinstance(block, dict) and "cache_control" in block for block in as_blocks(before.get("content"))):
            yield (
                f"The system message at messages[{index}] had a cache marker, and changed its form from a list to a "
                "string. That should not matter, but two public reports tie it to a miss."
            )
