"""Bring a search index in step with OUTPUT."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import apache_beam as beam
import msgspec
from apache_beam.metrics.metric import Lineage
from apache_beam.pvalue import AsIter, AsSingleton
from msgspec.structs import replace

from beam_markdown.delivery import lanes
from beam_markdown.delivery.closing import close_delivery
from beam_markdown.delivery.destination import VECTOR_FIELD, Delivery, Destination
from beam_markdown.delivery.opening import open_delivery
from beam_markdown.delivery.report import TargetReport
from beam_markdown.delivery.sender import Outcome
from beam_markdown.delivery.survey import survey
from beam_markdown.delivery.verdicts import Tally, give_orders, judge_bucket, sum_up
from beam_markdown.embedding.models import Model, load_model
from beam_markdown.errors import SettingsError
from beam_markdown.indexing.shrinkage import DEFAULT_MAX_SHRINK
from beam_markdown.mapping.definitions import Definition, load_definition
from beam_markdown.stores.location import Location, Path, locate
from beam_markdown.targets.address import DEFAULT_INDEX, Address
from beam_markdown.targets.target import Target, Vector
from beam_markdown.transforms.common import configured, count, start_signal
from beam_markdown.transforms.embedding import Embedder, EmbedSections, model_name
from beam_markdown.transforms.keywords import Wording


class SyncTarget(beam.PTransform):
    """Make a search index hold exactly the documents of `output`, within what that owns.

    In: the summary of `IndexMarkdown`, or the pipeline itself. Out: one `TargetReport`. What the
    target refuses is reported, not raised, and sent again next time. Writes are idempotent, so
    bundles may be retried.

    Args:
        output: The folder that `IndexMarkdown` writes.
        target: The index's URL, or a `Target` of your own.
        target_index: The table or index at that URL.
        embedder: An `Embedder`, or a model's name as for `--embed`. Its vectors are sent too.
        index: An Azure definition, from which a missing Azure index is created.
        max_shrink: The share of the index that may go because a comparison finds it stale.
        target_connections: How many connections write at once.
    """

    def __init__(
        self,
        output: Path,
        target: str | Target,
        target_index: str | None = None,
        *,
        embedder: Embedder | Model | str | None = None,
        index: Definition | None = None,
        max_shrink: float = DEFAULT_MAX_SHRINK,
        target_connections: int | None = None,
    ) -> None:
        super().__init__()
        if isinstance(target, Target) and target_index:
            raise SettingsError("target_index goes with a URL. A Target names its own index.")
        location = locate(output, "OUTPUT")
        self._embedder = load_model(embedder) if isinstance(embedder, str) else embedder
        self._wording = Wording()
        with self._wording:
            self._destination = Destination(
                location,
                target
                if isinstance(target, Target)
                else Address(target, target_index or DEFAULT_INDEX),
                None if index is None else load_definition(index, "index")[0],
                model_name(self._embedder) if self._embedder else None,
                max_shrink=max_shrink,
                connections=target_connections,
            )
            self._destination.check()

    def display_data(self) -> dict[str, str]:
        with closing(self._destination.connect()) as target:
            shown = {"output": self._destination.output.url, "target": target.name}
        return shown | ({"model": self._destination.model} if self._destination.model else {})

    def expand(self, after: Any) -> Any:
        output = configured(self._destination.output, after.pipeline)
        vector = _vector_of(self._embedder, output) if self._embedder else None
        destination = replace(self._destination, output=output, vector=vector)
        trigger = start_signal(after, "SyncTarget")
        delivery, tally, orders = trigger | "Compare" >> _Compare(destination)
        shared = _shared(delivery, "delivery"), _shared(tally, "tally")
        # A group with two readers would be stored as one element, so each step groups for itself.
        to_remove, to_write = (orders | f"Lanes {n}" >> beam.GroupByKey() for n in (1, 2))
        removed = to_remove | "Remove files" >> beam.Map(_run_lane, lanes.remove_files, *shared)
        embedded = None
        if self._embedder:
            embedded = (
                tally
                | "Unless stopped" >> beam.FlatMap(_unless_stopped, AsIter(removed))
                | "Embed" >> EmbedSections(output, self._embedder)
            )
        before = AsIter(removed), AsIter(embedded) if embedded else ()
        written = to_write | "Write" >> beam.Map(_run_lane, lanes.write_shards, *shared, *before)
        return delivery | "Close" >> beam.Map(
            _close, self._wording, shared[1], AsIter(written), *before
        )


def _vector_of(embedder: Embedder | Model, output: Location) -> Vector:
    if isinstance(embedder, Embedder):
        return Vector(embedder.field, embedder.dimensions)
    return Vector(VECTOR_FIELD, embedder.dimensions_in(output))


class _Compare(beam.PTransform):
    """Out: the delivery, the tally of its verdicts, and orders keyed by their lane."""

    def __init__(self, destination: Destination) -> None:
        super().__init__()
        self._destination = destination

    def expand(self, trigger: Any) -> Any:
        destination = self._destination
        # The shuffle keeps a runner from opening, and so taking the lease, once for each reader.
        opened = (
            trigger
            | "Open" >> beam.FlatMap(_open, destination).with_output_types(tuple[int, Any])
            | "Spread" >> beam.GroupByKey()
            | "Unpack" >> beam.FlatMap(lambda group: group[1])
        )
        delivery = opened | "Delivery" >> beam.Filter(lambda item: isinstance(item, Delivery))
        shared = _shared(delivery, "delivery")
        given = (
            opened
            | "Survey" >> beam.FlatMap(_survey, shared).with_output_types(tuple[int, bytes])
            | "Group by key" >> beam.GroupByKey()
            | "Judge" >> beam.FlatMap(_judge, shared).with_output_types(tuple[int, bytes])
            | "Group by shard" >> beam.GroupByKey()
            | "Give orders" >> beam.Map(_give_orders, shared)
        )
        tallies = given | "Tallies" >> beam.Map(lambda orders: orders[2])
        return (
            delivery,
            delivery | "Guard" >> beam.Map(sum_up, AsIter(tallies)),
            given
            | "Orders" >> beam.Map(lambda orders: orders[:2]).with_output_types(tuple[int, bytes]),
        )


def _shared(single: Any, name: str) -> AsSingleton:
    """A copy, since FnApiRunner may find a side input empty that is also a main input."""
    return AsSingleton(single | f"Share {name}" >> beam.Map(lambda element: element))


def _open(_: Any, destination: Destination) -> Iterator[tuple[int, Any]]:
    delivery, tasks = open_delivery(destination)
    return enumerate([delivery, *tasks])


def _survey(task: Any, delivery: Delivery) -> Iterable[tuple[int, bytes]]:
    return () if isinstance(task, Delivery) else survey(task, delivery)


def _judge(bucket: Any, delivery: Delivery) -> Iterable[tuple[int, bytes]]:
    return judge_bucket(bucket[1], delivery)


def _give_orders(group: Any, delivery: Delivery) -> tuple[int, bytes, Any]:
    orders, tally = give_orders(group[0], group[1], delivery)
    return orders.shard % delivery.connections, msgspec.msgpack.encode(orders), tally


def _unless_stopped(tally: Tally, removed: Any) -> list[bool]:
    return [] if tally.problem or any(outcome.outage for outcome in removed) else [True]


def _run_lane(
    lane: Any, step: Any, delivery: Delivery, tally: Tally, removed: Any = (), embedded: Any = ()
) -> Any:
    if not _unless_stopped(tally, removed) or any(report.problem for report in embedded):
        return Outcome()
    return step(lane[1], delivery)


def _close(
    delivery: Any, wording: Wording, tally: Tally, written: Any, removed: Any, embedded: Any
) -> TargetReport:
    report = close_delivery(delivery, tally, chain(removed, written), next(iter(embedded), None))
    report.problem = wording.text(report.problem)
    Lineage.sinks().add("beam_markdown", delivery.name)
    for name in ("written", "merged", "deleted", "failed"):
        count(f"target_{name}", getattr(report, name))
    return report
