"""A delivery's steps in this process, for repairs and for runs that need no workers."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import msgspec

from beam_markdown.delivery import lanes
from beam_markdown.delivery.closing import close_delivery
from beam_markdown.delivery.destination import Delivery, Destination
from beam_markdown.delivery.opening import open_delivery
from beam_markdown.delivery.report import TargetReport
from beam_markdown.delivery.sender import Outcome
from beam_markdown.delivery.survey import Task, survey
from beam_markdown.delivery.verdicts import Tally, give_orders, judge_bucket, sum_up
from beam_markdown.embedding.report import EmbeddingReport
from beam_markdown.indexing.grouping import group_by_key


class Comparison(NamedTuple):
    """`orders` are packed, by shard."""

    delivery: Delivery
    orders: dict[int, bytes]
    tally: Tally


def compare(destination: Destination) -> Comparison:
    """What a repair would do. It changes nothing."""
    return _judge(*open_delivery(destination, writes=False))


def deliver(
    destination: Destination, embed: Callable[[], EmbeddingReport] | None = None
) -> TargetReport:
    """`embed` fills OUTPUT's store of vectors, once the index is known to be fit for them."""
    delivery, orders, tally = _judge(*open_delivery(destination))
    if tally.problem:
        return close_delivery(delivery, tally, [], None)
    by_lane = group_by_key((shard % delivery.connections, data) for shard, data in orders.items())
    outcomes = _in_lanes(lanes.remove_files, by_lane.values(), delivery)
    if any(outcome.outage for outcome in outcomes):
        return close_delivery(delivery, tally, outcomes, None)
    embedding = embed() if embed else None
    if not (embedding and embedding.problem):
        outcomes += _in_lanes(lanes.write_shards, by_lane.values(), delivery)
    return close_delivery(delivery, tally, outcomes, embedding)


def _judge(delivery: Delivery, tasks: list[Task]) -> Comparison:
    buckets = group_by_key(pair for task in tasks for pair in survey(task, delivery))
    shards = group_by_key(
        pair for _, facts in _drained(buckets) for pair in judge_bucket(facts, delivery)
    )
    orders, tallies = {}, []
    for shard, findings in _drained(shards):
        given, tally = give_orders(shard, findings, delivery)
        orders[shard] = msgspec.msgpack.encode(given)
        tallies.append(tally)
    return Comparison(delivery, orders, sum_up(delivery, tallies))


def _drained(groups: dict[int, list[bytes]]) -> Iterator[tuple[int, list[bytes]]]:
    """Frees each group as soon as it has been used."""
    return ((key, groups.pop(key)) for key in sorted(groups))


def _in_lanes(
    step: Callable[[Iterable[bytes], Delivery], Outcome],
    work: Iterable[list[bytes]],
    delivery: Delivery,
) -> list[Outcome]:
    pool = ThreadPoolExecutor(delivery.connections)
    try:
        return list(pool.map(lambda packed: step(packed, delivery), work))
    finally:
        pool.shutdown(wait=False)  # an interrupt must not wait for the lanes
