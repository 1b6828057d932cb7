"""`beam-markdown run` with Beam's flags: build and run the pipeline, and fetch its report."""

import io
import tempfile
import uuid
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import apache_beam as beam
import msgspec
from apache_beam.pvalue import AsList
from msgspec.structs import replace

from beam_markdown.cli.followup import Followup, FollowupReport
from beam_markdown.cli.job import read_job
from beam_markdown.cli.outcome import telling_of_commit
from beam_markdown.cli.paths import named_paths
from beam_markdown.cli.report import Report, stale_documents
from beam_markdown.cli.runner import Runner, unwrapped_errors
from beam_markdown.errors import SettingsError
from beam_markdown.indexing.job import Job, new_attempt
from beam_markdown.output import state
from beam_markdown.stores.location import Location, locate
from beam_markdown.transforms.index import RunJob

_REPORT = "report.json"


def launch(arguments: Namespace) -> Report | None:
    """None if Beam was asked only to build the graph."""
    runner = Runner(arguments)
    job, followup = read_job(arguments)
    names = named_paths(arguments, job.source)
    if names is not None and runner.only_builds:
        raise SettingsError("a stored graph would look at the same paths forever. Drop --only.")
    is_on_disk = job.source.location.is_local or job.output.is_local
    if runner.is_dataflow and not runner.only_builds and is_on_disk:
        raise SettingsError("Dataflow's workers cannot see this disk. Use gs://, s3:// or azfs://.")
    follows = followup.has_work and not arguments.dry_run
    with _scratch(runner, job.output, vars(arguments)) as scratch:
        job = replace(
            job,
            dry_run_in=scratch if arguments.dry_run else None,
            only=names is not None,
            attempt=None if runner.only_builds else new_attempt(),
        )
        with telling_of_commit(job), unwrapped_errors(arguments.debug):
            pipeline = runner.pipeline()
            begin = pipeline if names is None else pipeline | "Paths" >> beam.Create(names)
            _build(begin, job, followup if follows else None, scratch)
            if runner.only_builds:
                pipeline.run()
                return None
            runner.run(pipeline)
            report = msgspec.json.decode(scratch.store.read(_REPORT), type=Report)
        if arguments.dry_run:
            report.followup = followup.estimate(scratch)
    return report


def _build(begin: Any, job: Job, followup: Followup | None, scratch: Location) -> None:
    indexed = begin | "IndexMarkdown" >> RunJob(job, read_changes=bool(job.dry_run_in))
    reports = deletes = None
    if followup:
        reports = AsList(followup.in_pipeline(indexed.summary))
    if job.dry_run_in:
        deletes = AsList(
            indexed.changes | "Deletes" >> beam.Filter(lambda change: change["action"] == "delete")
        )
    if job.attempt:  # a stored graph has nobody to report to
        indexed.summary | "Report" >> beam.Map(_write_report, scratch, reports, deletes)


def _write_report(summary: Any, scratch: Any, reports: Any, deletes: Any) -> None:
    listed = None if deletes is None else stale_documents(deletes)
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
