"""A whole run in this process: the steps of the Beam graph, without Beam."""

from collections.abc import Iterable
from functools import partial

from msgspec import msgpack
from msgspec.structs import replace

from beam_markdown.indexing import commit, settle
from beam_markdown.indexing.grouping import group_by_key
from beam_markdown.indexing.job import Job
from beam_markdown.indexing.partial import look_at
from beam_markdown.indexing.plan import Plan, Start, Tally, plan_run, start_run
from beam_markdown.indexing.rewrite import ShardResult
from beam_markdown.indexing.routing import ShardInput, decode_entries, pack, route_state
from beam_markdown.indexing.update import update_shard
from beam_markdown.output.state import Commit
from beam_markdown.source.folder import Listing


def run_in_process(job: Job, only: Iterable[str] | None = None) -> Commit:
    """`only` makes it a partial run, over those names below SOURCE.

    Raises UnfinishedRunError if it fails after the commit, and RunError if before.
    """
    job = replace(job, only=only is not None)
    job.check()
    start = start_run(job)
    if start.base and start.is_partial:
        listings = look_at(only or (), job, start.base)
    else:
        listings = job.source.walk_all()
    plan, shards = _route(listings, start, job)
    results: Iterable[ShardResult] = (
        update_shard(shard, shards.pop(shard), plan) for shard in sorted(shards)
    )
    if plan.keys_come_from_data:
        results = _settle_keys(list(results), plan)
    # One shard waits for the disk while the next is split.
    synced = job.output.store.each(partial(commit.ready_to_commit, plan=plan), results, at_once=2)
    done = commit.commit_run(plan, list(synced))
    if done.attempt == plan.attempt and not job.dry_run_in:
        for task in commit.plan_transfers(done, job):
            commit.transfer(task, job)
        commit.finish_run(done, job)
    return done


def _route(
    listings: Iterable[Listing], start: Start, job: Job
) -> tuple[Plan, dict[int, list[ShardInput]]]:
    # Entries wait for the plan as bytes, which take a third of the memory.
    listed = [(Tally.of(listing), msgpack.encode(listing.entries)) for listing in listings]
    plan = plan_run(start, job, [tally for tally, _ in listed])
    base_url, count = job.source.base_url, plan.shard_count
    packs = [item for _, data in listed for item in pack(decode_entries(data), base_url, count)]
    stored = route_state(start, plan, {shard for shard, _ in packs}, range(count))
    routed: list[tuple[int, ShardInput]] = [*packs, *stored]
    return plan, group_by_key(routed)


def _settle_keys(results: list[ShardResult], plan: Plan) -> list[ShardResult]:
    added = [result.added_keys for result in results]
    claims = group_by_key(c for result in results for c in settle.make_claims(result, plan, added))
    verdicts = dict(settle.route_verdicts(plan, map(settle.contests_in, claims.values())))
    return [
        settle.settle_shard(result, verdicts[result.shard], plan)
        if result.shard in verdicts
        else result
        for result in results
    ]
