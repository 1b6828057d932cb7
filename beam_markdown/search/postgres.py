"""Search a PostgreSQL table, through its GIN and HNSW indexes where it has them."""

import numpy as np
from psycopg.sql import SQL, Identifier

from beam_markdown.mapping.fields import Document, Field
from beam_markdown.search.table import Table
from beam_markdown.targets.postgres import PostgresTarget
from beam_markdown.targets.postgres_table import HNSW_DIMENSIONS, keyword_expression
from beam_markdown.targets.target import TargetError

_MOST_NEIGHBOURS = 1000  # that one scan of an HNSW index gives
_HAS_KEYWORD_INDEX = """
    SELECT FROM pg_index WHERE indrelid = to_regclass(quote_ident($1))
    AND pg_get_expr(indexprs, indrelid) LIKE 'to_tsvector(%regexp_replace(%'
"""
# PostgreSQL's own ranking ignores how rare a word is, so "the" would count as much as "rotate".
# The index picks the documents with the rarest terms, and only those are ranked in full.
_BY_KEYWORD = """
    WITH texts AS {materialized} (SELECT {key} AS key, {words} AS words FROM {table}),
    terms AS MATERIALIZED (SELECT DISTINCT phraseto_tsquery('simple', unnest($1::text[])) AS term),
    hits AS MATERIALIZED (
        SELECT term, key FROM terms, LATERAL (
            SELECT key FROM texts WHERE words @@ term OFFSET 0) AS found),
    weights AS MATERIALIZED (
        SELECT term, ln(1 + ((SELECT count(*) FROM {table}) - count(*) + 0.5) / (count(*) + 0.5))
        AS weight FROM hits GROUP BY term),
    likely AS (
        SELECT key FROM hits JOIN weights USING (term) GROUP BY key
        ORDER BY sum(weight) DESC, key LIMIT 4 * $2::int),
    candidates AS MATERIALIZED (SELECT key, words FROM likely JOIN texts USING (key))
    SELECT key::text FROM candidates JOIN weights ON words @@ term GROUP BY key
    ORDER BY sum(weight * ts_rank(words, term, 1)) DESC, key LIMIT $2::int
"""


class PostgresTable(Table):
    def __init__(
        self, target: PostgresTarget, name: str, roles: dict[str, str], columns: list[Field]
    ) -> None:
        self._target, self._name = target, name
        self._names = {"table": Identifier(name), "key": Identifier(roles["key"])}
        self._text = roles.get("search_text") or roles.get("content")
        headers = (c.name for c in columns if c.name.lower() == "sections" and c.type == "json")
        self._headers = None if "search_text" in roles else next(headers, None)

    def by_keyword(self, terms: list[str], limit: int) -> list[str]:
        if not self._text:
            raise TargetError("it has no column with the sections' text")
        # A database in the C locale folds the case of ASCII letters only.
        terms = [form for t in terms for form in (t, t.lower(), t.capitalize(), t.upper())]
        with self._target.connection.transaction() as connection:
            is_indexed = connection.execute(_HAS_KEYWORD_INDEX, [self._name]).rowcount
            # The planner takes the expression for cheap, and would compute it again for each term.
            connection.execute(f"SET LOCAL enable_seqscan = {not is_indexed}")
            connection.execute("SET LOCAL jit = off")
            query = SQL(_BY_KEYWORD).format(
                materialized=SQL("NOT MATERIALIZED" if is_indexed else "MATERIALIZED"),
                words=keyword_expression(self._text, self._headers),
                **self._names,
            )
            return [key for (key,) in connection.execute(query, [terms, limit])]

    def by_meaning(self, field: str, vector: bytes, limit: int) -> list[str]:
        values = np.frombuffer(vector, "<f4").tolist()
        cast = f"::halfvec({len(values)})" if len(values) > HNSW_DIMENSIONS else ""
        query = SQL(
            "SELECT {key}::text FROM {table} WHERE {column} IS NOT NULL "
            f"ORDER BY {{column}}{cast} <=> $1 LIMIT $2"
        ).format(column=Identifier(field), **self._names)
        with self._target.connection.transaction() as connection:
            if limit > _MOST_NEIGHBOURS:
                connection.execute("SET LOCAL enable_indexscan = off")
            connection.execute(f"SET LOCAL hnsw.ef_search = {min(2 * limit, _MOST_NEIGHBOURS):d}")
            return [key for (key,) in connection.execute(query, [str(values), limit])]

    def documents(self, keys: list[str], columns: list[str]) -> dict[str, Document]:
        query = SQL(
            "SELECT {key}::text, to_json(chosen.*) FROM "
            "(SELECT {columns} FROM {table} WHERE {key}::text = ANY($1)) AS chosen"
        ).format(columns=SQL(", ").join(map(Identifier, columns)), **self._names)
        with self._target.connection.transaction() as connection:
            return dict(connection.execute(query, [keys]).fetchall())
