"""The transforms for Beam YAML, which passes rows. pipelines/provider.yaml names them."""

from typing import Any

import apache_beam as beam

from beam_markdown.transforms.index import IndexMarkdown
from beam_markdown.transforms.sections import ReadSections
from beam_markdown.transforms.sync import SyncTarget


class ReadSectionRows(beam.PTransform):
    """Out: a row a document, with `front_matter` as a JSON string."""

    _yaml_requires_inputs = False

    def __init__(self, source: str, **options: Any) -> None:
        super().__init__()
        self._read = ReadSections(source, **options).as_rows()

    def expand(self, begin: Any) -> Any:
        return begin | "Read" >> self._read


class IndexMarkdownRows(beam.PTransform):
    """The whole job, and its target if it has one. Out: one row of the summary's counts."""

    _yaml_requires_inputs = False

    def __init__(
        self,
        source: str,
        output: str,
        target: str | None = None,
        target_index: str = "",
        **options: Any,
    ) -> None:
        super().__init__()
        self._index = IndexMarkdown(source, output, read_changes=False, **options)
        self._sync = target and SyncTarget(output, target, target_index, index=options.get("index"))

    def expand(self, begin: Any) -> Any:
        summary = (begin | "Index" >> self._index).summary
        if self._sync:
            summary | "Sync" >> self._sync | "Check" >> beam.Map(lambda r: r.require_complete())
        return summary | "As row" >> beam.Select(
            run=lambda done: int(done.run),
            **{name: _count("files", name) for name in ("new", "changed", "removed", "failed")},
            **{
                name: _count("documents", name)
                for name in ("add", "update", "move", "delete", "total")
            },
        )


def _count(group: str, name: str) -> Any:
    return lambda summary: int(getattr(getattr(summary, group), name))
