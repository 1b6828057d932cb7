"""beam-markdown run."""

import gc
import logging
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from beam_markdown.cli.progress import showing_progress
from beam_markdown.cli.report import Report, describe_output, list_problems
from beam_markdown.cli.terminal import print_json, print_message, print_result


def main(arguments: Namespace) -> int:
    with showing_progress(arguments.debug):
        with _importing_beam():
            from beam_markdown.cli.launch import launch
        report = launch(arguments)
    if report is None:
        print_message("The job's graph is built. Nothing was run.")
        return 0
    _print(report, arguments.output, arguments.json)
    summary, allowed = report.summary, report.summary.settings["max_failed_items"]
    if summary.refusal:
        print_message(f"A real run would stop: {summary.refusal}")
        return 2
    return int(0 <= allowed < summary.files.failed or not report.followup.is_complete)


@contextmanager
def _importing_beam() -> Iterator[None]:
    gc.disable()  # its many objects all stay, so collecting them is wasted time
    logging.disable(logging.WARNING)  # it warns of connectors that we do not use
    try:
        with warnings.catch_warnings(action="ignore"):  # and so do their libraries
            yield
    finally:
        logging.disable(logging.NOTSET)
        gc.freeze()
        gc.enable()


def _print(report: Report, output: str, as_json: bool) -> None:
    summary = report.summary
    list_problems(summary)
    if as_json:
        extras = {} if report.would_delete is None else {"would_delete": report.would_delete}
        print_json(summary.to_dict() | report.followup.to_dict() | extras)
    else:
        for stale in report.would_delete or ():
            print_result(f"would delete {stale['id']} of {stale['metadata_storage_path']}")
        for line in str(summary).split("\n"):
            print_result(line)
        if not summary.dry_run:
            describe_output(summary, output)
    report.followup.describe(quiet=as_json)
