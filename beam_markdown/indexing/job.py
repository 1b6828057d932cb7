"""What a run is asked to do."""

import uuid
from collections.abc import Mapping
from typing import Any, get_args

from msgspec import Struct

from beam_markdown.choices import Format
from beam_markdown.documents.options import load_settings
from beam_markdown.documents.splitter import Splitter
from beam_markdown.errors import SettingsError
from beam_markdown.indexing.shrinkage import check_share
from beam_markdown.source.folder import Source
from beam_markdown.stores.location import Location, Path, locate


class Job(Struct, frozen=True):
    """What the user asked for. A dry run writes below `dry_run_in` alone.

    `options` names those that were given, which must cover the last run's unless `new_settings`.
    `attempt` marks the run's files and its commit. Without one, the run draws its own.
    `only` makes it a partial run, over paths that are given apart from the job.
    Without `commits_if_unchanged`, a run that finds nothing new leaves no trace.
    """

    source: Source
    output: Location
    format: Format
    max_shrink: float
    dry_run_in: Location | None
    options: tuple[str, ...] | None = None
    new_settings: bool = True
    attempt: str | None = None
    only: bool = False
    commits_if_unchanged: bool = True

    @classmethod
    def from_options(
        cls,
        source: Path,
        output: Path,
        *,
        format: Format | None,
        max_shrink: float,
        new_settings: bool,
        options: Mapping[str, Any],
    ) -> "Job":
        """`options` are those of `load_settings`. One that is None was not given."""
        settings = load_settings(**options)
        Splitter(settings)  # to report a bad mapping now
        given = [name for name, value in {**options, "format": format}.items() if value is not None]
        job = cls(
            Source.at(source, settings),
            locate(output, "OUTPUT"),
            format or "jsonl",
            max_shrink,
            dry_run_in=None,
            options=tuple(sorted(given)),
            new_settings=new_settings,
        )
        job.check()
        return job

    def check(self) -> None:
        if self.format not in get_args(Format):
            raise SettingsError(f"the format must be jsonl or avro, not {self.format!r}.")
        check_share(self.max_shrink)
        listed = Location(self.source.top_url.rstrip("/") or "/")
        if listed.contains(self.output) or self.output.contains(listed):
            raise SettingsError(
                f"OUTPUT {self.output.url} and SOURCE {listed.url} lie one inside the other, so a "
                "run could read what it writes. Put them side by side, as in `run . ../out`."
            )


def new_attempt() -> str:
    return uuid.uuid4().hex[:12]
