"""Work out what a target still needs, from its cursor and the committed changes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from beam_markdown.documents.schema import Schema
from beam_markdown.errors import UnfinishedRunError
from beam_markdown.job.indexes import ensure_index
from beam_markdown.job.plan import LISTED_PROBLEMS
from beam_markdown.storage import state
from beam_markdown.storage.codec import Layout
from beam_markdown.storage.cursors import MAX_RETRIES, Cursor, read_cursor, write_cursor
from beam_markdown.storage.location import Location
from beam_markdown.storage.output import Output, storage_faults
from beam_markdown.storage.parts import read_parts
from beam_markdown.storage.state import Commit, Part, run_file, shard_of
from beam_markdown.targets.address import Address
from beam_markdown.targets.sender import Outcome, Refused, Sender
from beam_markdown.targets.target import Item, Operation, TargetError, Vector

_ITEMS_PER_SEND = 4000
_CHARACTERS_PER_SEND = 32 * 2**20


class Destination(Struct, frozen=True):
    """`model` names what fills `vector`; when it changes, everything is embedded again."""

    output: Location
    address: Address
    definition: Mapping[str, Any] | None = None
    model: str | None = None
    vector: Vector | None = None

    def sender(self, schema: Schema) -> Sender:
        return Sender(self.address, schema, self.vector.field if self.vector else None)


class Delivery(Struct):
    """With a `problem`, nothing is sent."""

    destination: Destination
    run: int
    schema: Schema
    cursor: Cursor | None = None
    unsent_fields: list[str] = []
    problem: str = ""


class ShardTask(Struct):
    """One shard's parts, the change files that may mention it, oldest first, and its retries."""

    shard: int
    shard_count: int
    parts: list[Part]
    layouts: dict[str, Layout]
    change_files: list[tuple[str, Layout]]
    retry: dict[str, str]


class Touched(Struct):
    """Changed keys: those that are `live`, and those that are `gone`, with their paths."""

    live: list[str] = []
    gone: dict[str, str] = {}


class TargetReport(Struct, kw_only=True):
    """What a target was sent. `refused` holds the first hundred of the `failed` items."""

    target: str
    run: int
    written: int
    merged: int
    deleted: int
    failed: int
    refused: list[Refused]
    unsent_fields: list[str]
    problem: str

    @property
    def is_complete(self) -> bool:
        return not self.failed and not self.problem

    def require_complete(self) -> "TargetReport":
        """For pipelines that should fail when their target is behind."""
        if not self.is_complete:
            cause = self.problem or f"{self.failed:,} items were refused, as {self.refused[0]}"
            raise UnfinishedRunError(f"{self.target} is behind run {self.run}: {cause}")
        return self

    def __str__(self) -> str:
        return (
            f"{self.written:,} written, {self.merged:,} merged, {self.deleted:,} deleted, "
            f"{self.failed:,} failed ({self.target})"
        )


def open_delivery(destination: Destination) -> tuple[Delivery, list[ShardTask]]:
    with storage_faults(destination.output, UnfinishedRunError):
        output = Output(destination.output)
        commit = output.latest_published()
        delivery = Delivery(destination, commit.run, commit.layouts[commit.layout].schema)
        try:
            delivery.cursor = _open_cursor(output, commit, delivery)
        except TargetError as error:
            delivery.problem = destination.address.scrub(error)
            return delivery, []
        return delivery, _plan_tasks(output, commit, delivery.cursor)


def _open_cursor(output: Output, commit: Commit, delivery: Delivery) -> Cursor:
    """Whatever calls for a full load is recorded before the target is touched."""
    destination, name = delivery.destination, repr(delivery.destination.address)
    stored = read_cursor(output, name)
    cursor = stored or Cursor(target=name, acknowledged=commit.run, sent=commit.run)
    if cursor.model and not destination.model:
        raise TargetError(
            f"it holds vectors of {cursor.model}, which a run with no embedder would wipe. "
            "Update it through the pipeline that embeds"
        )
    if destination.model and not delivery.schema.content:
        raise TargetError("there is no text to embed: no field holds the sections' content")
    sender = destination.sender(delivery.schema)
    with closing(sender.target):
        shaper = sender.find_shaper()
        if shaper is None:
            cursor = replace(cursor, is_loaded=False)
            write_cursor(output, cursor)
            shaper = ensure_index(
                sender, output, commit, destination.vector, destination.definition
            )
    delivery.unsent_fields = shaper.unsent
    columns = shaper.all_columns
    if cursor.model != destination.model or shaper.columns.keys() - cursor.columns:
        cursor = replace(cursor, is_loaded=False)
    cursor = replace(cursor, model=destination.model, columns=columns)
    if cursor != stored:
        write_cursor(output, cursor)
    return cursor


