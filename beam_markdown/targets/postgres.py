"""A PostgreSQL table, with pgvector where there are embeddings."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec
import psycopg
from psycopg.sql import SQL, Composable, Identifier

from beam_markdown.errors import SettingsError
from beam_markdown.mapping.fields import Document, Field, FieldType, Schema
from beam_markdown.targets.postgres_connection import PostgresConnection
from beam_markdown.targets.postgres_table import LONGEST_NAME, create_statements
from beam_markdown.targets.retry import with_retries
from beam_markdown.targets.target import (
    MARKS_TABLE,
    IndexState,
    Item,
    OvertakenError,
    Rejection,
    Target,
    TargetError,
    Vector,
)
from beam_markdown.targets.urls import index_name

_PAGE = 1000
_COUNT_SECONDS = 900
_VECTOR_TYPES = ("vector", "halfvec")
_FIELD_TYPES: dict[str, FieldType] = {
    **dict.fromkeys(("int2", "int4"), "int"),
    "int8": "long",
    **dict.fromkeys(("float4", "float8", "numeric", "vector", "halfvec"), "double"),
    "bool": "boolean",
    **dict.fromkeys(("timestamp", "timestamptz"), "timestamp"),
    **dict.fromkeys(("json", "jsonb"), "json"),
}
_COLUMNS = """
    SELECT attname, typname, atttypmod, EXISTS (
        SELECT FROM pg_index WHERE indrelid = attrelid AND indisunique AND indnkeyatts = 1
        AND indkey[0] = attnum AND indpred IS NULL)
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = to_regclass(quote_ident($1)) AND attnum > 0 AND NOT attisdropped
    AND attgenerated = '' AND attidentity = ''
    AND pg_get_serial_sequence(quote_ident($1), attname) IS NULL ORDER BY attnum
"""
# In the table's own schema, so that all its writers meet there whatever their search paths.
_FIND_MARKS = """
    SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE pg_class.oid = to_regclass(quote_ident($1))
"""
# A regclass follows its table through a rename or a dump, but not to a new table of that name.
_CREATE_MARKS = """
    CREATE TABLE {marks} (
        marked regclass, lease bigint, mark text NOT NULL, PRIMARY KEY (marked, lease))
