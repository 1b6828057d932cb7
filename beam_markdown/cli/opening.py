"""Open the OUTPUT that a command names."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from beam_markdown.storage.location import locate
from beam_markdown.storage.output import Output, storage_faults
from beam_markdown.storage.state import Commit


@contextmanager
def opened_output(arguments: Namespace) -> Iterator[tuple[Output, Commit]]:
    location = locate(arguments.output, "OUTPUT").with_options(vars(arguments))
    with storage_faults(location):
        output = Output(location)
        yield output, output.require_latest()