def _plan_tasks(output: Output, commit: Commit, cursor: Cursor) -> list[ShardTask]:
    count = commit.shard_count
    tasks = [ShardTask(shard, count, [], commit.layouts, [], {}) for shard in range(count)]
    for part in commit.parts:
        tasks[part.shard].parts.append(part)
    for run in range(cursor.sent + 1, commit.run + 1):
        past = output.read_sealed(run_file(state.COMMITS, run), Commit)
        for past_shard, name in zip(past.changes, past.change_files(), strict=True):
            for shard in range(past_shard, count, past.shard_count):
                tasks[shard].change_files.append((name, past.layouts[past.layout]))
    for key, path in cursor.retry.items():
        tasks[shard_of(path, count)].retry[key] = path
    return [task for task in tasks if task.change_files or task.retry or not cursor.is_loaded]


def read_items(task: ShardTask, delivery: Delivery) -> Iterator[list[Item] | tuple[int, Touched]]:
    """The shard's writes, in batches. Then its changed keys by their hash, to find the deletes."""
    assert delivery.cursor
    is_full_load = not delivery.cursor.is_loaded
    with storage_faults(delivery.destination.output, UnfinishedRunError):
        output = Output(delivery.destination.output, based_on=delivery.run)
        pending = _pending(task, output)
        paths = {path for _, path in pending.values()}
        touched: dict[int, Touched] = defaultdict(Touched)
        batch: list[Item] = []
        size = 0
        for reader in read_parts(output, task.layouts, task.parts):
            key_field = reader.layout.schema.key
            for file in reader.files:
                if not is_full_load and file.path not in paths:
                    continue
                average = sum(c[1] for c in file.chunks) // max(sum(c[2] for c in file.chunks), 1)
                for document in reader.documents(file):
                    key = document[delivery.schema.key] = document[key_field]
                    if change := pending.pop(key, None):
                        touched[shard_of(key, task.shard_count)].live.append(key)
                    elif not is_full_load:
                        continue
                    operation = change[0] if change and not is_full_load else "replace"
                    batch.append(Item(operation, key, file.path, document))
                    size += average
                    if len(batch) == _ITEMS_PER_SEND or size > _CHARACTERS_PER_SEND:
                        yield batch
                        batch, size = [], 0
    if batch:
        yield batch
    for key, (_, path) in pending.items():
        touched[shard_of(key, task.shard_count)].gone[key] = path
    yield from touched.items()


def _pending(task: ShardTask, output: Output) -> dict[str, tuple[Operation, str]]:
    """Each changed key's write, should it still exist, and its path. Only moves can merge."""
    pending: dict[str, tuple[Operation, str]] = {k: ("replace", p) for k, p in task.retry.items()}
    for name, layout in task.change_files:
        with output.store.open(name) as file:
            for change in layout.codec.read_changes(file):
                key, path = change["id"], change["metadata_storage_path"]
                if shard_of(path, task.shard_count) == task.shard:
                    merges = (
                        change["action"] == "move" and pending.get(key, ("merge",))[0] == "merge"
                    )
                    pending[key] = "merge" if merges else "replace", path
    return pending


def deletes(groups: Iterable[Touched]) -> list[Item]:
    """A key that left one file may live on in another, and then it stays."""
    live: set[str] = set()
    gone: dict[str, str] = {}
    for touched in groups:
        live.update(touched.live)
        gone |= touched.gone
    return [Item("delete", key, path, {}) for key, path in gone.items() if key not in live]


def close_delivery(delivery: Delivery, outcomes: Iterable[Outcome]) -> TargetReport:
    destination = delivery.destination
    total = Outcome(outage=delivery.problem)
    for outcome in outcomes:
        total.add(outcome)
    lost = total.due - total.replace - total.merge - len(total.refused)
    if lost > 0 and not total.outage:
        total.outage = f"the embedder dropped {lost:,} documents"
    if (total.replace or total.merge or total.delete) and not total.outage:
        with closing(destination.address.connect()) as target:
            try:
                target.refresh()
            except TargetError as error:
                total.outage = destination.address.scrub(error)
    if delivery.cursor and not total.outage and len(total.refused) <= MAX_RETRIES:
        retry = {item.key: item.path for item in total.refused}
        cursor = replace(delivery.cursor, sent=delivery.run, is_loaded=True, retry=retry)
        if not retry:
            cursor.acknowledged = delivery.run
        with storage_faults(destination.output, UnfinishedRunError):
            write_cursor(Output(destination.output), cursor)
    return TargetReport(
        target=repr(destination.address),
        run=delivery.run,
        written=total.replace,
        merged=total.merge,
        deleted=total.delete,
        failed=len(total.refused),
        refused=sorted(total.refused, key=msgspec.structs.astuple)[:LISTED_PROBLEMS],
        unsent_fields=delivery.unsent_fields,
        problem=total.outage,
    )
