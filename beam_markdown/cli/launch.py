"""Build and run the pipeline of `beam-markdown run`, and fetch its report."""

import io
import tempfile
import time
import uuid
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import Any

import apache_beam as beam
import msgspec
from apache_beam.pvalue import AsList

from beam_markdown.cli.followup import Followup, FollowupReport
from beam_markdown.cli.report import Report
from beam_markdown.cli.runner import Runner, unwrapped_errors
from beam_markdown.documents.options import load_settings
from beam_markdown.errors import BeamMarkdownError, SettingsError
from beam_markdown.mapping.fields import PATH
from beam_markdown.output import state
from beam_markdown.output.folder import Output
from beam_markdown.source.folder import Source
from beam_markdown.stores.location import Location, locate
from beam_markdown.transforms.index import IndexMarkdown

_REPORT = "report.json"


def launch(arguments: Namespace) -> Report | None:
    """None if Beam was asked only to build the graph."""
    runner = Runner(arguments)
    # The storage options go with the locations and not to Beam, whose workers log their options.
    output = locate(arguments.output, "OUTPUT").with_options(vars(arguments))
    followup = Followup(arguments, output)
    settings = load_settings(**followup.options)
    source = Source.at(arguments.source, settings).location.with_options(vars(arguments))
    if runner.is_dataflow and not runner.only_builds and (source.is_local or output.is_local):
        raise SettingsError("Dataflow's workers cannot see this disk. Use gs://, s3:// or azfs://.")
    has_committed = partial(_has_run_since, output, time.time())
    with (
        _scratch(runner, output, vars(arguments)) as scratch,
        unwrapped_errors(arguments.debug, has_committed),
    ):
        pipeline = runner.pipeline()
        summary, reports, deletes = _build(pipeline, arguments, followup, source, output, scratch)
        if runner.only_builds:
            pipeline.run()
            return None
        summary | "Report" >> beam.Map(_write_report, scratch, reports, deletes)
        runner.run(pipeline)
        report = msgspec.json.decode(scratch.store.read(_REPORT), type=Report)
        if arguments.dry_run:
            report.followup = followup.estimate(scratch)
        return report


def _has_run_since(output: Location, moment: float) -> bool:
    with suppress(OSError, BeamMarkdownError):
        started = Output(output).require_latest().summary.started
        return datetime.fromisoformat(started).timestamp() >= moment
    return False


def _build(
    pipeline: beam.Pipeline,
    arguments: Namespace,
    followup: Followup,
    source: Location,
    output: Location,
    scratch: Location,
) -> tuple[Any, Any, Any]:
    indexed = pipeline | IndexMarkdown(
        source,
        output,
        format=arguments.format,
        max_shrink=arguments.max_shrink,
        dry_run_in=scratch if arguments.dry_run else None,
        read_changes=arguments.dry_run,
        **followup.options,
    )
    reports = deletes = None
    if followup.has_work and not arguments.dry_run:
        reports = AsList(followup.in_pipeline(indexed.summary))
    if arguments.dry_run:
        deletes = AsList(indexed.changes | "Deletes" >> beam.FlatMap(_if_delete))
    return indexed.summary, reports, deletes


def _if_delete(change: Any) -> list[tuple[str, str]]:
    return [(change[PATH], change["id"])] if change["action"] == "delete" else []


def _write_report(summary: Any, scratch: Any, reports: Any, deletes: Any) -> None:
    listed = None if deletes is None else [{"id": key, PATH: path} for path, key in sorted(deletes)]
    report = Report(summary, reports[0] if reports else FollowupReport(), listed)
    scratch.store.put(_REPORT, io.BytesIO(msgspec.json.encode(report)))


@contextmanager
def _scratch(runner: Runner, output: Location, storage: dict[str, Any]) -> Iterator[Location]:
    """A folder that both the workers and the command can reach."""
    if runner.is_local or runner.only_builds or output.is_local:
        # The workers of an interrupted run may still be writing there.
        with tempfile.TemporaryDirectory(
            prefix="beam-markdown-", ignore_cleanup_errors=True
        ) as folder:
            yield Location(folder)
        return
    if not runner.temp_location:
        raise SettingsError(
            "this runner needs --temp_location, a folder that its workers can reach."
        )
    url = f"{runner.temp_location.rstrip('/')}/beam-markdown-{uuid.uuid4().hex}"
    scratch = locate(url, "--temp_location").with_options(storage)
    yield scratch
    store = scratch.store
    list(store.each(store.delete, [_REPORT, state.DRY_RUN_COMMIT, *store.sizes(state.DATA)]))
