"""Search a SQLite table: BM25 from FTS5, and an exact comparison with every vector."""

import json

import numpy as np

from beam_markdown.mapping.fields import Document
from beam_markdown.search.table import Table
from beam_markdown.targets.sqlite import SqliteTarget
from beam_markdown.targets.sqlite_table import ROW, keyword_table, quoted
from beam_markdown.targets.target import TargetError

_VECTORS_AT_ONCE = 4096


class SqliteTable(Table):
    def __init__(self, target: SqliteTarget, key: str) -> None:
        self._target, self._table, self._key = target, quoted(target.table), quoted(key)

    def by_keyword(self, terms: list[str], limit: int) -> list[str]:
        name = keyword_table(self._target.table)
        index = quoted(name)
        query = f"""
            SELECT {self._key} FROM (
                SELECT rowid AS _hit, rank AS _rank FROM {index} WHERE {index} MATCH ?
                ORDER BY rank LIMIT ?
            ) JOIN {self._table} ON {ROW} = _hit ORDER BY _rank, {self._key}
        """
        with self._target.transaction() as connection:
            if not connection.execute("SELECT 1 FROM pragma_table_info(?)", [name]).fetchone():
                raise TargetError("it has no keyword index. Let a run create the table")
            # FTS5 quotes a phrase as SQL does a name.
            return [
                key
                for (key,) in connection.execute(query, [" OR ".join(map(quoted, terms)), limit])
            ]

    def by_meaning(self, field: str, vector: bytes, limit: int) -> list[str]:
        question, column = np.frombuffer(vector, "<f4"), quoted(field)
        query = f"SELECT {self._key}, {column} FROM {self._table} WHERE length({column}) = ?"
        best: list[tuple[float, str]] = []
        with self._target.transaction() as connection:
            cursor = connection.execute(f"{query} AND typeof({column}) = 'blob'", [len(vector)])
            while rows := cursor.fetchmany(_VECTORS_AT_ONCE):
                matrix = np.frombuffer(b"".join(row[1] for row in rows), "<f4").reshape(
                    len(rows), -1
                )
                distances = -(matrix @ question) / np.maximum(np.linalg.norm(matrix, axis=1), 1e-12)
                nearest = [
                    (float(distances[at]), rows[at][0]) for at in distances.argsort()[:limit]
                ]
                best = sorted(best + nearest)[:limit]
        return [key for _, key in best]

    def documents(self, keys: list[str], columns: list[str]) -> dict[str, Document]:
        condition = f"{self._key} IN (SELECT value FROM json_each(?))"
        return dict(self._target.select(columns, condition, [json.dumps(keys)]))
