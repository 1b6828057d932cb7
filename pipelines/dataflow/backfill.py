"""The whole job as a Dataflow backfill, and the entry point of the Flex Template.

It does not wait for the job: the guards and the commit are steps of the pipeline.
"""

import argparse

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_markdown import IndexMarkdown

parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
parser.add_argument("--source", required=True)
parser.add_argument("--output", required=True)
parser.add_argument("--format", default="avro")
parser.add_argument("--header_depth")
parser.add_argument("--max_chars", type=int)
parser.add_argument("--max_shrink", type=float, default=0.3)
ours, flags = parser.parse_known_args()

pipeline = beam.Pipeline(options=PipelineOptions(flags))
pipeline | IndexMarkdown(**vars(ours), read_changes=False)
pipeline.run()
