"""Split a folder, find what changed since the last output, and write both as Avro.

    python pipelines/changes_to_avro.py docs first
    python pipelines/changes_to_avro.py docs second --last first

It uses public parts alone, so copy it and change it. `IndexMarkdown` has the same shape, and adds
guards, an atomic commit and the skipping of unchanged files.
"""

import argparse

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_markdown import FindChanges, ReadSections, WriteSections

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("source")
parser.add_argument("output", help="a new folder, for sections/ and changes/")
parser.add_argument("--last", help="the output of the last run that succeeded")
paths, flags = parser.parse_known_args()
if paths.last and paths.last.rstrip("/") == paths.output.rstrip("/"):
    parser.error("the output must be a new folder, because the last one is read meanwhile")

with beam.Pipeline(options=PipelineOptions(flags)) as pipeline:
    # A file that cannot be read fails the pipeline, so it is never taken for deleted.
    current = pipeline | ReadSections(paths.source)
    if paths.last:
        previous = pipeline | beam.io.ReadFromAvro(f"{paths.last}/sections/*.avro")
    else:
        previous = pipeline | beam.Create([])
    changes = {"current": current, "previous": previous} | FindChanges()

    current | "Sections" >> WriteSections(f"{paths.output}/sections", "avro")
    changes | "Changes" >> WriteSections(f"{paths.output}/changes", "avro", changes=True)
