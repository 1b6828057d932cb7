"""Split a Markdown folder and log the changes, with LangChain's indexing API: SOURCE OUTPUT."""

import json
import pathlib
import sys

from langchain_classic.indexes import SQLRecordManager
from langchain_core.indexing import index
from langchain_core.vectorstores import VectorStore
from langchain_text_splitters import MarkdownHeaderTextSplitter

source, output = map(pathlib.Path, sys.argv[1:3])
output.mkdir(parents=True, exist_ok=True)


class ChangeLog(VectorStore):
    """The cheapest possible store, so that only LangChain's own work is timed."""

    def __init__(self, file):
        self.file = file

    def add_documents(self, documents, *, ids, **_):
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
    for path in source.rglob("*.md"):
        for section in splitter.split_text(path.read_text("utf-8-sig", "replace")):
            section.metadata["source"] = str(path)
            yield section


records = SQLRecordManager("peer", db_url=f"sqlite:///{output}/state.db")
records.create_schema()
with open(output / "changes.jsonl", "w") as log:
    options = {"cleanup": "full", "source_id_key": "source", "key_encoder": "sha256"}
    print(index(sections(), records, ChangeLog(log), batch_size=1000, **options))
