"""List SOURCE on several workers."""

import math
from collections.abc import Iterable, Iterator
from typing import Any
from zlib import crc32

import apache_beam as beam
import msgspec
from apache_beam.metrics.metric import Lineage
from apache_beam.utils.windowed_value import WindowedValue

from beam_markdown.source.folder import FILES_PER_LISTING, Listing, Source
from beam_markdown.source.walk import Handover
from beam_markdown.transforms.common import report_lineage
from beam_markdown.transforms.keywords import Wording

# Whether it is a Listing or a Handover, and that as bytes: Beam would pickle it, which is slow.
_Packed = tuple[bool, bytes]


class ListFiles(beam.PTransform):
    """In: one element, which starts the listing. Out: `Listing`s, made side by side.

    In each round, a task lists up to a budget and cuts the rest into tasks for the next round.
    Finished listings ride along, because the local runner deadlocks on a Flatten of the rounds.
    """

    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source = source
        self._wording = Wording()

    def expand(self, trigger: Any) -> Any:
        source, wording = self._source, self._wording
        work = trigger | "Start" >> beam.Map(_start, source)
        for number, budget in enumerate(source.listing_budgets, 1):
            work = (
                work
                | f"Round {number}" >> beam.FlatMap(_take_turn, source, budget, wording)
                | f"Share {number}" >> beam.GroupByKey()
            )
        return work | "Last round" >> beam.ParDo(_Finish(source, wording))


def _start(_: Any, source: Source) -> tuple[int, list[_Packed]]:
    report_lineage(Lineage.sources(), source.top_url)
    return 0, [_pack(Handover([source.first_task]))]


def _pack(item: Listing | Handover) -> _Packed:
    return isinstance(item, Listing), msgspec.msgpack.encode(item)


def _walk(
    data: bytes, source: Source, budget: float, wording: Wording
) -> Iterator[Listing | Handover]:
    with wording:
        yield from source.take_turn(msgspec.msgpack.decode(data, type=Handover).tasks, budget)


def _take_turn(
    group: Any, source: Source, budget: int, wording: Wording
) -> Iterator[tuple[int, _Packed]]:
    for is_listing, data in group[1]:
        found = [(True, data)] if is_listing else map(_pack, _walk(data, source, budget, wording))
        yield from ((crc32(packed[1]), packed) for packed in found)


class _Finish(beam.DoFn):
    """Joins small listings, because later steps pay by the element."""

    def __init__(self, source: Source, wording: Wording) -> None:
        self._source, self._wording = source, wording

    def start_bundle(self) -> None:
        self._unsent: dict[Any, Listing] = {}

    def process(self, group: Any, window: Any = beam.DoFn.WindowParam) -> Iterator[Listing]:
        for listing in self._listings(group[1]):
            joined = self._unsent.setdefault(window, Listing())
            if len(joined.entries) + len(listing.entries) > FILES_PER_LISTING:
                yield joined
                self._unsent[window] = listing
            else:
                joined.add(listing)

    def _listings(self, work: Iterable[_Packed]) -> Iterator[Listing]:
        for is_listing, data in work:
            if is_listing:
                yield msgspec.msgpack.decode(data, type=Listing)
            else:
                found = _walk(data, self._source, math.inf, self._wording)
                yield from (item for item in found if isinstance(item, Listing))

    def finish_bundle(self) -> Iterator[Any]:
        for window, listing in self._unsent.items():
            yield WindowedValue(listing, window.max_timestamp(), [window])
