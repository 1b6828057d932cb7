"""The job that the arguments of `run` and `watch` describe."""

from argparse import Namespace

from msgspec.structs import replace

from beam_markdown.cli.followup import Followup
from beam_markdown.indexing.job import Job
from beam_markdown.source.folder import Source
from beam_markdown.stores.location import locate


def read_job(arguments: Namespace) -> tuple[Job, Followup]:
    # The storage options go with the locations and not to Beam, whose workers log their options.
    storage = vars(arguments)
    output = locate(arguments.output, "OUTPUT").with_options(storage)
    followup = Followup(arguments, output)
    job = Job.from_options(
        arguments.source,
        output,
        format=arguments.format,
        max_shrink=arguments.max_shrink,
        new_settings=arguments.new_settings,
        options=followup.options,
    )
    source = Source(job.source.location.with_options(storage), job.source.settings)
    return replace(job, source=source), followup
