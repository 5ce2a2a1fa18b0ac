"""Which reply each row hangs from. A conversation follows these links, and not its file or its session id."""

from collections.abc import Iterator
from itertools import islice

import msgspec

from cachepin.messages.exchange import Link

_REMEMBERED_ROWS = 512
"""A row that hangs from an older one follows a rewind, and the ledger's `resume_points` know where that leads."""


class Thread(msgspec.Struct):
    rows: dict[str, Link] = {}
    """By uuid, the latest reply at or before each row."""

    def link_of(self, parent: str | None) -> Link | None:
        if parent is None:
            return None
        return self.rows.get(parent) or Link(row=parent)

    def add(self, uuid: str | None, link: Link | None) -> None:
        if uuid is not None and link is not None:
            self.rows[uuid] = link

    def rows_of(self, replies: set[Link]) -> Iterator[tuple[str, Link]]:
        return ((uuid, link) for uuid, link in self.rows.items() if link in replies)

    def forget_old_rows(self) -> None:
        surplus = max(0, len(self.rows) - _REMEMBERED_ROWS)
        for uuid in list(islice(self.rows, surplus)):
            del self.rows[uuid]
