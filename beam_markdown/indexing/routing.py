"""Bring each shard's entries and stored parts together.

Entries travel packed, because Beam's cost is per element. A listing that went straight to
thousands of shards would leave a handful in each pack, so it goes to a few groups of shards first.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import msgspec

from beam_markdown.indexing.partial import ENTRIES_PER_ELEMENT
from beam_markdown.indexing.plan import Plan, Start
from beam_markdown.output.state import Part, shard_of
from beam_markdown.source.folder import Listing
from beam_markdown.stores.store import Entry

GROUPS = 64  # a power of two, so that a shard's number gives its group

decode_entries = msgspec.msgpack.Decoder(list[Entry]).decode


class Stored(msgspec.Struct):
    """A shard's parts, as they were before that run."""

    run: int
    parts: list[Part]


ShardInput = bytes | Stored


def route_to_groups(listing: Listing, base_url: str) -> Iterator[tuple[int, bytes]]:
    yield from pack(listing.entries, base_url, GROUPS)
    if listing.is_first:  # a group with no files must still route its shards' state
        yield from ((group, b"") for group in range(GROUPS))


def route_to_shards(
    group: int, packs: Iterable[bytes], start: Start, plan: Plan
) -> Iterator[tuple[int, ShardInput]]:
    touched = set()
    for shard, data in _repack(group, filter(None, packs), plan):
        touched.add(shard)
        yield shard, data
    yield from route_state(start, plan, touched, range(group, plan.shard_count, GROUPS))


def _repack(group: int, packs: Iterable[bytes], plan: Plan) -> Iterator[tuple[int, bytes]]:
    if plan.shard_count <= GROUPS:
        yield from ((group % plan.shard_count, data) for data in packs)
        return
    base_url = plan.job.source.base_url
    entries: list[Entry] = []
    for data in packs:
        entries += decode_entries(data)
        if len(entries) >= ENTRIES_PER_ELEMENT:
            yield from pack(entries, base_url, plan.shard_count)
            entries = []
    yield from pack(entries, base_url, plan.shard_count)


def pack(entries: list[Entry], base_url: str, count: int) -> Iterator[tuple[int, bytes]]:
    """Entries by the hash of their paths, in `count` packs at most."""
    packs = defaultdict(list)
    for entry in entries:
        packs[shard_of(base_url + entry.name, count)].append(entry)
    for number, batch in packs.items():
        yield number, msgspec.msgpack.encode(batch)


def route_state(
    start: Start, plan: Plan, touched: Collection[int], own: range
) -> Iterator[tuple[int, Stored]]:
    """For the `touched` shards, and those among the caller's `own` that must run regardless."""
    shards = set(touched)
    if plan.visits_every_shard:
        shards.update(own)
    elif plan.tally.failed_folders and 0 in own:
        shards.add(0)  # it reports them
    stored = defaultdict(list)
    for part in start.base.parts if start.base and shards else ():
        stored[part.shard].append(part)
    before = start.base.shard_count if start.base else 1
    for shard in sorted(shards):
        yield shard, Stored(start.run, stored[shard % before])