"""
_OF_THIS_TABLE = "marked = to_regclass(quote_ident($1))"


class PostgresTarget(Target):
    fences_writes = True

    def __init__(self, url: str, table: str) -> None:
        if not 0 < len(table.encode()) <= LONGEST_NAME or "\0" in table or table == MARKS_TABLE:
            raise SettingsError(
                f"a table's name has 1 to {LONGEST_NAME} bytes and no NUL. {MARKS_TABLE} is taken."
            )
        self.connection = PostgresConnection(url)
        self._url, self._name, self._table = url, table, Identifier(table)
        self._key = ""
        self._columns: list[str] = []
        self._dimensions: dict[str, int] = {}

    @property
    def name(self) -> str:
        variables = " ".join(self.connection.chosen_by_environment())
        return index_name(self._url, self._name) + f" ({variables})" * bool(variables)

    def columns(self, key: str) -> list[Field] | None:
        with self.connection.transaction() as connection:
            rows = connection.execute(_COLUMNS, [self._name]).fetchall()
        if not rows:
            return None
        self._key = next((n for n, *_, unique in rows if unique and n.lower() == key.lower()), "")
        if not self._key:
            raise TargetError(f"the table needs a column {key!r} with a primary or unique key")
        self._columns = [name for name, *_ in rows]
        self._dimensions = {name: size for name, kind, size, _ in rows if kind in _VECTOR_TYPES}
        self.single_precision = {
            name for name, kind, *_ in rows if kind.lstrip("_") in ("float4", *_VECTOR_TYPES)
        }
        return [
            Field(
                name,
                _FIELD_TYPES.get(kind.lstrip("_"), "string"),
                repeated=kind.startswith("_") or kind in _VECTOR_TYPES,
            )
            for name, kind, *_ in rows
        ]

    def dimensions(self, field: str) -> int | None:
        return size if (size := self._dimensions.get(field, -1)) > 0 else None

    def create(
        self, schema: Schema, vector: Vector | None, definition: Mapping[str, Any] | None
    ) -> None:
        with self.connection.transaction() as connection:
            for statement in create_statements(self._name, schema, vector):
                connection.execute(statement)

    def encode(self, item: Item) -> bytes:
        return msgspec.json.encode(item.document or {self._key: item.key})

    def send(self, batch: list[tuple[Item, bytes]]) -> list[Rejection]:
        operation = batch[0][0].operation
        names = {name for item, _ in batch for name in item.document}
        if operation == "merge" and any(len(item.document) < len(names) for item, _ in batch):
            # One statement would clear the columns that some of the items leave alone.
            return [rejection for pair in batch for rejection in self.send([pair])]
        rows = (b"[" + b",".join(data for _, data in batch) + b"]").decode()
        fence = f"SELECT FROM {{marks}} WHERE {_OF_THIS_TABLE} AND lease = $2 FOR KEY SHARE"
        marks = self._marks
        with self.connection.transaction() as connection:
            result = connection.execute(self._statement(operation, sorted(names)), [rows])
            # Last, so that a stalled write holds up no newer run, and is then rolled back.
            if self.lease:
                held = connection.execute(SQL(fence).format(marks=marks), [self._name, self.lease])
                if not held.rowcount:
                    raise OvertakenError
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
        """By pages of keys, since one long transaction would hold vacuuming back."""
        vectors = self._dimensions.keys() & columns
        after: list[str] = []
        while page := with_retries(self._page, columns, after):
            for key, row in page:
                document = msgspec.json.decode(row)
                for name in vectors:
                    document[name] = document[name] and msgspec.json.decode(document[name])
                yield key, document
            after = [page[-1][0]]

    def _page(self, columns: list[str], after: list[str]) -> list[tuple[str, str]]:
        query = SQL(
            "SELECT {key}::text, to_json(chosen.*)::text FROM (SELECT {columns} FROM {table}"
            f" WHERE {{key}} {'> $1' if after else 'IS NOT NULL'} ORDER BY {{key}} LIMIT {_PAGE}"
            ") AS chosen ORDER BY chosen.{key}"
        ).format(
            key=Identifier(self._key),
            columns=SQL(", ").join(map(Identifier, dict.fromkeys([self._key, *columns]))),
            table=self._table,
        )
        with self.connection.transaction() as connection:
            return connection.execute(query, after).fetchall()

    def state(self, path_field: str | None, prefix: str) -> IndexState:
        """Each row names the transaction that wrote it, so any write changes their sum."""
        query = SQL("SELECT count(*), sum(xmin::text::bigint) FROM {}").format(self._table)
        if path_field:
            query += SQL(" WHERE starts_with({}::text, $1)").format(Identifier(path_field))
        with self.connection.transaction(_COUNT_SECONDS) as connection:
            ((count, total),) = connection.execute(query, [prefix] if path_field else [])
        return IndexState(count, str(total))

    @cached_property
    def _marks(self) -> Identifier:
        with self.connection.transaction() as connection:
            schema = connection.execute(_FIND_MARKS, [self._name]).fetchone() or ()
        return Identifier(*schema, MARKS_TABLE)

    def read_marks(self) -> dict[int, str]:
        query = SQL(f"SELECT lease, mark FROM {{}} WHERE {_OF_THIS_TABLE}").format(self._marks)
        with self.connection.transaction() as connection:
            try:
                with connection.transaction():
                    return dict(connection.execute(query, [self._name]).fetchall())
            except (psycopg.errors.UndefinedTable, psycopg.errors.InsufficientPrivilege):
                return {}

    def update_marks(self, marks: Mapping[int, str | None]) -> bool:
        table = self._marks
        with self.connection.transaction() as connection:
            try:
                with connection.transaction():
                    _create_marks(connection, table)
                    self._replace_marks(connection, marks)
            except psycopg.errors.InsufficientPrivilege:
                return False
        return True

    def _replace_marks(
        self, connection: psycopg.Connection[Any], marks: Mapping[int, str | None]
    ) -> None:
        remove = f"DELETE FROM {{}} WHERE {_OF_THIS_TABLE} AND lease = ANY($2)"
        connection.execute(SQL(remove).format(self._marks), [self._name, list(marks)])
        connection.cursor().executemany(
            SQL("INSERT INTO {} VALUES (to_regclass(quote_ident($1)), $2, $3)").format(self._marks),
            [(self._name, lease, mark) for lease, mark in marks.items() if mark is not None],
        )

    def close(self) -> None:
        self.connection.close()


def _create_marks(connection: psycopg.Connection[Any], table: Identifier) -> None:
    """IF NOT EXISTS would need the right to create tables, even where there is one."""
    if connection.execute("SELECT to_regclass($1)", [table.as_string()]).fetchall()[0][0]:
        return
    with (
        suppress(psycopg.errors.DuplicateTable, psycopg.errors.UniqueViolation),  # a race
        connection.transaction(),
    ):
        connection.execute(SQL(_CREATE_MARKS).format(marks=table))
