"""The whole job."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Unpack

import apache_beam as beam
from apache_beam.metrics.metric import Lineage
from apache_beam.pvalue import AsIter, AsSingleton
from msgspec.structs import asdict, replace

from beam_markdown.choices import Format
from beam_markdown.documents.splitter import Splitter
from beam_markdown.errors import Failure, SettingsError
from beam_markdown.indexing import commit
from beam_markdown.indexing.job import Job, new_attempt
from beam_markdown.indexing.plan import Plan, Start, start_run
from beam_markdown.indexing.rewrite import ShardResult
from beam_markdown.indexing.shrinkage import DEFAULT_MAX_SHRINK
from beam_markdown.output.state import Commit
from beam_markdown.output.summary import Summary
from beam_markdown.source.folder import Source
from beam_markdown.stores.location import Path, locate
from beam_markdown.transforms.background import Background
from beam_markdown.transforms.common import (
    check_runner,
    configured,
    count,
    displayed,
    refuse_input,
    report_lineage,
    require_input,
)
from beam_markdown.transforms.keywords import ReadOptions, Wording, check_keywords
from beam_markdown.transforms.listing import ListFiles
from beam_markdown.transforms.shards import ListPaths, SettleKeys, UpdateShards

# These options store the graph, to be launched any number of times.
_STORES_GRAPH = ("template_location", "output_executable_path")


class Indexed(NamedTuple):
    """`changes` and `summary` appear only once the run is committed and published."""

    changes: Any
    failures: Any
    summary: Any


class RunJob(beam.PTransform):
    """One run of a `Job`. In: paths, if the job is partial. Out: `Indexed`."""

    def __init__(self, job: Job, *, read_changes: bool) -> None:
        super().__init__()
        self._job = job
        self._read_changes = read_changes
        self._wording = Wording()

    def display_data(self) -> dict[str, Any]:
        job = self._job
        shown = {"source": job.source.location.url, "output": job.output.url, "format": job.format}
        shown |= {"dry_run_in": job.dry_run_in.url} if job.dry_run_in else {}
        policy = {"max_shrink": job.max_shrink, "only": job.only}
        return shown | policy | displayed(job.source.settings)

    def expand(self, begin: Any) -> Any:
        pipeline, wording = begin.pipeline, self._wording
        self._check_input(begin)
        job = _configured_job(self._job, pipeline)
        options = pipeline.options.get_all_options()
        opener = _Open(job, wording, is_stored=any(map(options.get, _STORES_GRAPH)))
        start = pipeline | "Start" >> beam.Impulse() | "Open" >> opener
        if job.only:
            listings = (start, begin) | "List" >> ListPaths(job, wording)
        else:
            listings = start | "List" >> ListFiles(job.source)
        plan, results = (start, listings) | "Update" >> UpdateShards(job, wording)
        if Splitter(job.source.settings).keys_come_from_data:
            results = (plan, results) | "Settle keys" >> SettleKeys()
        synced = results | "Sync" >> beam.ParDo(_Sync(), AsSingleton(plan))
        done = plan | "Commit" >> beam.Map(_commit, AsIter(synced), wording)
        if not job.dry_run_in:
            done = done | "Publish" >> _Publish(job)
        return Indexed(
            done | "Changes" >> _ReadChanges(job) if self._read_changes else None,
            results | "Failures" >> beam.FlatMap(_failures, wording),
            done | "Summary" >> beam.Map(_count_summary),
        )

    def _check_input(self, begin: Any) -> None:
        check_runner(begin.pipeline)
        if not self._job.only:
            refuse_input(begin, "IndexMarkdown", " To update just these paths, add only=True.")
            return
        require_input(begin, "IndexMarkdown with only=True", "paths")
        if not begin.is_bounded:
            raise SettingsError(
                "IndexMarkdown makes one commit, so it cannot take an unbounded PCollection. "
                "Start a pipeline for each batch of paths, or use `beam-markdown watch`."
            )


class IndexMarkdown(RunJob):
    """Bring `output` up to date with the folder `source`. Out: `Indexed`.

    In: nothing, or with `only`, a bounded PCollection of paths.

    The guards and the commit are steps of the pipeline: a refused run fails it, and retried or
    duplicated bundles commit once.

    Args:
        format: "jsonl" (the default) or "avro".
        max_shrink: The share of files or documents that a run may lose. 1 allows anything.
        new_settings: Go on although a keyword that the last run was given is left out.
        only: Look only at the files or folders that the input names. Each is relative to `source`,
            or a whole path or URL below it. One that is gone is deleted.
        dry_run_in: A folder in which to stage the run's files. `output` is then only read.
        read_changes: False saves reading the changes back, and leaves `Indexed.changes` None.
    """

    def __init__(
        self,
        source: Path,
        output: Path,
        *,
        format: Format | None = None,
        max_shrink: float = DEFAULT_MAX_SHRINK,
        new_settings: bool = False,
        only: bool = False,
        dry_run_in: Path | None = None,
        read_changes: bool = True,
        **options: Unpack[ReadOptions],
    ) -> None:
        check_keywords("IndexMarkdown", options, ReadOptions)
        if not isinstance(only, bool):
            raise SettingsError(
                "only= is True or False. The paths are the input, as in "
                "`pipeline | beam.Create(paths) | IndexMarkdown(source, output, only=True)`."
            )
        with Wording():
            job = Job.from_options(
                source,
                output,
                format=format,
                max_shrink=max_shrink,
                new_settings=new_settings,
                options=options,
            )
            staging = None if dry_run_in is None else locate(dry_run_in, "dry_run_in")
        super().__init__(replace(job, only=only, dry_run_in=staging), read_changes=read_changes)


def _configured_job(job: Job, pipeline: beam.Pipeline) -> Job:
    return replace(
        job,
        source=Source(configured(job.source.location, pipeline), job.source.settings),
        output=configured(job.output, pipeline),
        dry_run_in=job.dry_run_in and configured(job.dry_run_in, pipeline),
    )


class _Open(beam.ParDo):
    """Starts the run, under the same attempt however often a runner computes this step.

    So the attempt is drawn when the graph is serialized, which happens anew for each `run()` of
    a pipeline. A stored graph is serialized once for all its launches, so its worker draws one.
    """

    def __init__(self, job: Job, wording: Wording, *, is_stored: bool) -> None:
        super().__init__(_StartRun(job, wording))
        self._is_stored = is_stored

    def to_runner_api_parameter(self, *arguments: Any, **keywords: Any) -> Any:
        self.fn.attempt = None if self._is_stored else new_attempt()
        return super().to_runner_api_parameter(*arguments, **keywords)


class _StartRun(beam.DoFn):
    def __init__(self, job: Job, wording: Wording) -> None:
        self._job, self._wording = job, wording
        self.attempt: str | None = None

    def process(self, _: Any) -> Iterable[Start]:
        job = self._job
        report_lineage(Lineage.sources(), job.source.top_url)
        report_lineage(Lineage.sinks(), (job.dry_run_in or job.output).url)
        with self._wording:
            return [start_run(replace(job, attempt=job.attempt or self.attempt))]


class _Sync(beam.DoFn):
    """Waits for the disk in the background, while the next shard is split."""

    def start_bundle(self) -> None:
        self._syncs = Background(at_once=2)

    def process(self, result: ShardResult, plan: Plan) -> Iterable[Any]:
        return self._syncs.submit(commit.ready_to_commit, result, plan)

    def finish_bundle(self) -> Iterable[Any]:
        return self._syncs.finish()


class _Publish(beam.PTransform):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, committed: Any) -> Any:
        job = self._job
        copied = (
            committed
            | "Plan" >> beam.FlatMap(commit.plan_transfers, job)
            | "Share" >> beam.Reshuffle()
            | "Transfer" >> beam.Map(commit.transfer, job)
        )
        # The side input makes this wait for every transfer.
        return committed | "Finish" >> beam.Map(
            lambda done, _: commit.finish_run(done, job), AsIter(copied)
        )


class _ReadChanges(beam.PTransform):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, published: Any) -> Any:
        read = beam.FlatMap(commit.read_changes, self._job).with_output_types(dict[str, Any])
        return (
            published
            | "Find files" >> beam.FlatMap(commit.change_files, self._job)
            | "Share" >> beam.Reshuffle()
            | "Read" >> read
        )


def _commit(plan: Plan, results: Any, wording: Wording) -> Commit:
    with wording:
        return commit.commit_run(plan, results)


def _failures(result: ShardResult, wording: Wording) -> list[Failure]:
    return list(map(wording.failure, result.failures))


def _count_summary(done: Commit) -> Summary:
    for group in ("files", "documents"):
        for name, amount in asdict(getattr(done.summary, group)).items():
            count(f"{group}_{name}", amount)
    return done.summary
