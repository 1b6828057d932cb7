"""The whole job."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Unpack

import apache_beam as beam
import msgspec
from apache_beam.pvalue import AsIter, AsSingleton

from beam_markdown.choices import Format
from beam_markdown.documents.splitter import Splitter
from beam_markdown.errors import Failure
from beam_markdown.indexing import commit, settle
from beam_markdown.indexing.plan import (
    Job,
    Plan,
    Tally,
    plan_run,
    route_listing,
    route_state,
    start_run,
)
from beam_markdown.indexing.rewrite import ShardResult
from beam_markdown.indexing.shrinkage import DEFAULT_MAX_SHRINK
from beam_markdown.indexing.update import decode_entries, update_shard
from beam_markdown.output.state import Commit
from beam_markdown.output.summary import Summary
from beam_markdown.source.folder import Listing, Source
from beam_markdown.stores.location import Path, locate
from beam_markdown.transforms.background import Background
from beam_markdown.transforms.common import Spread, check_runner, configured, count
from beam_markdown.transforms.keywords import ReadOptions, Wording, check_keywords
from beam_markdown.transforms.listing import ListFiles


class Indexed(NamedTuple):
    """`changes` and `summary` appear only once the run is committed and published."""

    changes: Any
    failures: Any
    summary: Any


class RunJob(beam.PTransform):
    """One run of a `Job`. Out: `Indexed`."""

    def __init__(self, job: Job, *, read_changes: bool) -> None:
        super().__init__()
        self._job = job
        self._read_changes = read_changes

    def expand(self, begin: Any) -> Any:
        pipeline = begin.pipeline
        check_runner(pipeline)
        job = _configured_job(self._job, pipeline)
        start = pipeline | "Start" >> beam.Impulse() | "Open" >> beam.Map(lambda _: start_run(job))
        plan, results = start | "Update" >> _UpdateShards(job)
        if Splitter(job.source.settings).keys_come_from_data:
            results = (plan, results) | "Settle keys" >> _SettleKeys()
        synced = results | "Sync" >> beam.ParDo(_Sync(), AsSingleton(plan))
        done = plan | "Commit" >> beam.Map(commit.commit_run, AsIter(synced))
        if not job.dry_run_in:
            done = done | "Publish" >> _Publish(job)
        changes = None
        if self._read_changes:
            changes = (
                done
                | "Find change files" >> Spread(commit.change_files, job)
                | "Read changes"
                >> beam.FlatMap(commit.read_changes, job).with_output_types(dict[str, Any])
            )
        failures = results | "Failures" >> beam.FlatMap(_failures)
        return Indexed(changes, failures, done | "Summary" >> beam.Map(_count_summary))


class IndexMarkdown(RunJob):
    """Bring `output` up to date with the folder `source`. Out: `Indexed`.

    The guards and the commit are steps of the pipeline: a refused run fails it, and retried or
    duplicated bundles commit once.

    Args:
        format: "jsonl" (the default) or "avro".
        max_shrink: The share of files or documents that a run may lose. 1 allows anything.
        new_settings: Go on although a keyword that the last run was given is left out.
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
        dry_run_in: Path | None = None,
        read_changes: bool = True,
        **options: Unpack[ReadOptions],
    ) -> None:
        check_keywords("IndexMarkdown", options, ReadOptions)
        with Wording():
            job = Job.from_options(
                source,
                output,
                format=format,
                max_shrink=max_shrink,
                new_settings=new_settings,
                options=options,
            )
            if dry_run_in is not None:
                job = msgspec.structs.replace(job, dry_run_in=locate(dry_run_in, "dry_run_in"))
        super().__init__(job, read_changes=read_changes)


def _configured_job(job: Job, pipeline: beam.Pipeline) -> Job:
    return msgspec.structs.replace(
        job,
        source=Source(configured(job.source.location, pipeline), job.source.settings),
        output=configured(job.output, pipeline),
        dry_run_in=job.dry_run_in and configured(job.dry_run_in, pipeline),
    )


class _UpdateShards(beam.PTransform):
    """Groups the listing and the previous state by the shard of their parent path.

    One step routes both, because the local runner deadlocks on a Flatten among side inputs.
    """

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, start: Any) -> Any:
        listings = start | "List" >> ListFiles(self._job.source)
        tallies = listings | "Tally" >> beam.Map(Tally.of)
        plan = start | "Plan" >> beam.Map(plan_run, self._job, AsIter(tallies))
        shared = AsSingleton(plan)
        return plan, (
            listings
            | "Pack" >> beam.Map(_pack)
            | "Route" >> beam.FlatMap(_route, shared, AsIter(start))
            | "Group by shard" >> beam.GroupByKey()
            | "Split and diff" >> beam.Map(_update, shared)
        )


def _pack(listing: Listing) -> tuple[bytes, bool]:
    return msgspec.msgpack.encode(listing.entries), listing.is_first


def _route(packed: Any, plan: Plan, start: Any) -> Iterator[tuple[int, Any]]:
    entries, is_first = packed
    yield from route_listing(decode_entries(entries), plan)
    if is_first:
        yield from route_state(next(iter(start)), plan)


def _update(group: Any, plan: Plan) -> ShardResult:
    result = update_shard(group[0], group[1], plan)
    count("shards_updated")
    return result


class _SettleKeys(beam.PTransform):
    def expand(self, inputs: Any) -> Any:
        plan, results = inputs
        shared = AsSingleton(plan)
        changed = results | "Changed" >> beam.FlatMap(lambda result: [True] * bool(result.changes))
        contests = (
            results
            | "Claim" >> beam.FlatMap(settle.make_claims, shared, AsIter(changed))
            | "Group by key" >> beam.GroupByKey()
            | "Find contests" >> beam.MapTuple(lambda _, claims: settle.contests_in(claims))
        )
        verdicts = plan | "Decide" >> beam.FlatMap(
            settle.route_verdicts, AsIter(contests)
        ).with_output_types(tuple[int, Any])
        return results | "Apply" >> beam.Map(_settle, shared, beam.pvalue.AsMultiMap(verdicts))


def _settle(result: ShardResult, plan: Plan, verdicts: Any) -> ShardResult:
    for shard_verdicts in verdicts[result.shard]:
        return settle.settle_shard(result, shard_verdicts, plan)
    return result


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
            | "Plan" >> Spread(commit.plan_transfers, job)
            | "Transfer" >> beam.Map(commit.transfer, job)
        )
        # The side input makes this wait for every transfer.
        return committed | "Finish" >> beam.Map(
            lambda done, _: commit.finish_run(done, job), AsIter(copied)
        )


def _failures(result: ShardResult) -> list[Failure]:
    return result.failures


def _count_summary(done: Commit) -> Summary:
    for group in ("files", "documents"):
        for name, amount in msgspec.structs.asdict(getattr(done.summary, group)).items():
            count(f"{group}_{name}", amount)
    return done.summary
