"""Guard, commit and publish a run."""

import io
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from beam_markdown.documents.schema import Change
from beam_markdown.errors import BeamMarkdownError, Failure, RunError, UnfinishedRunError, cause_of
from beam_markdown.formats.layout import Layout
from beam_markdown.indexing.job import Job
from beam_markdown.indexing.plan import LISTED_PROBLEMS, Plan, empty_source
from beam_markdown.indexing.progress import MAY_HAVE_COMMITTED
from beam_markdown.indexing.rewrite import ShardResult
from beam_markdown.indexing.shrinkage import check_shrinkage
from beam_markdown.mapping.conversion import format_time
from beam_markdown.output import publish, state
from beam_markdown.output.folder import Output, seal, storage_faults
from beam_markdown.output.publish import Transfer
from beam_markdown.output.state import Commit
from beam_markdown.output.summary import DocumentCounts, FileCounts, Summary
from beam_markdown.stores.location import Location

_TRANSFERS_PER_TASK = 128


def ready_to_commit(result: ShardResult, plan: Plan) -> ShardResult:
    """Make a shard's new files durable, and drop from its result what grows with its files."""
    if not plan.job.dry_run_in:
        files = [file for part in result.parts for file in (part.records, part.ledger)]
        with storage_faults(plan.job.output):
            output = plan.committed()
            try:
                for file in (*files, result.changes):
                    if file and plan.has_staged(file):
                        output.sync(file)
            except RunError:
                if not plan.own_commit():
                    raise
    failures = sorted(result.failures)[: plan.problems_per_shard]
    return replace(result, before=[], failures=failures, looked_at=None, added_keys=None)


def commit_run(plan: Plan, shard_results: Iterable[ShardResult]) -> Commit:
    """The run's commit, or the one before if nothing changed and the job then wants none."""
    job = plan.job
    with storage_faults(job.output):
        if standing := plan.own_commit():
            return standing
        results = sorted(shard_results, key=lambda result: result.shard)
        output = plan.committed()
        if any(result.run != plan.run for result in results):
            raise output.overtaken()
        base = None
        if plan.run > 1 and (plan.is_partial or not job.commits_if_unchanged):
            base = output.read_sealed(state.run_file(state.COMMITS, plan.run - 1), Commit)
        commit = assemble_commit(plan, results, base if plan.is_partial else None)
        if refusal := _refusal(commit, plan):
            if not job.dry_run_in:
                plan.stager().discard()
                raise RunError(f"{refusal} To see what would go, add --dry-run.")
            commit.summary.refusal = refusal
        if job.dry_run_in:
            job.dry_run_in.store.put(state.DRY_RUN_COMMIT, io.BytesIO(seal(commit)))
            return commit
        may_skip = not job.commits_if_unchanged and not commit.changes
        if may_skip and base and _essence(base) == _essence(commit):
            plan.stager().discard()
            return base
        return _claim(commit, plan)


def assemble_commit(plan: Plan, results: list[ShardResult], rest: Commit | None) -> Commit:
    """`rest` has the shards and failed folders that a partial run did not visit."""
    layouts = {plan.layout.id: plan.layout}
    parts = [part for result in results for part in result.parts]
    failed_folders = plan.tally.failed_folders
    for result in results:
        layouts |= result.layouts
    if rest:
        visited = {result.shard for result in results}
        parts += [part for part in rest.parts if part.shard not in visited]
        parts.sort(key=lambda part: part.shard)
        by_path = {failure.path: failure for failure in rest.failed_folders + failed_folders}
        failed_folders = sorted(by_path.values())
    # A part that was left alone may know its layout by an id that an earlier release gave it.
    known = plan.layouts | (rest.layouts if rest else {}) | layouts
    ids = {old: layout.id for old, layout in known.items()}
    layouts |= {ids[part.layout]: known[part.layout] for part in parts}
    parts = [replace(part, layout=ids[part.layout]) for part in parts]
    return Commit(
        run=plan.run,
        attempt=plan.attempt,
        rules=plan.rules,
        shard_count=plan.shard_count,
        layout=plan.layout.id,
        layouts=layouts,
        parts=parts,
        changes={result.shard: result.changes for result in results if result.changes},
        failed_folders=failed_folders,
        summary=_summarize(plan, results, sum(part.documents for part in parts)),
    )


