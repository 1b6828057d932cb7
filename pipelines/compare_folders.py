"""Print what differs between two folders: python pipelines/compare_folders.py OLD NEW"""

import sys

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_markdown import FindChanges, ReadSections

old, new, *flags = sys.argv[1:]
with beam.Pipeline(options=PipelineOptions(flags)) as pipeline:
    # One base URL gives a file the same path, and so the same keys, in both folders.
    previous = pipeline | "Old" >> ReadSections(old, base_url="/")
    current = pipeline | "New" >> ReadSections(new, base_url="/")
    (
        {"current": current, "previous": previous}
        | FindChanges()
        | beam.Map(lambda change: print(change["action"], change["metadata_storage_path"]))
    )
