"""What the transforms share."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics

from beam_markdown.errors import SettingsError
from beam_markdown.stores.location import Location

NAMESPACE = "beam_markdown"


def count(name: str, amount: int = 1) -> None:
    Metrics.counter(NAMESPACE, name).inc(amount)


def refuse_dask(runner: str) -> None:
    if "dask" in runner.lower():
        raise SettingsError("the Dask runner silently drops outputs. Choose another runner.")


def check_runner(pipeline: beam.Pipeline) -> None:
    refuse_dask(type(pipeline.runner).__name__)


def configured(location: Location, pipeline: beam.Pipeline) -> Location:
    """The location with the pipeline's storage options."""
    if location.is_local:
        return location
    return location.with_options(pipeline.options.get_all_options())


def untagged(element: Any) -> Any:
    """Map a tagged output through this before it can become a side input.

    BundleBasedDirectRunner fills such a side input with the elements of another tag.
    """
    return element


class Spread(beam.PTransform):
    """Break fusion after a fan-out, for less than `Reshuffle` costs to build and run."""

    def __init__(self, make_tasks: Any, *args: Any) -> None:
        super().__init__()
        self._make_tasks, self._args = make_tasks, args

    def expand(self, elements: Any) -> Any:
        make_tasks = self._make_tasks

        def numbered(element: Any, *args: Any) -> Iterator[tuple[int, Any]]:
            yield from enumerate(make_tasks(element, *args))

        return (
            elements
            | "Number" >> beam.FlatMap(numbered, *self._args)
            | "Group" >> beam.GroupByKey()
            | "Unpack" >> beam.FlatMap(lambda group: group[1])
        )