def _refusal(commit: Commit, plan: Plan) -> str:
    if plan.is_partial and plan.known_files and not commit.parts and plan.job.max_shrink < 1:
        return str(empty_source(plan.job.source))
    return check_shrinkage(
        files=(commit.summary.files.removed, plan.known_files),
        documents=(plan.known_documents - commit.summary.documents.total, plan.known_documents),
        max_shrink=plan.job.max_shrink,
    )


def _essence(commit: Commit) -> object:
    """Failing files are staged anew by every run, so ledgers are compared by their bytes."""
    summary = commit.summary
    ledgers = [(part.shard, part.ledger.size, part.ledger.crc32) for part in commit.parts]
    job = summary.source, summary.base_url, summary.settings
    return commit.rules, commit.shard_count, ledgers, commit.failed_folders, job


def _claim(commit: Commit, plan: Plan) -> Commit:
    """A write can take effect although its answer is an error, so look before saying it failed."""
    output = plan.committed()
    try:
        return output.commit(commit)
    except OSError as error:
        try:
            standing = output.commit_by(plan.attempt, plan.run)
        except OSError:
            raise RunError(
                f"cannot use OUTPUT {output.url}: {cause_of(error)}. {MAY_HAVE_COMMITTED}"
            ) from error
        if not standing:
            raise
        return standing


@contextmanager
def after_commit(output: Location) -> Iterator[None]:
    """Whatever fails in here, the run stands."""
    try:
        with storage_faults(output):
            yield
    except BeamMarkdownError as error:
        raise UnfinishedRunError(str(error)) from error


def _summarize(plan: Plan, results: list[ShardResult], documents: int) -> Summary:
    tally = plan.tally
    counts = Counter(skipped=tally.skipped, total=documents)
    failures: list[Failure] = []
    warnings = list(tally.warnings)
    for result in results:
        counts.update(result.counts)
        failures += result.failures
        warnings += result.warnings
    source = plan.job.source
    return Summary(
        run=plan.run,
        dry_run=plan.job.dry_run_in is not None,
        started=format_time(datetime.fromtimestamp(plan.started, UTC)),
        seconds=round(time.time() - plan.started, 2),
        source=source.location.url,
        base_url=source.base_url,
        format=plan.job.format,
        settings=source.settings.to_dict(),
        changed_settings=list(plan.previous_settings),
        previous_settings=plan.previous_settings,
        options=None if plan.job.options is None else list(plan.job.options),
        partial=plan.is_partial,
        why_full=plan.why_full,
        files=msgspec.convert(dict(counts), FileCounts),
        documents=msgspec.convert(dict(counts), DocumentCounts),
        failures=sorted(failures)[:LISTED_PROBLEMS],
        warnings=sorted(warnings)[:LISTED_PROBLEMS],
    )


def plan_transfers(commit: Commit, job: Job) -> list[tuple[int, list[Transfer]]]:
    with after_commit(job.output):
        transfers = publish.plan_transfers(Output(job.output), commit)
    starts = range(0, len(transfers), _TRANSFERS_PER_TASK)
    return [(commit.run, transfers[at : at + _TRANSFERS_PER_TASK]) for at in starts]


def transfer(task: tuple[int, list[Transfer]], job: Job) -> int:
    with after_commit(job.output):
        publish.transfer(Output(job.output), *task)
    return len(task[1])


def finish_run(commit: Commit, job: Job) -> Commit:
    with after_commit(job.output):
        publish.finish(Output(job.output), commit)
    return commit


def change_files(commit: Commit, job: Job) -> list[tuple[str, Layout]]:
    layout = commit.layouts[commit.layout]
    files = commit.change_files()
    return [(file.name if job.dry_run_in else name, layout) for name, file in files.items()]


def read_changes(task: tuple[str, Layout], job: Job) -> Iterator[Change]:
    name, layout = task
    with (job.dry_run_in or job.output).store.open(name) as file:
        yield from layout.codec.read_changes(file)
