"""What travels between workers stays small at 100 million files, and packs stay full."""

import pickle
from collections import defaultdict

import pytest
from msgspec.structs import replace

from beam_markdown.documents.settings import Settings
from beam_markdown.errors import Failure
from beam_markdown.indexing import plan as planning
from beam_markdown.indexing.commit import assemble_commit, ready_to_commit
from beam_markdown.indexing.job import Job
from beam_markdown.indexing.plan import Start, Tally, plan_run
from beam_markdown.indexing.rewrite import ShardResult
from beam_markdown.indexing.routing import Stored, decode_entries, route_to_groups, route_to_shards
from beam_markdown.output.folder import seal
from beam_markdown.output.state import Part, StoredFile, shard_of
from beam_markdown.source.folder import FILES_PER_LISTING, Listing, Source
from beam_markdown.stores.location import Location
from beam_markdown.stores.store import Entry
from tests.support.runs import assert_true_to, run

FEW_MEGABYTES = 4 * 10**6
START = Start("0123456789ab", 0, None, "rules")


@pytest.fixture
def plan(tmp_path):
    source = Source(Location("s3://bucket/docs"), Settings())
    job = Job(source, Location("s3://bucket/out"), "jsonl", 0.3, Location(str(tmp_path)))
    return plan_run(START, job, [Tally(10**8, 2000 * 10**8, [], 0, [])])


def test_the_commit_and_the_side_inputs_stay_small(plan):
    def result(shard):
        names = (f"_state/data/000001-{plan.attempt}-{shard:06}-{n:08}.ledger" for n in range(3))
        ledger, records, changes = (StoredFile(name, 10**8, 2**32 - 1) for name in names)
        parts = [Part(shard, plan.layout.id, ledger, records, 25_000, 75_000, 50)]
        failed = [Failure(f"s3://bucket/docs/{shard}/{n}.md", f"{n} is bad") for n in range(50)]
        counts = {"new": 25_000, "read": 25_000, "add": 75_000, "failed": 50}
        return ShardResult(1, shard, parts, parts, {}, changes, counts, failed, [])

    results = [ready_to_commit(result(shard), plan) for shard in range(plan.shard_count)]
    commit = assemble_commit(plan, results, None)
    assert len(seal(commit)) < FEW_MEGABYTES
    assert len(pickle.dumps(replace(START, base=commit))) < FEW_MEGABYTES
    assert sum(len(pickle.dumps(result)) for result in results) < FEW_MEGABYTES


def test_packs_do_not_collapse(plan):
    base_url = plan.job.source.base_url
    entries = [Entry(f"folder/page-{n}.md", 2000, "0" * 32) for n in range(FILES_PER_LISTING)]
    groups = dict(route_to_groups(Listing(entries), base_url))
    assert len(entries) / len(groups) > 200
    received = defaultdict(list)
    # The same pack stands in for those of a hundred listings.
    for shard, item in route_to_shards(5, [groups[5]] * 100, START, plan):
        received[shard].append(item)
    assert set(received) == set(range(5, plan.shard_count, len(groups)))
    packs = [
        (shard, decode_entries(item))
        for shard, items in received.items()
        for item in items
        if not isinstance(item, Stored)
    ]
    routed = [shard_of(base_url + e.name, plan.shard_count) == n for n, pack in packs for e in pack]
    assert routed == [True] * 100 * len(decode_entries(groups[5]))
    assert len(routed) / len(packs) > 200


@pytest.mark.full
def test_a_real_run_with_more_shards_than_groups(source, output, monkeypatch):
    monkeypatch.setattr(planning, "FILES_PER_SHARD", 1)
    monkeypatch.setattr(planning, "MAX_SHARDS", 128)
    run(source.fill({f"{n}.md": "old" for n in range(40)}), output, "--runner=FnApiRunner")
    run(source.fill({f"{n}.md": "new" for n in range(20, 300)}), output, "--runner=FnApiRunner")
    assert 64 < len(output.names("sections/")) <= 128
    assert_true_to(source, output)
