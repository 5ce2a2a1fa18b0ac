"""Rows as values with named fields, so that a column can be added without counting places."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from itertools import starmap
from operator import itemgetter
from typing import TypeVar

import msgspec

R = TypeVar("R", bound=msgspec.Struct)
Parameters = Mapping[str, object] | Sequence[object]


def select(db: sqlite3.Connection, kind: type[R], query: str, parameters: Parameters = ()) -> Iterator[R]:
    """Each field of `kind` takes the column of its name. It must have two fields or more."""
    cursor = db.execute(query, parameters)
    names = [column[0] for column in cursor.description]
    fields_of = itemgetter(*map(names.index, kind.__struct_fields__))
    return starmap(kind, map(fields_of, cursor))


def insert_into(table: str, kind: type[msgspec.Struct]) -> str:
    """The statement that takes `values_of` a row of this kind."""
    names = kind.__struct_fields__
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' for _ in names)})"


values_of = msgspec.structs.astuple
