"""Open and close a delivery to a target: its index, its cursor and its report."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from beam_markdown.delivery.backlog import ShardTask, plan_tasks
from beam_markdown.delivery.indexes import ensure_index
from beam_markdown.delivery.sender import Outcome, Refused, Sender
from beam_markdown.errors import UnfinishedRunError
from beam_markdown.indexing.plan import LISTED_PROBLEMS
from beam_markdown.mapping.fields import Schema
from beam_markdown.output.cursors import MAX_RETRIES, Cursor, read_cursor, write_cursor
from beam_markdown.output.folder import Output, storage_faults
from beam_markdown.output.state import Commit
from beam_markdown.stores.location import Location
from beam_markdown.targets.address import Address
from beam_markdown.targets.target import TargetError, Vector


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
        delivery = Delivery(destination, commit.run, commit.schema)
        try:
            delivery.cursor = _open_cursor(output, commit, delivery)
        except TargetError as error:
            delivery.problem = destination.address.scrub(error)
            return delivery, []
        return delivery, plan_tasks(output, commit, delivery.cursor)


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
