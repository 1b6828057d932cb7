"""beam-markdown run."""

import gc
import logging
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from beam_markdown.cli.in_process import commit, dry_run, follow
from beam_markdown.cli.job import read_job
from beam_markdown.cli.paths import named_paths
from beam_markdown.cli.progress import showing_progress
from beam_markdown.cli.report import Report, print_report
from beam_markdown.cli.terminal import print_message


def main(arguments: Namespace) -> int:
    with showing_progress(arguments.debug):
        report = _on_beam(arguments) if arguments.beam_flags else _in_process(arguments)
    if report is None:
        print_message("The job's graph is built. Nothing was run.")
        return 0
    print_report(report, arguments.output, arguments.json)
    summary, allowed = report.summary, report.summary.settings["max_failed_items"]
    if summary.refusal:
        print_message(f"A real run would stop: {summary.refusal}")
        return 2
    return int(0 <= allowed < summary.files.failed or not report.followup.is_complete)


def _in_process(arguments: Namespace) -> Report:
    """Beam's local runner would take the same steps on one thread, after a second's start."""
    with _uncollected():  # it imports the target's client
        job, followup = read_job(arguments)
    names = named_paths(arguments, job.source)
    if arguments.dry_run:
        return dry_run(job, names, followup)
    done = commit(job, names)
    return Report(done.summary, follow(job, followup), None)


def _on_beam(arguments: Namespace) -> Report | None:
    with _importing_beam():
        from beam_markdown.cli.launch import launch
    return launch(arguments)


@contextmanager
def _importing_beam() -> Iterator[None]:
    logging.disable(logging.WARNING)  # it warns of connectors that we do not use
    try:
        with _uncollected(), warnings.catch_warnings(action="ignore"):  # and so do their libraries
            yield
    finally:
        logging.disable(logging.NOTSET)


@contextmanager
def _uncollected() -> Iterator[None]:
    """A library's many objects all stay, so collecting them, now or at the exit, is wasted time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
