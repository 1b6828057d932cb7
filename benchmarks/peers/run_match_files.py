"""Only read the objects, with Beam's own connectors: SOURCE COUNT [Beam options]."""

import sys

import apache_beam as beam
from apache_beam.io import fileio
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to

source, count, *flags = sys.argv[1:]
options = PipelineOptions([*flags, "--no_auth"])
FileSystems.set_options(options)
with beam.Pipeline("FnApiRunner", options) as pipeline:
    files = pipeline | fileio.MatchFiles(f"{source}/**.md") | fileio.ReadMatches()
    read = files | beam.Map(lambda file: file.read()) | beam.combiners.Count.Globally()
    assert_that(read, equal_to([int(count)]))
