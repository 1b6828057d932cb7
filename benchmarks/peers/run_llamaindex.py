"""Split the changed files of a Markdown folder, with LlamaIndex's ingestion: SOURCE OUTPUT."""

import json
import pathlib
import sys

from llama_index.core import Document
from llama_index.core.ingestion import IngestionPipeline
from llama_index.core.node_parser import MarkdownNodeParser
from llama_index.core.storage.docstore import SimpleDocumentStore

source, output = map(pathlib.Path, sys.argv[1:3])
output.mkdir(parents=True, exist_ok=True)
state = output / "docstore.json"

store = (
    SimpleDocumentStore.from_persist_path(str(state)) if state.exists() else SimpleDocumentStore()
)
documents = [
    Document(id_=str(path), text=path.read_text("utf-8-sig", "replace"))
    for path in source.rglob("*.md")
]
# Without a vector store it skips unchanged files and deletes nothing: less work than the others do.
pipeline = IngestionPipeline(
    transformations=[MarkdownNodeParser()], docstore=store, disable_cache=True
)
with open(output / "changes.jsonl", "w") as log:
    for node in pipeline.run(documents=documents, store_doc_text=False):
        print(json.dumps({"id": node.node_id, "content": node.text, **node.metadata}), file=log)
store.persist(str(state))
