"""Chunk and embed with apache_beam.ml.rag: python pipelines/rag_chunks.py 'FOLDER/*.md'

Needs sentence-transformers. The chunks suit any of Beam's vector writers.
"""

import sys
import tempfile

import apache_beam as beam
from apache_beam.io import fileio
from apache_beam.ml.rag.embeddings.huggingface import HuggingfaceTextEmbeddings
from apache_beam.ml.transforms.base import MLTransform
from apache_beam.options.pipeline_options import PipelineOptions

from beam_markdown import SectionChunker

MODEL = "sentence-transformers/all-MiniLM-L6-v2"

pattern, *flags = sys.argv[1:]
options = PipelineOptions(flags)
with tempfile.TemporaryDirectory() as artifacts, beam.Pipeline(options=options) as pipeline:
    (
        pipeline
        | fileio.MatchFiles(pattern)
        | fileio.ReadMatches()
        | beam.Map(lambda file: {"path": file.metadata.path, "text": file.read()})
        | MLTransform(write_artifact_location=artifacts)
        .with_transform(SectionChunker(max_tokens=256, tokenizer=MODEL, header_path=True))
        .with_transform(HuggingfaceTextEmbeddings(MODEL))
        | beam.Map(lambda chunk: print(chunk.id, len(chunk.embedding.dense_embedding)))
    )
