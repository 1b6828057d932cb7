"""A table in a SQLite file, with an FTS5 keyword index and stored vectors."""

import os
import re
import sqlite3
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from beam_markdown.errors import SettingsError, cause_of
from beam_markdown.mapping.fields import Document, Field, Schema
from beam_markdown.targets.retry import with_retries
from beam_markdown.targets.sqlite_table import (
    EXTRA_WORDS,
    HEADERS,
    NEW_REVISION,
    REVISION,
    ROW,
    as_stored,
    as_value,
    column_field,
    create_statements,
    extra_words,
    keyword_table,
    quoted,
)
from beam_markdown.targets.target import (
    MARKS_TABLE,
    BatchError,
    IndexState,
    Item,
    OvertakenError,
    Rejection,
    Target,
    TargetError,
    TransientTargetError,
    Vector,
)
from beam_markdown.targets.urls import index_name

LOCK_SECONDS = 5.0

_PAGE = 1000
# Keys are hashes, so a batch changes about one page of their index for each row. SQLite's default
# cache of 2 MB cannot hold those pages until the commit.
_WRITING_CACHE_KB = 32 * 1024
_UNIQUE_COLUMNS = """
    SELECT min(columns.name) FROM pragma_index_list(?) AS indexes,
        pragma_index_info(indexes.name) AS columns
    WHERE indexes."unique" AND NOT partial GROUP BY indexes.name HAVING count(*) = 1
"""
_CREATE_MARKS = f"""
    CREATE TABLE IF NOT EXISTS {MARKS_TABLE} (
        marked TEXT, lease INTEGER, mark TEXT NOT NULL, PRIMARY KEY (marked, lease))
"""
# Marks belong to the name of an idle trigger, which follows its table through a rename or a dump,
# but not to a new table of that name.
_FIND_IDENTITY = """
    SELECT name FROM sqlite_master
    WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE AND name GLOB 'beam_markdown_id_*'
"""
_IS_LEFT_OVER = """
    SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE AND sql LIKE 'CREATE VIRTUAL TABLE%'
    AND instr(sql, ?)
"""


