"""Beam's options and runners, as the command needs them."""

import argparse
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_markdown import errors
from beam_markdown.cli.arguments import describe_unknown
from beam_markdown.cli.workers import WORKER_DIED, run_with_workers
from beam_markdown.errors import RunError, SettingsError, UnforeseenError
from beam_markdown.transforms.common import refuse_dask
from beam_markdown.transforms.keywords import flags_in_errors

# Runners wrap a step's error in their own, as text.
_OUR_ERROR = re.compile(r"beam_markdown\.errors\.(\w+): (.*?)(?: \[while running .*)?$", re.M)
# How the Python runners and Prism say that they have lost a worker.
_LOST_WORKER = re.compile(
    f"Channel closed prematurely|send on closed channel|SDK worker disconnected|{WORKER_DIED}"
)
_STACK = re.compile(r"Traceback|goroutine \d+ \[")


class Runner:
    def __init__(self, arguments: argparse.Namespace) -> None:
        flags = arguments.beam_flags
        given: dict[str, Any] = {}
        if flags:
            given = PipelineOptions(flags).get_all_options(
                drop_default=True, add_extra_args_fn=lambda parser: _check_flags(parser, arguments)
            )
        # Beam's default runner would first try to download Prism.
        self._name = str(given.get("runner") or "FnApiRunner")
        self._options = PipelineOptions(flags, runner=self._name)
        self.is_dataflow = "dataflow" in self._name.lower()
        self.is_local = re.search("direct|fnapi|prism", self._name.lower()) is not None
        self._has_workers = given.get("direct_running_mode", "in_memory") != "in_memory"
        self._debug = arguments.debug
        self.temp_location: str | None = given.get("temp_location")
        self.only_builds = bool(given.get("dry_run") or given.get("template_location"))
        refuse_dask(self._name)
        if self.only_builds and not self.is_dataflow:
            raise SettingsError(
                f"{self._name} ignores Beam's --dry_run and --template_location, and would really "
                "write. To see what a run would do, use --dry-run."
            )

    def pipeline(self) -> beam.Pipeline:
        try:
            return beam.Pipeline(options=self._options)
        except (ValueError, ImportError) as error:
            extra = " Dataflow needs the extra 'dataflow'." * self.is_dataflow
            raise SettingsError(
                f"Beam refuses its options: {' '.join(str(error).split())}{extra}"
            ) from error

    def run(self, pipeline: beam.Pipeline) -> None:
        def to_its_end() -> None:
            pipeline.run().wait_until_finish()

        if self._has_workers:
            run_with_workers(to_its_end, self._debug)
        else:
            to_its_end()


def _check_flags(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    """Beam itself only warns, so a mistyped --dry-run would really write."""
    parser.allow_abbrev = False
    if unknown := parser.parse_known_args(arguments.beam_flags)[1]:
        raise SettingsError(
            "neither beam-markdown nor Beam knows the argument "
            f"{describe_unknown(unknown[0], arguments)}. See beam-markdown run --help."
        )


@contextmanager
def unwrapped_errors(debug: bool) -> Iterator[None]:
    """Raise a step's error as itself, and keep Beam from logging its traceback as well.

    Transforms that are made in here name flags in their errors, not keywords.
    """
    logging.basicConfig(level=logging.INFO if debug else logging.WARNING)
    handlers = [] if debug else list(logging.getLogger().handlers)
    for handler in handlers:
        handler.addFilter(_has_no_traceback)
    try:
        with flags_in_errors():
            yield
    except errors.BeamMarkdownError as error:
        raise type(error)(str(error).partition(" [while running ")[0]) from error
    except Exception as error:
        if str(error).startswith("KeyboardInterrupt"):
            raise KeyboardInterrupt from None
        if found := _OUR_ERROR.findall(str(error)):
            raise getattr(errors, found[-1][0], RunError)(found[-1][1]) from error
        cause = f"{type(error).__name__}: " + str(error).strip().rpartition("\n")[2].rstrip(".")
        if _LOST_WORKER.search(str(error)):
            cause = WORKER_DIED
        raise UnforeseenError(f"the pipeline failed: {cause}. Add --debug for details.") from error
    for handler in handlers:  # not on failure, as Beam's threads go on logging after it
        handler.removeFilter(_has_no_traceback)


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info and not _STACK.search(record.getMessage())
