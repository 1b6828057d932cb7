"""Keep a pgvector table true to a folder, embedding only new and edited sections.

python pipelines/pgvector_index.py SOURCE OUTPUT URL TABLE

Needs the extra 'postgres', and sentence-transformers.
"""

import sys

import apache_beam as beam
from apache_beam.ml.rag.embeddings.huggingface import HuggingfaceTextEmbeddings
from apache_beam.options.pipeline_options import PipelineOptions

from beam_markdown import Embedder, IndexMarkdown, SyncTarget

MODEL = "sentence-transformers/all-MiniLM-L6-v2"

source, output, url, table, *flags = sys.argv[1:]
embedder = Embedder(HuggingfaceTextEmbeddings(MODEL), dimensions=384)
with beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner", *flags])) as pipeline:
    indexed = pipeline | IndexMarkdown(
        source, output, max_tokens=256, tokenizer=MODEL, header_path=True, read_changes=False
    )
    indexed.failures | "Print failures" >> beam.Map(print)
    (
        indexed.summary
        | SyncTarget(output, url, table, embedder=embedder)
        | beam.Map(lambda report: print(report.require_complete()))
    )
