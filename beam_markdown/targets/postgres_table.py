"""The statements that create a missing PostgreSQL table, with its indexes for searching."""

from collections.abc import Iterator

from psycopg.sql import SQL, Composable, Composed, Identifier, Literal

from beam_markdown.mapping.fields import Field, Schema
from beam_markdown.targets.keywords import UNSPACED
from beam_markdown.targets.target import TargetError, Vector

LONGEST_NAME = 63  # past this, PostgreSQL silently cuts a name short
# A tsvector holds 1 MB, and a text that gives a larger one could not be stored at all.
KEYWORD_CHARACTERS = 100_000
HNSW_DIMENSIONS = 2000  # pgvector's limit; twice as many fit in half precision

_SQL_TYPES = {
    "string": "text",
    "int": "integer",
    "long": "bigint",
    "double": "double precision",
    "boolean": "boolean",
    "timestamp": "timestamptz",
}


def create_statements(name: str, schema: Schema, vector: Vector | None) -> Iterator[Composed]:
    table = Identifier(name)
    types = {field.name: _sql_type(field) for field in schema.fields}
    types[schema.key] = "text PRIMARY KEY"
    if vector:
        types[vector.field] = f"vector({vector.dimensions:d})"
        yield SQL("CREATE EXTENSION IF NOT EXISTS vector").format()
    if too_long := [name for name in types if len(name) > LONGEST_NAME]:
        raise TargetError(f"the field {too_long[0]} has too long a name for a column")
    columns = (SQL("{} " + kind).format(Identifier(name)) for name, kind in types.items())
    yield SQL("CREATE TABLE {} ({})").format(table, SQL(", ").join(columns))
    if schema.path and types[schema.path] == "text":
        yield SQL("CREATE INDEX ON {} ({})").format(table, Identifier(schema.path))
    text = schema.search_text or schema.content
    if text and types[text] == "text":
        words = keyword_expression(text, None if schema.search_text else header_field(schema))
        yield SQL("CREATE INDEX ON {} USING gin (({}))").format(table, words)
    if vector and vector.dimensions <= 2 * HNSW_DIMENSIONS:
        indexed = "{} vector_cosine_ops"
        if vector.dimensions > HNSW_DIMENSIONS:
            indexed = f"({{}}::halfvec({vector.dimensions:d})) halfvec_cosine_ops"
        statement = SQL(f"CREATE INDEX ON {{}} USING hnsw ({indexed})")
        yield statement.format(table, Identifier(vector.field))


def header_field(schema: Schema) -> str | None:
    """The field that holds a section's headers by level, if one does."""
    records = (f.name for f in schema.fields if f.type == "record" and not f.repeated)
    return next((name for name in records if name.lower() == "sections"), None)


def keyword_expression(text: str, headers: str | None) -> Composable:
    """The tsvector of a text column, led by the values of a jsonb column of headers."""
    words: Composable = Identifier(text)
    if headers:
        words = SQL("coalesce(jsonb_path_query_array({}, '$.*')::text, '') || ' ' || {}").format(
            Identifier(headers), words
        )
    return SQL(r"to_tsvector('simple', regexp_replace(left({}, {}), {}, ' \& ', 'g'))").format(
        words, Literal(KEYWORD_CHARACTERS), Literal(UNSPACED)
    )


def _sql_type(field: Field) -> str:
    return _SQL_TYPES[field.type] + "[]" * field.repeated if field.type in _SQL_TYPES else "jsonb"
