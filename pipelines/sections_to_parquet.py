"""Feed rows to Beam's Parquet sink: python pipelines/sections_to_parquet.py SOURCE PREFIX"""

import sys

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_markdown import ReadSections

source, prefix, *flags = sys.argv[1:]
with beam.Pipeline(options=PipelineOptions(flags)) as pipeline:
    (
        pipeline
        | ReadSections(source).as_rows()
        | beam.io.WriteToParquet(prefix, file_name_suffix=".parquet")
    )
