"""Split a Markdown folder with stock Beam and LangChain's splitter: SOURCE OUTPUT."""

import json
import sys

import apache_beam as beam
from apache_beam.io import fileio
from langchain_text_splitters import MarkdownHeaderTextSplitter

SPLITTER = MarkdownHeaderTextSplitter([("#" * n, f"h{n}") for n in range(1, 7)])


def split(file):
    for section in SPLITTER.split_text(file.read().decode("utf-8-sig", "replace")):
        yield {"content": section.page_content, "path": file.metadata.path, **section.metadata}


def read(pipeline, source):
    return (
        pipeline | fileio.MatchFiles(f"{source}/**.md") | fileio.ReadMatches() | beam.FlatMap(split)
    )


if __name__ == "__main__":
    with beam.Pipeline("FnApiRunner") as pipeline:
        (
            read(pipeline, sys.argv[1])
            | beam.Map(json.dumps)
            | beam.io.WriteToText(f"{sys.argv[2]}/part")
        )
