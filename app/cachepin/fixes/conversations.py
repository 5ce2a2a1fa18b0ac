"""Tells conversations apart, and remembers one thing about each of the latest."""

from collections import OrderedDict
from typing import Generic, NamedTuple, TypeVar

import msgspec
import xxhash

from cachepin.messages.body import RequestBody
from cachepin.messages.caller import Caller
from cachepin.messages.content import plain_message, split_system, unmarked

MOST_CONVERSATIONS = 500
T = TypeVar("T")


class ConversationKey(NamedTuple):
    session: str
    agent: str | None = None
    request_class: str | None = None
    opening: int = 0
    """A hash of the system prompt and the first message, where the headers do not tell conversations apart."""


def conversation_of(caller: Caller, body: RequestBody) -> ConversationKey | None:
    if caller.session is None:
        return None
    if caller.agent or caller.request_class:
        return ConversationKey(caller.session, caller.agent, caller.request_class)
    _, blocks = split_system(body.get("system"))
    system = [unmarked(block) for block in blocks]
    first = plain_message(body.message(0)) if body.message_count else None
    opening = xxhash.xxh3_64_intdigest(msgspec.json.encode([system, first], order="sorted"))
    return ConversationKey(caller.session, opening=opening)


class ConversationMemory(Generic[T]):
    """The conversation that has been silent longest goes first."""

    def __init__(self) -> None:
        self._values: OrderedDict[ConversationKey, T] = OrderedDict()

    def get(self, conversation: ConversationKey) -> T | None:
        if conversation in self._values:
            self._values.move_to_end(conversation)
        return self._values.get(conversation)

    def put(self, conversation: ConversationKey, value: T) -> None:
        self._values[conversation] = value
        self._values.move_to_end(conversation)
        if len(self._values) > MOST_CONVERSATIONS:
            self._values.popitem(last=False)
