"""Split a Markdown folder and log the changes, with LangChain's indexing API.

Takes SOURCE OUTPUT, and optionally a MODEL to embed with.
"""

import json
import pathlib
import sys

from langchain_classic.indexes import SQLRecordManager
from langchain_core.indexing import index
from langchain_core.vectorstores import VectorStore
from langchain_text_splitters import MarkdownHeaderTextSplitter, RecursiveCharacterTextSplitter

source, output = map(pathlib.Path, sys.argv[1:3])
output.mkdir(parents=True, exist_ok=True)
model = None
if sys.argv[3:]:
    from embedded_texts import record_sentence_transformers
    from langchain_huggingface import HuggingFaceEmbeddings

    record_sentence_transformers(output)
    model = HuggingFaceEmbeddings(model_name=sys.argv[3])


class ChangeLog(VectorStore):
    """The cheapest possible store, so that only LangChain's own work is timed."""

    def __init__(self, file):
        self.file = file

    def add_documents(self, documents, *, ids, **_):
        if model:
            vectors = model.embed_documents([document.page_content for document in documents])
            for document, vector in zip(documents, vectors, strict=True):
                document.metadata["embedding"] = vector
        for key, document in zip(ids, documents, strict=True):
            row = {"id": key, "content": document.page_content, **document.metadata}
            print(json.dumps(row), file=self.file)
        return ids

    def delete(self, ids=None, **_):
        for key in ids:
            print(json.dumps({"delete": key}), file=self.file)

    def similarity_search(self, *_, **__):
        raise NotImplementedError

    @classmethod
    def from_texts(cls, *_, **__):
        raise NotImplementedError


def sections():
    splitter = MarkdownHeaderTextSplitter([("#" * n, f"h{n}") for n in range(1, 7)])
    cap = RecursiveCharacterTextSplitter(chunk_size=1000, chunk_overlap=0)
    for path in source.rglob("*.md"):
        found = splitter.split_text(path.read_text("utf-8-sig", "replace"))
        for section in cap.split_documents(found) if model else found:
            section.metadata["source"] = str(path)
            yield section


records = SQLRecordManager("peer", db_url=f"sqlite:///{output}/state.db")
records.create_schema()
with open(output / "changes.jsonl", "w") as log:
    options = {"cleanup": "full", "source_id_key": "source", "key_encoder": "sha256"}
    options |= {} if model else {"batch_size": 1000}
    print(index(sections(), records, ChangeLog(log), **options))
