"""A PostgreSQL table, with pgvector where there are embeddings."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Composable, Identifier

from beam_markdown.errors import SettingsError
from beam_markdown.mapping.fields import Document, Field, FieldType, Schema
from beam_markdown.targets.target import (
    BatchError,
    Item,
    Rejection,
    Target,
    TargetError,
    TransientTargetError,
    Vector,
)

_LONGEST_NAME = 63  # past this, PostgreSQL silently cuts a name short
_REFUSAL = re.compile("FATAL|fe_sendauth").search  # the second: a password is wanted
_SQL_TYPES = {
    "string": "text",
    "int": "integer",
    "long": "bigint",
    "double": "double precision",
    "boolean": "boolean",
    "timestamp": "timestamptz",
}
_FIELD_TYPES: dict[str, FieldType] = {
    **dict.fromkeys(("int2", "int4"), "int"),
    "int8": "long",
    **dict.fromkeys(("float4", "float8", "numeric", "vector", "halfvec"), "double"),
    "bool": "boolean",
    **dict.fromkeys(("timestamp", "timestamptz"), "timestamp"),
    **dict.fromkeys(("json", "jsonb"), "json"),
}
_COLUMNS = """
    SELECT attname, typname, EXISTS (
        SELECT FROM pg_index WHERE indrelid = attrelid AND indisunique AND indnkeyatts = 1
        AND indkey[0] = attnum AND indpred IS NULL)
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = to_regclass(quote_ident($1)) AND attnum > 0 AND NOT attisdropped
    AND attgenerated = '' AND attidentity = ''
    AND pg_get_serial_sequence(quote_ident($1), attname) IS NULL ORDER BY attnum
