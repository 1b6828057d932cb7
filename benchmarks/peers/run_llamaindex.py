"""Split the changed files of a Markdown folder, with LlamaIndex's ingestion.

Takes SOURCE OUTPUT, and optionally a MODEL to embed with. An export by Xenova runs on fastembed.
"""

import json
import pathlib
import sys

from llama_index.core import Document
from llama_index.core.ingestion import IngestionPipeline
from llama_index.core.node_parser import MarkdownNodeParser, TokenTextSplitter
from llama_index.core.storage.docstore import SimpleDocumentStore

source, output = map(pathlib.Path, sys.argv[1:3])
output.mkdir(parents=True, exist_ok=True)
state = output / "docstore.json"


def torch_model(name):
    from embedded_texts import record_sentence_transformers
    from huggingface_hub.constants import HF_HUB_CACHE
    from llama_index.embeddings.huggingface import HuggingFaceEmbedding

    record_sentence_transformers(output)
    return HuggingFaceEmbedding(name, cache_folder=HF_HUB_CACHE)


def onnx_model(name):
    from embedded_texts import record
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub import hf_hub_download
    from llama_index.embeddings.fastembed import FastEmbedEmbedding

    record(TextEmbedding, "embed", output)
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 384)
    folder = pathlib.Path(hf_hub_download(name, "tokenizer.json")).parent
    return FastEmbedEmbedding(name, specific_model_path=str(folder))


steps = [MarkdownNodeParser()]
for name in sys.argv[3:]:
    steps.append(TokenTextSplitter(chunk_size=256, chunk_overlap=0))
    steps.append(onnx_model(name) if name.startswith("Xenova/") else torch_model(name))

store = (
    SimpleDocumentStore.from_persist_path(str(state)) if state.exists() else SimpleDocumentStore()
)
documents = [
    Document(id_=str(path), text=path.read_text("utf-8-sig", "replace"))
    for path in source.rglob("*.md")
]
# Without a vector store it skips unchanged files and deletes nothing: less work than the others do.
pipeline = IngestionPipeline(transformations=steps, docstore=store, disable_cache=True)
with open(output / "changes.jsonl", "w") as log:
    for node in pipeline.run(documents=documents, store_doc_text=False):
        row = {"id": node.node_id, "content": node.text, **node.metadata}
        if node.embedding:
            row["embedding"] = node.embedding
        print(json.dumps(row), file=log)
store.persist(str(state))
