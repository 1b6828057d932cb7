"""beam-markdown run."""

import gc
import logging
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from beam_markdown.cli.progress import showing_progress
from beam_markdown.cli.report import Report, describe_output, describe_target, list_problems
from beam_markdown.cli.terminal import say, show, show_json
from beam_markdown.errors import SettingsError


def main(arguments: Namespace) -> int:
    if bool(arguments.target) != bool(arguments.target_index):
        raise SettingsError(
            "give both --target URL and --target-index NAME, the table or index there."
        )
    with showing_progress(arguments.debug):
        with _importing_beam():
            from beam_markdown.cli.launch import launch
        report = launch(arguments)
    if report is None:
        say("The job's graph is built. Nothing was run.")
        return 0
    _print(report, arguments.output, arguments.json)
    summary, allowed = report.summary, report.summary.settings["max_failed_items"]
    if summary.refusal:
        say(f"A real run would stop: {summary.refusal}")
        return 2
    target_failed = report.target and not report.target.is_complete
    return int(bool(0 <= allowed < summary.files.failed or target_failed))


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
        extras = {"target": report.target, "would_delete": report.would_delete}
        show_json(
            summary.to_dict()
            | msgspec.to_builtins({k: v for k, v in extras.items() if v is not None})
        )
    else:
        for stale in report.would_delete or ():
            show(f"would delete {stale['id']} of {stale['metadata_storage_path']}")
        for line in str(summary).split("\n"):
            show(line)
        if not summary.dry_run:
            describe_output(summary, output)
    if report.target:
        describe_target(report.target, quiet=as_json)
