"""Count the sections of each file: python pipelines/read_sections.py SOURCE [Beam options]"""

import sys

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_markdown import ReadSections

source, *flags = sys.argv[1:]
with beam.Pipeline(options=PipelineOptions(flags)) as pipeline:
    (
        pipeline
        | ReadSections(source, header_depth="h3")
        | beam.Map(lambda document: document["metadata_storage_path"])
        | beam.combiners.Count.PerElement()
        | beam.MapTuple(lambda path, count: print(count, path))
    )
