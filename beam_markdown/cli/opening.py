"""Open the OUTPUT that a command names."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from beam_markdown.output.folder import Output, storage_faults
from beam_markdown.output.state import Commit
from beam_markdown.stores.location import locate


@contextmanager
def opened_output(arguments: Namespace) -> Iterator[tuple[Output, Commit]]:
    location = locate(arguments.output, "OUTPUT").with_options(vars(arguments))
    with storage_faults(location):
        output = Output(location)
        yield output, output.require_latest()