"""


class PostgresTarget(Target):
    requests_at_once = 1

    def __init__(self, url: str, table: str) -> None:
        if not 0 < len(table.encode()) <= _LONGEST_NAME or "\0" in table:
            raise SettingsError(f"a table's name has 1 to {_LONGEST_NAME} bytes, and no NUL.")
        try:
            self._parameters: dict[str, Any] = {"connect_timeout": 10, **conninfo_to_dict(url)}
        except psycopg.Error:
            raise SettingsError("--target is not a valid PostgreSQL URL.") from None
        self._parameters["client_encoding"] = "utf8"
        self._name, self._table = table, Identifier(table)
        self._connection: psycopg.Connection[Any] | None = None
        self._key = ""
        self._columns: list[str] = []

    @contextmanager
    def _connected(self) -> Iterator[psycopg.Connection[Any]]:
        try:
            if not self._connection or self._connection.closed:
                # Raw cursors take $1, so a % in a name stays text.
                self._connection = psycopg.connect(
                    **self._parameters,
                    autocommit=True,
                    cursor_factory=psycopg.RawCursor,
                )
                self._connection.execute("SET TIME ZONE 'UTC'")
            yield self._connection
        except psycopg.Error as error:
            state = (error.sqlstate or "")[:2]
            cause = error.diag.message_primary or str(error)
            if state in ("22", "23", "54", "P0"):  # bad data, a constraint, a limit, a trigger
                raise BatchError(cause) from None
            is_transient = isinstance(error, psycopg.OperationalError) and not _REFUSAL(str(error))
            is_transient |= state in ("08", "40", "53", "57") or "the database system is" in cause
            raise (TransientTargetError if is_transient else TargetError)(cause) from None

    def columns(self, key: str) -> list[Field] | None:
        with self._connected() as connection:
            rows = connection.execute(_COLUMNS, [self._name]).fetchall()
        if not rows:
            return None
        self._key = next((n for n, _, unique in rows if unique and n.lower() == key.lower()), "")
        if not self._key:
            raise TargetError(f"the table needs a column {key!r} with a primary or unique key")
        self._columns = [name for name, _, _ in rows]
        return [
            Field(
                name,
                _FIELD_TYPES.get(kind.lstrip("_"), "string"),
                repeated=kind.startswith("_") or kind in ("vector", "halfvec"),
            )
            for name, kind, _ in rows
        ]

    def create(
        self, schema: Schema, vector: Vector | None, definition: Mapping[str, Any] | None
    ) -> None:
        types = {field.name: _sql_type(field) for field in schema.fields}
        types[schema.key] = "text PRIMARY KEY"
        if vector:
            types[vector.field] = f"vector({vector.dimensions:d})"
        if too_long := [name for name in types if len(name) > _LONGEST_NAME]:
            raise TargetError(f"the field {too_long[0]} has too long a name for a column")
        columns = SQL(", ").join(
            SQL("{} " + kind).format(Identifier(n)) for n, kind in types.items()
        )
        with self._connected() as connection, connection.transaction():
            if vector:
                connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
            connection.execute(SQL("CREATE TABLE {} ({})").format(self._table, columns))
            for statement, column in (
                ("CREATE INDEX ON {} ({})", schema.path),
                ("CREATE INDEX ON {} USING gin (to_tsvector('simple', {}))", schema.content),
            ):
                if column and types[column] == "text":
                    connection.execute(SQL(statement).format(self._table, Identifier(column)))

    def encode(self, item: Item) -> bytes:
        return msgspec.json.encode(item.document or {self._key: item.key})

    def send(self, batch: list[tuple[Item, bytes]]) -> list[Rejection]:
        operation = batch[0][0].operation
        names = {name for item, _ in batch for name in item.document}
        if operation == "merge" and any(len(item.document) < len(names) for item, _ in batch):
            # One statement would clear the columns that some of the items leave alone.
            return [rejection for pair in batch for rejection in self.send([pair])]
        rows = (b"[" + b",".join(data for _, data in batch) + b"]").decode()
        with self._connected() as connection:
            result = connection.execute(self._statement(operation, sorted(names)), [rows])
            if operation != "merge":
                return []
            merged = {key for (key,) in result}
        return [Rejection(i.key, "no such row", "absent") for i, _ in batch if i.key not in merged]

    def _statement(self, operation: str, names: list[str]) -> Any:
        def assign(columns: list[str], source: str) -> Composable:
            return SQL(", ").join(
                SQL("{0} = " + source + ".{0}").format(Identifier(c)) for c in columns
            )

        rows = "json_populate_recordset(NULL::{table}, $1::json) AS new"
        statement = {
            # Columns that we do not fill go back to their defaults: their vectors would be stale.
            "replace": f"INSERT INTO {{table}} ({{names}}) SELECT {{names}} FROM {rows} "
            "ON CONFLICT ({key}) DO UPDATE SET {replaced}",
            "merge": f"UPDATE {{table}} AS old SET {{merged}} FROM {rows} "
            "WHERE old.{key} = new.{key} RETURNING old.{key}::text",
            "delete": f"DELETE FROM {{table}} AS old USING {rows} WHERE old.{{key}} = new.{{key}}",
        }[operation]
        return SQL(statement).format(
            table=self._table,
            key=Identifier(self._key),
            names=SQL(", ").join(map(Identifier, names)),
            replaced=assign(self._columns, "excluded"),
            merged=assign(names, "new"),
        )

    def scan(self, columns: list[str]) -> Iterator[tuple[str, Document]]:
        query = SQL("SELECT to_json(chosen.*)::text FROM (SELECT {} FROM {}) AS chosen").format(
            SQL(", ").join(map(Identifier, dict.fromkeys([self._key, *columns]))), self._table
        )
        with self._connected() as connection:
            for (row,) in connection.cursor().stream(query):
                document = dict.fromkeys(columns) | msgspec.json.decode(row)
                yield document[self._key], document

    def close(self) -> None:
        if self._connection:
            self._connection.close()


def _sql_type(field: Field) -> str:
    return _SQL_TYPES[field.type] + "[]" * field.repeated if field.type in _SQL_TYPES else "jsonb"
