"""Send items over one connection in batches, retry what may pass, and account for every one."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from beam_markdown.delivery.destination import Delivery
from beam_markdown.delivery.vectors import Vectors
from beam_markdown.mapping.fields import Document
from beam_markdown.targets.retry import attempts, with_retries
from beam_markdown.targets.target import BatchError, Item, Rejection, Target, TargetError

MAX_RETRIES = 10_000  # refused items that a cursor can list

_Encoded = tuple[Item, bytes]


class Refused(Struct):
    path: str
    key: str
    cause: str

    def __str__(self) -> str:
        return f"{self.path}, key {self.key}: {self.cause}"


class Outcome(Struct):
    """`refused` lists at most MAX_RETRIES of the `failed`. After an `outage`, nothing was tried."""

    replace: int = 0
    merge: int = 0
    delete: int = 0
    failed: int = 0
    refused: list[Refused] = []
    needs_reconciling: bool = False  # sending the refused keys again would not be enough
    outage: str = ""
    filled: set[str] = set()

    def add(self, other: "Outcome") -> None:
        self.replace += other.replace
        self.merge += other.merge
        self.delete += other.delete
        self.failed += other.failed
        self.refused += other.refused[: MAX_RETRIES - len(self.refused)]
        self.needs_reconciling |= other.needs_reconciling or self.failed > MAX_RETRIES
        self.outage = self.outage or other.outage
        self.filled |= other.filled

    def refuse(self, item: Refused, *, can_retry: bool) -> None:
        self.add(Outcome(failed=1, refused=[item], needs_reconciling=not can_retry))


class Sender:
    """`send` raises TargetError once the target is down. `before_batch` may raise it too."""

    def __init__(
        self, delivery: Delivery, target: Target, outcome: Outcome, before_batch: Callable[[], None]
    ) -> None:
        self._delivery, self._target, self._outcome = delivery, target, outcome
        self._before_batch = before_batch
        self._vectors = Vectors(delivery) if delivery.mark.model else None

    def send(self, items: list[Item]) -> None:
        rejections: list[Rejection] = []
        ready = self._vectors.attach(items, rejections) if self._vectors else items
        for batch in self._batches(ready, rejections):
            found = self._post(batch)
            done: dict[str, Any] = {batch[0][0].operation: len(batch) - len(found)}
            self._outcome.add(Outcome(**done))
            rejections += found
        by_key = {item.key: item for item in items} if rejections else {}
        absent = []
        for key, cause, kind in rejections:
            item = by_key[key]
            if kind == "absent" and item.operation == "merge":
                absent.append(Item("replace", key, item.path, item.document))
            else:
                refused = Refused(item.path, key, self._delivery.destination.describe(cause))
                self._outcome.refuse(refused, can_retry=item.operation != "delete")
        if absent:
            self.send(absent)

    def _batches(self, items: list[Item], too_large: list[Rejection]) -> Iterator[list[_Encoded]]:
        target, shaper = self._target, self._delivery.shaper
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
                self._outcome.filled.update(shaped.document)
                data = target.encode(shaped)
                if len(data) > target.max_item_bytes:
                    limit = f"is over the target's {target.max_item_bytes:,} bytes"
                    too_large.append(Rejection(item.key, f"{limit}. Use --max-chars."))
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
        size = len(batch)
        for is_last in attempts():
            try:
                rejections = with_retries(self._post_once, batch)
            except BatchError as error:
                if len(batch) == 1:
                    return [*settled, Rejection(batch[0][0].key, str(error))]
                half = len(batch) // 2
                return settled + self._post(batch[:half]) + self._post(batch[half:])
            again = {r.key for r in rejections if r.kind == "transient"}
            if is_last and len(again) == size > 1:  # the next batch would wait as long, in vain
                raise TargetError(rejections[0].cause)
            settled += (r for r in rejections if is_last or r.key not in again)
            if not again:
                break
            batch = [encoded for encoded in batch if encoded[0].key in again]
        return settled

    def _post_once(self, batch: list[_Encoded]) -> list[Rejection]:
        self._before_batch()
        return self._target.send(batch)