class SqliteTarget(Target):
    connections = 1
    fences_writes = True

    def __init__(self, url: str, table: str) -> None:
        path = url.removeprefix("sqlite:///")
        if path in (url, "", ":memory:") or "\0" in path:
            raise SettingsError(
                "a SQLite target is sqlite:///docs.db, or sqlite:////data/docs.db for an absolute "
                "path."
            )
        if not table or "\0" in table or table.lower().startswith(("sqlite_", MARKS_TABLE)):
            raise SettingsError(f"{table!r} cannot name a SQLite table.")
        self.path = Path(os.path.realpath(os.path.expanduser(path)))
        self.table = table
        self._connection: sqlite3.Connection | None = None
        self._key = ""
        self._columns: dict[str, Field] = {}
        self._declared: dict[str, str] = {}
        self._word_sources: list[str] = []

    @property
    def name(self) -> str:
        return index_name(f"sqlite:///{self.path}", self.table)

    @contextmanager
    def transaction(self, *, writes: bool = False) -> Iterator[sqlite3.Connection]:
        """A writer takes its lock at the start, so what it reads stays true until it commits."""
        try:
            connection = self._connect()
            if writes:
                connection.execute(f"PRAGMA cache_size = -{_WRITING_CACHE_KB}")
            with connection:
                connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield connection
        except (sqlite3.IntegrityError, sqlite3.DataError, OverflowError) as error:
            raise BatchError(str(error)) from None
        except sqlite3.Error as error:
            is_busy = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
            raise (TransientTargetError if is_busy else TargetError)(str(error)) from None

    def _connect(self, mode: str = "rw") -> sqlite3.Connection:
        """Only `create` makes the file, so a mistyped name leaves nothing behind."""
        if not self._connection:
            self._connection = sqlite3.connect(
                f"{self.path.as_uri()}?mode={mode}",
                timeout=LOCK_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            self._connection.create_function("extra_words", -1, extra_words, deterministic=True)
        return self._connection

    def columns(self, key: str) -> list[Field] | None:
        self.close()  # the file may have been replaced since
        if not self.path.exists():
            return None
        describe = "SELECT name, type FROM pragma_table_info(?)"
        with self.transaction() as connection:
            self._declared = dict(connection.execute(describe, [self.table]).fetchall())
            unique = [name for (name,) in connection.execute(_UNIQUE_COLUMNS, [self.table]) if name]
            indexed = [
                name for name, _ in connection.execute(describe, [keyword_table(self.table)])
            ]
        if not self._declared:
            return None
        self._key = next((name for name in unique if name.lower() == key.lower()), "")
        if not self._key:
            raise TargetError(f"the table needs a text column {key!r} with a primary or unique key")
        self._columns = {
            name: column_field(name, declared)
            for name, declared in self._declared.items()
            if name not in (ROW, REVISION, EXTRA_WORDS)
        }
        self.single_precision = {name for name, column in self._columns.items() if column.repeated}
        self._word_sources = [HEADERS, *(name for name in indexed if name in self._columns)]
        return list(self._columns.values())

    def dimensions(self, field: str) -> int | None:
        size = re.search(r"(?i)BLOB *\((\d+)\)", self._declared.get(field, ""))
        return int(size[1]) if size else None

    def create(
        self, schema: Schema, vector: Vector | None, definition: Mapping[str, Any] | None
    ) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._connect("rwc")
        except (OSError, sqlite3.Error) as error:
            raise TargetError(cause_of(error) if isinstance(error, OSError) else error) from None
        keywords = keyword_table(self.table)
        with self.transaction(writes=True) as connection:
            if connection.execute("SELECT 1 FROM pragma_table_info(?)", [self.table]).fetchone():
                return  # another run was quicker
            if connection.execute(_IS_LEFT_OVER, [keywords, EXTRA_WORDS]).fetchone():
                connection.execute(f"DROP TABLE {quoted(keywords)}")  # of a dropped table
            for statement in create_statements(self.table, schema, vector):
                connection.execute(statement)

    def send(self, batch: list[tuple[Item, bytes]]) -> list[Rejection]:
        items = [item for item, _ in batch]
        with self.transaction(writes=True) as connection:
            if self.lease and self.lease not in self._marks(connection):
                raise OvertakenError
            if items[0].operation == "merge":
                absent = [item for item in items if not self._merge(connection, item)]
                return [Rejection(item.key, "no such row", "absent") for item in absent]
            if items[0].operation == "replace":
                self._replace(connection, items)
            else:
                start = f"DELETE FROM {quoted(self.table)} WHERE {quoted(self._key)} IN"
                for values, keys in _value_lists(connection, [[item.key] for item in items]):
                    connection.execute(f"{start} (VALUES {values})", keys)
        return []

    def _stored(self, item: Item) -> dict[str, Any]:
        row = {name: as_stored(self._columns[name], value) for name, value in item.document.items()}
        return row | {self._key: item.key}

    def _replace(self, connection: sqlite3.Connection, items: list[Item]) -> None:
        rows = list(map(self._stored, items))
        if EXTRA_WORDS in self._declared:
            for row in rows:
                row[EXTRA_WORDS] = extra_words(*map(row.get, self._word_sources))
        names = list({name: None for row in rows for name in row})
        # Columns that we do not fill go back to their defaults: their vectors would be stale.
        replaced = (quoted(name) for name in self._declared if name != ROW)
        start = f"INSERT INTO {quoted(self.table)} ({', '.join(map(quoted, names))}) VALUES"
        end = (
            f"ON CONFLICT ({quoted(self._key)}) "
            f"DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in replaced)}"
        )
        for values, parameters in _value_lists(connection, [[*map(r.get, names)] for r in rows]):
            connection.execute(f"{start} {values} {end}", parameters)

    def _merge(self, connection: sqlite3.Connection, item: Item) -> bool:
        row = self._stored(item)
        new = {name: f"?{number}" for number, name in enumerate(row, 1)}
        if EXTRA_WORDS in self._declared:
            sources = (
                new.get(name, quoted(name)) if name in self._columns else "NULL"
                for name in self._word_sources
            )
            new |= {EXTRA_WORDS: f"extra_words({', '.join(sources)})", REVISION: NEW_REVISION}
        statement = (
            f"UPDATE {quoted(self.table)} "
            f"SET {', '.join(f'{quoted(name)} = {value}' for name, value in new.items())} "
            f"WHERE {quoted(self._key)} = {new[self._key]}"
        )
        return bool(connection.execute(statement, list(row.values())).rowcount)

    def scan(self, columns: list[str]) -> Iterator[tuple[str, Document]]:
        """By pages of keys, since a reader holds writers back for as long as it reads."""
        key = quoted(self._key)
        page = with_retries(self.select, columns, f"{key} NOT NULL ORDER BY 1 LIMIT {_PAGE}", [])
        while page:
            yield from page
            after = f"{key} > ? ORDER BY 1 LIMIT {_PAGE}"
            page = with_retries(self.select, columns, after, [page[-1][0]])

    def select(
        self, columns: list[str], condition: str, values: list[Any]
    ) -> list[tuple[str, Document]]:
        names = ", ".join(map(quoted, [self._key, *columns]))
        fields = [self._columns[name] for name in columns]
        with self.transaction() as connection:
            query = f"SELECT {names} FROM {quoted(self.table)} WHERE {condition}"
            return [
                (key, dict(zip(columns, map(as_value, fields, row), strict=True)))
                for key, *row in connection.execute(query, values)
            ]

    def state(self, path_field: str | None, prefix: str) -> IndexState | None:
        """Each write gives its row a random revision, so it changes their sum."""
        if REVISION not in self._declared:
            return None
        query = f"SELECT count(*), sum({REVISION}) FROM {quoted(self.table)}"
        if path_field:
            query += f" WHERE {quoted(path_field)} BETWEEN ?1 AND ?1 || char(0x10FFFF)"
        with self.transaction() as connection:
            ((count, total),) = connection.execute(query, [prefix] if path_field else [])
        return IndexState(count, str(total))

    def read_marks(self) -> dict[int, str]:
        if not self.path.exists():
            return {}
        with self.transaction() as connection:
            return self._marks(connection)

    def _marks(self, connection: sqlite3.Connection) -> dict[int, str]:
        if not connection.execute("SELECT 1 FROM pragma_table_info(?)", [MARKS_TABLE]).fetchone():
            return {}
        query = f"SELECT lease, mark FROM {MARKS_TABLE} WHERE marked = ({_FIND_IDENTITY})"
        return dict(connection.execute(query, [self.table]).fetchall())

    def update_marks(self, marks: Mapping[int, str | None]) -> bool:
        with self.transaction(writes=True) as connection:
            connection.execute(_CREATE_MARKS)
            found = connection.execute(_FIND_IDENTITY, [self.table]).fetchone()
            identity = found[0] if found else f"beam_markdown_id_{uuid.uuid4().hex}"
            if not found:
                connection.execute(
                    f"CREATE TRIGGER {identity} AFTER DELETE ON {quoted(self.table)} "
                    "WHEN 0 BEGIN SELECT 1; END"
                )
            connection.executemany(
                f"DELETE FROM {MARKS_TABLE} WHERE marked = ? AND lease = ?",
                [(identity, lease) for lease in marks],
            )
            connection.executemany(
                f"INSERT INTO {MARKS_TABLE} VALUES (?, ?, ?)",
                [(identity, lease, mark) for lease, mark in marks.items() if mark is not None],
            )
        return True

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def _value_lists(
    connection: sqlite3.Connection, rows: list[list[Any]]
) -> Iterator[tuple[str, list[Any]]]:
    """As many rows a statement as it can take, because FTS5 writes a segment after each."""
    marks = f"({', '.join('?' * len(rows[0]))})"
    most = connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // len(rows[0])
    for at in range(0, len(rows), most):
        some = rows[at : at + most]
        yield ", ".join([marks] * len(some)), list(chain.from_iterable(some))
