"""Build and run the pipeline of `beam-markdown run`, and fetch its report."""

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
from beam_markdown.cli.report import Report
from beam_markdown.cli.runner import Runner, unwrapped_errors
from beam_markdown.errors import BeamMarkdownError, RunError, SettingsError, UnfinishedRunError
from beam_markdown.indexing.commit import after_commit
from beam_markdown.indexing.plan import Job, new_attempt
from beam_markdown.indexing.progress import MAY_HAVE_COMMITTED
from beam_markdown.mapping.fields import PATH
from beam_markdown.output import state
from beam_markdown.output.folder import Output
from beam_markdown.stores.location import Location, locate
from beam_markdown.transforms.index import RunJob

_REPORT = "report.json"
_COMMITS_SEARCHED = 100
_FOLLOWS_IN_PROCESS = False


def launch(arguments: Namespace) -> Report | None:
    """None if Beam was asked only to build the graph."""
    runner = Runner(arguments)
    job, followup = read_job(arguments)
    is_on_disk = job.source.location.is_local or job.output.is_local
    if runner.is_dataflow and not runner.only_builds and is_on_disk:
        raise SettingsError("Dataflow's workers cannot see this disk. Use gs://, s3:// or azfs://.")
    # With Beam's flags there may be workers to share the work. Without, more steps only cost time.
    follows_in_pipeline = (
        followup.has_work
        and not arguments.dry_run
        and (bool(arguments.beam_flags) or not _FOLLOWS_IN_PROCESS)
    )
    with _scratch(runner, job.output, vars(arguments)) as scratch:
        job = replace(
            job,
            dry_run_in=scratch if arguments.dry_run else None,
            attempt=None if runner.only_builds else new_attempt(),
        )
        with _telling_of_commit(job), unwrapped_errors(arguments.debug, lambda: False):
            pipeline = runner.pipeline()
            _build(pipeline, job, followup if follows_in_pipeline else None, scratch)
            if runner.only_builds:
                pipeline.run()
                return None
            runner.run(pipeline)
            report = msgspec.json.decode(scratch.store.read(_REPORT), type=Report)
        if arguments.dry_run:
            report.followup = followup.estimate(scratch)
    if followup.has_work and not arguments.dry_run and not follows_in_pipeline:
        with after_commit(job.output):
            report.followup = followup.in_process()
    return report


@contextmanager
def _telling_of_commit(job: Job) -> Iterator[None]:
    """Any step can fail, and a worker can die, so OUTPUT says whether this attempt committed."""
    try:
        yield
    except UnfinishedRunError:
        raise
    except BeamMarkdownError as error:
        try:
            has_committed = _has_committed(job)
        except (OSError, BeamMarkdownError):
            if str(error).startswith("the pipeline failed"):  # our own steps say what they did
                raise RunError(f"{error} {MAY_HAVE_COMMITTED}") from error
            raise error from None
        if has_committed:
            message = str(error).removesuffix(MAY_HAVE_COMMITTED).rstrip()
            raise UnfinishedRunError(message) from error
        raise


def _has_committed(job: Job) -> bool:
    if not job.attempt or job.dry_run_in:
        return False
    output = Output(job.output)
    recent = output.runs(state.COMMITS)[:-_COMMITS_SEARCHED:-1]
    return any(output.commit_by(job.attempt, run) for run in recent)


def _build(pipeline: beam.Pipeline, job: Job, followup: Followup | None, scratch: Location) -> None:
    indexed = pipeline | "IndexMarkdown" >> RunJob(job, read_changes=bool(job.dry_run_in))
    reports = deletes = None
    if followup:
        reports = AsList(followup.in_pipeline(indexed.summary))
    if job.dry_run_in:
        deletes = AsList(indexed.changes | "Deletes" >> beam.FlatMap(_if_delete))
    if job.attempt:  # a stored graph has nobody to report to
        indexed.summary | "Report" >> beam.Map(_write_report, scratch, reports, deletes)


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
