"""The statements that create a missing SQLite table, and how values are stored in it."""

import re
import sys
from array import array
from collections.abc import Iterator
from typing import Any

import msgspec

from beam_markdown.mapping.fields import Field, FieldType, Schema
from beam_markdown.targets.keywords import UNSPACED
from beam_markdown.targets.target import Vector

# No field's name starts with an underscore, so these columns cannot collide with one.
ROW, REVISION, EXTRA_WORDS = "_row", "_revision", "_extra_words"
NEW_REVISION = "random() % 2147483648"
HEADERS = "sections"

# Without the word TEXT, SQLite would turn a value that looks like a number into one.
_JSON = "JSON TEXT"
_SQL_TYPES = {
    "string": "TEXT",
    "int": "INTEGER",
    "long": "INTEGER",
    "double": "REAL",
    "boolean": "BOOLEAN",
    "timestamp": "TIMESTAMP TEXT",
}
# As in SQLite's own rules, the first of these that a declared type contains decides.
_FIELD_TYPES: dict[str, FieldType] = {
    "JSON": "json",
    "TIMESTAMP": "timestamp",
    "BOOL": "boolean",
    "INT": "long",
    **dict.fromkeys(("REAL", "FLOA", "DOUB", "NUMERIC", "BLOB"), "double"),
}
_split_at_unspaced = re.compile(f"({UNSPACED})").split


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def keyword_table(table: str) -> str:
    return f"{table}_fts"


def create_statements(name: str, schema: Schema, vector: Vector | None) -> Iterator[str]:
    table = quoted(name)
    types = {
        field.name: _JSON if field.repeated else _SQL_TYPES.get(field.type, _JSON)
        for field in schema.fields
    }
    texts = [text for text in [schema.search_text or schema.content] if text] or [
        field.name for field in schema.fields if not field.metadata and field.name != schema.key
    ]
    texts = [text for text in texts if types[text] == "TEXT"]
    types[schema.key] = "TEXT NOT NULL UNIQUE"
    types[ROW] = "INTEGER PRIMARY KEY AUTOINCREMENT"
    types[REVISION] = f"INTEGER NOT NULL DEFAULT ({NEW_REVISION})"
    types[EXTRA_WORDS] = "TEXT"
    if vector:
        types[vector.field] = f"FLOAT32 BLOB({vector.dimensions:d})"
    yield f"CREATE TABLE {table} ({', '.join(f'{quoted(n)} {t}' for n, t in types.items())})"
    by_path = ", ".join(map(quoted, filter(None, (schema.path, REVISION))))
    yield f"CREATE INDEX {quoted(f'{name}_by_path')} ON {table} ({by_path})"
    yield (
        f"CREATE TRIGGER {quoted(f'{name}_revise')} AFTER UPDATE ON {table} "
        f"WHEN new.{REVISION} = old.{REVISION} "
        f"BEGIN UPDATE {table} SET {REVISION} = {NEW_REVISION} WHERE {ROW} = new.{ROW}; END"
    )
    yield from _keyword_statements(name, [*map(quoted, texts), EXTRA_WORDS])


def _keyword_statements(name: str, columns: list[str]) -> Iterator[str]:
    """Triggers keep the keyword index true, whoever writes to the table."""
    table, index, listed = quoted(name), quoted(keyword_table(name)), ", ".join(columns)
    old, new = (", ".join(f"{row}.{each}" for each in (ROW, *columns)) for row in ("old", "new"))
    add = f"INSERT INTO {index} (rowid, {listed}) VALUES ({new});"
    remove = f"INSERT INTO {index} ({index}, rowid, {listed}) VALUES ('delete', {old});"
    yield (
        f"CREATE VIRTUAL TABLE {index} USING fts5({listed}, content='', "
        "tokenize='porter unicode61 remove_diacritics 2')"
    )
    for event, action in {
        "insert": f"BEGIN {add} END",
        "delete": f"BEGIN {remove} END",
        "update": f"WHEN ({old}) IS NOT ({new}) BEGIN {remove} {add} END",
    }.items():
        yield f"CREATE TRIGGER {quoted(f'{name}_{event}')} AFTER {event} ON {table} {action}"


def extra_words(headers: Any, *texts: Any) -> str | None:
    """What the keyword index needs besides the texts: the headers, and unspaced words cut up."""
    levels = as_value(Field(HEADERS, "json"), headers)
    own = " ".join(str(x) for x in levels.values() if x) if isinstance(levels, dict) else ""
    whole = " ".join([own, *(str(x) for x in texts if x)])
    parts = [] if whole.isascii() else _split_at_unspaced(whole)
    return " ".join(parts) if len(parts) > 1 else own or None


def column_field(name: str, declared: str) -> Field:
    """A column of type BLOB holds a vector, as little-endian float32 values."""
    declared = declared.upper()
    kinds = [kind for word, kind in _FIELD_TYPES.items() if word in declared]
    return Field(name, kinds[0] if kinds else "string", repeated="BLOB" in declared)


def as_stored(column: Field, value: Any) -> Any:
    if value is None:
        return None
    if column.repeated:
        return _little_endian(array("f", value)).tobytes()
    is_json = column.type == "json" or isinstance(value, dict | list)
    return msgspec.json.encode(value).decode() if is_json else value


def as_value(column: Field, stored: Any) -> Any:
    """What another writer has left in an unexpected form is returned as it is."""
    try:
        if isinstance(stored, bytes):
            return _little_endian(array("f", stored)).tolist() if column.repeated else stored.hex()
        if column.type == "json" and isinstance(stored, str):
            return msgspec.json.decode(stored)
    except (ValueError, msgspec.DecodeError):
        return str(stored)
    return bool(stored) if column.type == "boolean" and stored in (0, 1) else stored


def _little_endian(values: "array[float]") -> "array[float]":
    if sys.byteorder == "big":
        values.byteswap()
    return values
