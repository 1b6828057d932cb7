"""Deliver committed changes to a search index."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsIter, AsSingleton, PBegin, TaggedOutput
from msgspec.structs import replace

from beam_markdown.delivery import backlog
from beam_markdown.delivery.delivery import (
    Delivery,
    Destination,
    TargetReport,
    close_delivery,
    open_delivery,
)
from beam_markdown.delivery.sender import Outcome, Sender
from beam_markdown.indexing.progress import BATCH_SENT, PROGRESS
from beam_markdown.mapping.definitions import Definition, load_definition
from beam_markdown.stores.location import Path, locate
from beam_markdown.targets.address import Address
from beam_markdown.transforms.background import Background
from beam_markdown.transforms.common import Spread, check_runner, configured, count, untagged
from beam_markdown.transforms.embedding import Embedder, EmbedItems


class SyncTarget(beam.PTransform):
    """Bring the index `target_index` at the URL `target` up to date with `output`.

    In: the summary of `IndexMarkdown`, or the pipeline itself. Out: one `TargetReport`. What the
    target refuses is reported, not raised, and sent again next time. Writes are idempotent, so
    bundles may be retried. `index` is an Azure definition to create a missing Azure index from.
    """

    def __init__(
        self,
        output: Path,
        target: str,
        target_index: str,
        *,
        embedder: Embedder | None = None,
        index: Definition | None = None,
    ) -> None:
        super().__init__()
        address = Address(target, target_index)
        address.connect().close()  # to report a bad URL, a bad name or a missing extra now
        self._embedder = embedder
        self._destination = Destination(
            locate(output, "OUTPUT"),
            address,
            None if index is None else load_definition(index, "index")[0],
            embedder.model if embedder else None,
            embedder.vector if embedder else None,
        )

    def expand(self, after: Any) -> Any:
        pipeline = after.pipeline
        check_runner(pipeline)
        destination = replace(
            self._destination, output=configured(self._destination.output, pipeline)
        )
        trigger = after | "Start" >> beam.Impulse() if isinstance(after, PBegin) else after
        opened = trigger | "Open" >> beam.Map(lambda _: open_delivery(destination))
        delivery = opened | "Delivery" >> beam.Map(lambda pair: pair[0])
        shared = AsSingleton(delivery)
        read = (
            opened
            | "Spread" >> Spread(lambda pair: pair[1])
            | "Read"
            >> beam.FlatMap(_read, shared).with_outputs("embed", "due", "touched", main="ready")
        )
        outcomes = [read.ready | "Write" >> beam.ParDo(_Send(), shared)]
        if self._embedder:
            embedded = read.embed | "Embed" >> EmbedItems(self._embedder, shared)
            outcomes.append(embedded | "Write embedded" >> beam.ParDo(_Send(), shared))
            outcomes.append(read.due | "Due" >> beam.Map(untagged))
        written = [AsIter(outcome) for outcome in outcomes]
        # The side inputs hold the deletes back until every write has been answered.
        deleted = (
            read.touched
            | "Key" >> beam.Map(untagged).with_output_types(tuple[int, Any])
            | "Group by key" >> beam.GroupByKey()
            | "Find deletes" >> beam.Map(lambda group: backlog.deletes(group[1]))
            | "Delete" >> beam.ParDo(_Send(), shared, *written)
        )
        return delivery | "Close" >> beam.Map(_close, *written, AsIter(deleted))


def _read(task: Any, delivery: Delivery) -> Iterator[Any]:
    for found in backlog.read_items(task, delivery.destination.output):
        if isinstance(found, tuple):
            yield TaggedOutput("touched", found)
        elif delivery.destination.model:
            yield TaggedOutput("due", Outcome(due=len(found)))
            yield TaggedOutput("embed", [item for item in found if item.operation == "replace"])
            yield [item for item in found if item.operation != "replace"]
        else:
            yield found


class _Send(beam.DoFn):
    """Sends in the background, so that the target works while the next batch is read."""

    def start_bundle(self) -> None:
        self._sender: Sender | None = None

    def process(self, items: Any, delivery: Delivery, *earlier: Any) -> Iterator[Any]:
        if not items:
            return
        if not self._sender:
            self._sender = delivery.destination.sender(delivery.schema)
            self._sends = Background(self._sender.target.requests_at_once)
            self._is_held_back = any(outcome.outage for outcome in chain(*earlier))
        if not self._is_held_back:
            yield from self._sends.submit(self._sender.send, items)
            PROGRESS.info(BATCH_SENT, len(items))

    def finish_bundle(self) -> Iterator[Any]:
        if self._sender:
            yield from self._sends.finish()
            self._sender.target.close()


def _close(delivery: Delivery, *outcomes: Any) -> TargetReport:
    report = close_delivery(delivery, chain(*outcomes))
    for name in ("written", "merged", "deleted", "failed"):
        count(f"target_{name}", getattr(report, name))
    return report
