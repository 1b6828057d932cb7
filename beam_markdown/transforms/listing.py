"""List SOURCE on several workers."""

from typing import Any

import apache_beam as beam

from beam_markdown.source.folder import Listing, Source
from beam_markdown.transforms.common import Spread


class ListFiles(beam.PTransform):
    """In: one element, which starts the listing. Out: `Listing`s, made side by side."""

    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source = source

    def expand(self, trigger: Any) -> Any:
        source = self._source
        return (
            trigger
            | "Plan" >> Spread(lambda _: source.plan_listing())
            | "Walk" >> beam.FlatMap(lambda tasks: source.walk(tasks)).with_output_types(Listing)
        )
