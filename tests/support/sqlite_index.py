"""A SQLite file, read and tampered with through Python's own module."""

import json
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from tests.support.indexes import Index


def _value(stored, declared):
    if stored is None:
        return None
    if isinstance(stored, bytes):
        return np.frombuffer(stored, "<f4").tolist()
    if declared == "BOOLEAN":
        return bool(stored)
    return json.loads(stored) if declared.startswith("JSON") else stored


def _as_stored(value, declared):
    if "BLOB" in declared:
        return np.array(value, "<f4").tobytes()
    return json.dumps(value) if declared.startswith("JSON") else value


class SqliteIndex(Index):
    wire = None

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.path = Path(self._folder.name, "index.db")
        self.name, self.url = "sections", f"sqlite:///{self.path}"
        self.direct_url = self.url

    def sql(self, statement, *values):
        table = self.name.replace('"', '""')
        statement = statement.replace("THE_TABLE", f'"{table}"').replace(
            "THE_FTS", f'"{table}_fts"'
        )
        with closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            return connection.execute(statement, values).fetchall()

    def _types(self):
        columns = self.sql("SELECT name, type FROM pragma_table_info(?)", self.name)
        return {name: declared for name, declared in columns if not name.startswith("_")}

    def _stored(self):
        types = self._types()
        rows = self.sql(f"SELECT {', '.join(f'[{name}]' for name in types)} FROM THE_TABLE")
        return [dict(zip(types, map(_value, row, types.values()), strict=True)) for row in rows]

    def create(self, key, *texts, number=None):
        columns = [f"{key} TEXT PRIMARY KEY", *(f"{name} TEXT" for name in texts)]
        self.sql(
            f"CREATE TABLE THE_TABLE ({', '.join(columns + [f'{number} INT'] * bool(number))})"
        )

    def put(self, document):
        self.remove(document["id"])
        types = self._types()
        row = {name: _as_stored(v, types[name]) for name, v in document.items() if name in types}
        places = ", ".join("?" * len(row))
        self.sql(f"INSERT INTO THE_TABLE ({', '.join(row)}) VALUES ({places})", *row.values())

    def remove(self, key):
        self.sql("DELETE FROM THE_TABLE WHERE id = ?", key)

    def drop(self):
        self.sql("DROP TABLE IF EXISTS THE_TABLE")

    def search(self, word):
        return self.sql("SELECT count(*) FROM THE_FTS(?)", word)[0][0]

    @contextmanager
    def rejecting(self, key):
        for event in ("INSERT", "UPDATE"):
            self.sql(
                f"CREATE TRIGGER veto_{event} BEFORE {event} ON THE_TABLE WHEN new.id = '{key}' "
                "BEGIN SELECT raise(ABORT, 'veto'); END"
            )
        yield
        for event in ("INSERT", "UPDATE"):
            self.sql(f"DROP TRIGGER veto_{event}")
