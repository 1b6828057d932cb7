"""Print where the best answers are: python pipelines/pgvector_query.py URL TABLE QUESTION"""

import sys

import psycopg
from psycopg.sql import SQL, Identifier
from sentence_transformers import SentenceTransformer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"

url, table, question = sys.argv[1:]
vector = str(SentenceTransformer(MODEL).encode(question).tolist())
query = SQL(
    "SELECT metadata_storage_path, anchor, start_line, end_line FROM {} "
    "ORDER BY embedding <=> $1::vector LIMIT 3"
).format(Identifier(table))
with psycopg.connect(url, cursor_factory=psycopg.RawCursor) as connection:
    for path, anchor, start, end in connection.execute(query, [vector]):
        print(f"{path}#{anchor} lines {start}-{end}")
