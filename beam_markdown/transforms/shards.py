"""The steps of IndexMarkdown that bring paths, listings and keys to their shards."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsIter, AsMultiMap, AsSingleton
from apache_beam.transforms.window import GlobalWindows

from beam_markdown.indexing import routing, settle
from beam_markdown.indexing.job import Job
from beam_markdown.indexing.partial import ENTRIES_PER_ELEMENT, look_at
from beam_markdown.indexing.plan import Plan, Start, Tally, plan_run
from beam_markdown.indexing.rewrite import ShardResult
from beam_markdown.indexing.update import update_shard
from beam_markdown.output.state import shard_of
from beam_markdown.source.folder import Listing, Source
from beam_markdown.source.names import name_below
from beam_markdown.transforms.common import count
from beam_markdown.transforms.keywords import Wording
from beam_markdown.transforms.listing import ListFiles


class ListPaths(beam.PTransform):
    """In: the `Start`, and paths. Out: their `Listing`s, or all of SOURCE's if the run is full."""

    def __init__(self, job: Job, wording: Wording) -> None:
        super().__init__()
        self._job, self._wording = job, wording

    def expand(self, inputs: Any) -> Any:
        start, paths = inputs
        job = self._job
        named = (
            paths
            | "One window" >> beam.WindowInto(GlobalWindows())
            | "Name" >> beam.Map(_keyed_name, job.source)
            | "Group" >> beam.GroupByKey()
            | "Look" >> beam.FlatMap(_look, job, AsSingleton(start), self._wording)
        )
        everything = (
            start | "If full" >> beam.Filter(_is_full) | "List all" >> ListFiles(job.source)
        )
        first = start | "Even if no paths" >> beam.Map(lambda _: Listing(is_first=True))
        # The local runner deadlocks on a Flatten that leads straight to a side input.
        return (named, everything, first) | "Join" >> beam.Flatten() | "Share" >> beam.Reshuffle()


def _is_full(start: Start) -> bool:
    return not start.is_partial


def _keyed_name(path: Any, source: Source) -> tuple[int, str]:
    name = name_below(source, path)
    return shard_of(name, routing.GROUPS), name


def _look(group: Any, job: Job, start: Start, wording: Wording) -> Iterator[Listing]:
    names = iter(group[1])
    while start.base and start.is_partial and (batch := list(islice(names, ENTRIES_PER_ELEMENT))):
        with wording:
            yield from look_at(batch, job, start.base)


class UpdateShards(beam.PTransform):
    """In: the `Start`, and `Listing`s. Out: the `Plan`, and a `ShardResult` for each shard."""

    def __init__(self, job: Job, wording: Wording) -> None:
        super().__init__()
        self._job, self._wording = job, wording

    def expand(self, inputs: Any) -> Any:
        start, listings = inputs
        total = beam.CombineGlobally(_total, self._wording).without_defaults()
        tally = listings | "Tally" >> beam.Map(Tally.of) | "Total" >> total
        plan = start | "Plan" >> beam.Map(_plan, self._job, AsIter(tally), self._wording)
        shared = AsSingleton(plan)
        return plan, (
            listings
            | "To groups" >> beam.FlatMap(routing.route_to_groups, self._job.source.base_url)
            | "Group" >> beam.GroupByKey()
            | "To shards" >> beam.FlatMap(_to_shards, AsSingleton(start), shared)
            | "Group by shard" >> beam.GroupByKey()
            | "Split and diff" >> beam.Map(_update, shared)
        )


def _total(tallies: Any, wording: Wording) -> Tally:
    with wording:
        return Tally.total(tallies)


def _plan(start: Start, job: Job, tallies: Any, wording: Wording) -> Plan:
    with wording:
        return plan_run(start, job, tallies)


def _to_shards(group: Any, start: Start, plan: Plan) -> Iterator[tuple[int, Any]]:
    return routing.route_to_shards(group[0], group[1], start, plan)


def _update(group: Any, plan: Plan) -> ShardResult:
    result = update_shard(group[0], group[1], plan)
    count("shards_updated")
    return result


class SettleKeys(beam.PTransform):
    """In: the `Plan`, and `ShardResult`s. Out: those, with each key in one file at most."""

    def expand(self, inputs: Any) -> Any:
        plan, results = inputs
        shared = AsSingleton(plan)
        added = results | "Added keys" >> beam.Map(lambda result: result.added_keys)
        contests = (
            results
            | "Claim" >> beam.FlatMap(settle.make_claims, shared, AsIter(added))
            | "Group by key" >> beam.GroupByKey()
            | "Find contests" >> beam.MapTuple(lambda _, claims: settle.contests_in(claims))
        )
        verdicts = plan | "Decide" >> beam.FlatMap(
            settle.route_verdicts, AsIter(contests)
        ).with_output_types(tuple[int, Any])
        return results | "Apply" >> beam.Map(_settle, shared, AsMultiMap(verdicts))


def _settle(result: ShardResult, plan: Plan, verdicts: Any) -> ShardResult:
    for shard_verdicts in verdicts[result.shard]:
        return settle.settle_shard(result, shard_verdicts, plan)
    return result
