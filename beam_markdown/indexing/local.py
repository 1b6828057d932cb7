"""A whole run in this process: the steps of the Beam graph, without Beam."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

from beam_markdown.documents.splitter import Splitter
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
from beam_markdown.indexing.update import update_shard
from beam_markdown.output.state import Commit

_T = TypeVar("_T")


def run_in_process(job: Job) -> Commit:
    """Raises UnfinishedRunError if it fails after the commit, and RunError if before."""
    job.check()
    start = start_run(job)
    listings = list(job.source.walk_all())
    plan = plan_run(start, job, map(Tally.of, listings))
    routed = [item for listing in listings for item in route_listing(listing.entries, plan)]
    shards = _grouped([*routed, *route_state(start, plan)])
    results = [update_shard(shard, items, plan) for shard, items in shards.items()]
    if Splitter(job.source.settings).keys_come_from_data:
        results = _settle_keys(results, plan)
    done = commit.commit_run(plan, [commit.ready_to_commit(result, plan) for result in results])
    if not job.dry_run_in:
        for task in commit.plan_transfers(done, job):
            commit.transfer(task, job)
        commit.finish_run(done, job)
    return done


def _settle_keys(results: list[ShardResult], plan: Plan) -> list[ShardResult]:
    changed = [bool(result.changes) for result in results]
    claims = _grouped(c for result in results for c in settle.make_claims(result, plan, changed))
    verdicts = dict(settle.route_verdicts(plan, map(settle.contests_in, claims.values())))
    return [
        settle.settle_shard(result, verdicts[result.shard], plan)
        if result.shard in verdicts
        else result
        for result in results
    ]


def _grouped(pairs: Iterable[tuple[int, _T]]) -> dict[int, list[_T]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
