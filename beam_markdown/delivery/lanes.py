"""Carry out orders. A lane is one connection, and works through its shards one by one."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from beam_markdown.delivery.destination import Delivery
from beam_markdown.delivery.marks import Marks
from beam_markdown.delivery.sender import Outcome, Refused, Sender
from beam_markdown.delivery.verdicts import Orders, Verdict, decode_orders
from beam_markdown.errors import RunError
from beam_markdown.indexing.progress import BATCH_SENT, PROGRESS
from beam_markdown.targets.target import Item, TargetError

_ITEMS_PER_SEND = 1000
_BYTES_PER_SEND = 32 * 2**20
_TAKEN = "another writer's document has this key. Delete that one, or use another index"


def remove_files(packed: Iterable[bytes], delivery: Delivery) -> Outcome:
    """Comes first, so that a removed file leaves the index even if no write gets through."""
    removals = (verdict for data in packed for verdict in decode_orders(data).removals)
    return _run_lane(delivery, lambda _: _deletes(removals))


def write_shards(packed: Iterable[bytes], delivery: Delivery) -> Outcome:
    """A file's old sections go only once its new ones have been sent."""

    def items(outcome: Outcome) -> Iterator[tuple[Item, int]]:
        for orders in map(decode_orders, packed):
            yield from _writes(orders, delivery, outcome)
            yield from _deletes(orders.deletes)

    return _run_lane(delivery, items)


def _deletes(verdicts: Iterable[Verdict]) -> Iterator[tuple[Item, int]]:
    return ((Item("delete", verdict.key, verdict.path, {}), 0) for verdict in verdicts)


def _writes(orders: Orders, delivery: Delivery, outcome: Outcome) -> Iterator[tuple[Item, int]]:
    """Each with about its size in bytes."""
    pending = {verdict.key: verdict for verdict in orders.writes if verdict.operation}
    paths = {verdict.path for verdict in pending.values()}
    key_field, everything = delivery.commit.schema.key, delivery.loads_everything
    for reader in delivery.readers(orders.shard) if pending or everything else ():
        own_key = reader.layout.schema.key
        for file in reader.files:
            if not file.chunks or not (everything or file.path in paths):
                continue
            size = sum(c[1] for c in file.chunks) // sum(c[2] for c in file.chunks)
            for document in reader.documents(file):
                key = document[key_field] = document[own_key]
                if everything:
                    yield Item("replace", key, file.path, document), size
                elif (verdict := pending.pop(key, None)) and verdict.operation:
                    yield Item(verdict.operation, key, file.path, document), size
    for verdict in orders.writes:
        if not verdict.operation or verdict.key in pending:
            cause = "is no longer in that file" if verdict.operation else _TAKEN
            outcome.refuse(Refused(verdict.path, verdict.key, cause), can_retry=False)


def _run_lane(
    delivery: Delivery, make_items: Callable[[Outcome], Iterator[tuple[Item, int]]]
) -> Outcome:
    outcome = Outcome()
    batches = _batched(make_items(outcome))
    try:
        if first := next(batches, None):
            with delivery.connected() as target, delivery.output() as output:
                marks = Marks(target, output)

                def check_lease() -> None:
                    if delivery.lease and not (target.fences_writes and delivery.has_index_marks):
                        marks.require_held(delivery.lease, delivery.mark)

                sender = Sender(delivery, target, outcome, check_lease)
                for batch in chain([first], batches):
                    sender.send(batch)
                    PROGRESS.info(BATCH_SENT, len(batch))
    except (TargetError, RunError) as error:
        outcome.outage = delivery.destination.describe(error)
    return outcome


def _batched(items: Iterable[tuple[Item, int]]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    total = 0
    for item, size in items:
        batch.append(item)
        total += size
        if len(batch) == _ITEMS_PER_SEND or total > _BYTES_PER_SEND:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
