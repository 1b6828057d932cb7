"""Send items in batches, retry what may pass, and account for every one."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TypeVar

from msgspec import Struct

from beam_markdown.delivery.shaping import Shaper
from beam_markdown.mapping.fields import Document, Field, Schema
from beam_markdown.targets.address import Address
from beam_markdown.targets.target import (
    BatchError,
    Item,
    Rejection,
    TargetError,
    TransientTargetError,
)

_T = TypeVar("_T")
_Encoded = tuple[Item, bytes]

BACKOFF_SECONDS = (0.5, 1, 2, 4, 8)


class Refused(Struct):
    path: str
    key: str
    cause: str

    def __str__(self) -> str:
        return f"{self.path}, key {self.key}: {self.cause}"


class Outcome(Struct):
    """With an `outage`, items are neither counted nor refused, and all must be sent again."""

    replace: int = 0
    merge: int = 0
    delete: int = 0
    refused: list[Refused] = []
    outage: str = ""
    due: int = 0  # how many writes were read, to notice an embedder that drops some

    def add(self, other: "Outcome") -> None:
        self.replace += other.replace
        self.merge += other.merge
        self.delete += other.delete
        self.refused += other.refused
        self.due += other.due
        self.outage = self.outage or other.outage


def _attempts() -> Iterator[bool]:
    """Waits between tries, and says whether each is the last."""
    for seconds in BACKOFF_SECONDS:
        yield False
        time.sleep(seconds * random.uniform(0.5, 1))
    yield True


def with_retries(call: Callable[[], _T]) -> _T:
    for is_last in _attempts():
        try:
            return call()
        except TransientTargetError:
            if is_last:
                raise
    raise AssertionError


class Sender:
    """Once the target is down it gives up at once, rather than wait again for every batch.

    As many threads as the target's `requests_at_once` may call `send`.
    """

    def __init__(self, address: Address, schema: Schema, vector_field: str | None) -> None:
        self._address = address
        self._schema = schema
        self._vector_field = vector_field
        self._outage = ""
        self._shaper: Shaper | None = None
        self.target = address.connect()

    def find_shaper(self) -> Shaper | None:
        """Checks the index against the schema. None if there is no index."""
        columns: list[Field] | None = with_retries(lambda: self.target.columns(self._schema.key))
        if columns is None:
            return None
        self._shaper = Shaper(self._schema, columns, self._vector_field)
        self._shaper.check(self.target.any_field_takes_lists)
        if self._vector_field and self._vector_field not in self._shaper.columns:
            raise TargetError(f"it has no field {self._vector_field!r} for the vectors")
        return self._shaper

    def send(self, items: list[Item]) -> Outcome:
        outcome = Outcome(outage=self._outage)
        try:
            if not self._outage:
                self._send(items, outcome)
        except TargetError as error:
            outcome.outage = self._outage = self._address.scrub(error)
        return outcome

    def _send(self, items: list[Item], outcome: Outcome) -> None:
        shaper = self._shaper or self.find_shaper()
        if shaper is None:
            raise TargetError("the index has disappeared")
        by_key = {item.key: item for item in items}
        rejections = self._deliver(items, shaper)
        absent = [by_key[r.key] for r in rejections if r.kind == "absent"]
        if absent and not self._vector_field:  # else they wait for the next run, to be embedded
            replacements = [Item("replace", i.key, i.path, i.document) for i in absent]
            by_key |= {item.key: item for item in replacements}
            rejections = [r for r in rejections if r.kind != "absent"]
            rejections += self._deliver(replacements, shaper)
        for key, cause, _ in rejections:
            outcome.refused.append(Refused(by_key.pop(key).path, key, self._address.scrub(cause)))
        done = Counter(item.operation for item in by_key.values())
        outcome.add(Outcome(done["replace"], done["merge"], done["delete"]))

    def _deliver(self, items: list[Item], shaper: Shaper) -> list[Rejection]:
        rejections: list[Rejection] = []
        for batch in self._batches(items, shaper, rejections):
            rejections += self._post(batch)
        return rejections

    def _batches(
        self, items: list[Item], shaper: Shaper, too_large: list[Rejection]
    ) -> Iterator[list[_Encoded]]:
        target = self.target
        shapes: dict[str, Callable[[Document], Document]] = {
            "replace": shaper.whole,
            "merge": shaper.for_merge,
            "delete": lambda _: {},
        }
        for operation, shape in shapes.items():
            batch: list[_Encoded] = []
            size = 0
            for item in items:
                if item.operation != operation:
                    continue
                shaped = Item(item.operation, item.key, item.path, shape(item.document))
                data = target.encode(shaped)
                if len(data) > target.max_item_bytes:
                    cause = (
                        f"is over the target's {target.max_item_bytes:,} bytes. Use --max-chars."
                    )
                    too_large.append(Rejection(item.key, cause))
                    continue
                if batch and (
                    len(batch) == target.max_items or size + len(data) > target.max_bytes
                ):
                    yield batch
                    batch, size = [], 0
                batch.append((shaped, data))
                size += len(data)
            if batch:
                yield batch

    def _post(self, batch: list[_Encoded]) -> list[Rejection]:
        settled: list[Rejection] = []
        for is_last in _attempts():
            try:
                rejections = with_retries(lambda: self.target.send(batch))  # noqa: B023
            except BatchError as error:
                if len(batch) == 1:
                    return [*settled, Rejection(batch[0][0].key, str(error))]
                half = len(batch) // 2
                return settled + self._post(batch[:half]) + self._post(batch[half:])
            again = {r.key for r in rejections if r.kind == "transient" and not is_last}
            settled += (r for r in rejections if r.key not in again)
            if not again:
                break
            batch = [encoded for encoded in batch if encoded[0].key in again]
        return settled
