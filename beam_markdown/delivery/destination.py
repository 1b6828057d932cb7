"""Where a delivery goes, and what all its steps need to know."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any

from msgspec import Struct

from beam_markdown.delivery.marks import Mark
from beam_markdown.delivery.ownership import Claim
from beam_markdown.delivery.shaping import Shaper
from beam_markdown.errors import SettingsError, UnfinishedRunError
from beam_markdown.indexing.shrinkage import DEFAULT_MAX_SHRINK, check_share
from beam_markdown.mapping.fields import Field
from beam_markdown.output.cursors import Cursor
from beam_markdown.output.folder import Output, storage_faults
from beam_markdown.output.parts import PartReader, read_parts
from beam_markdown.output.state import Commit, Part
from beam_markdown.stores.location import Location
from beam_markdown.targets.address import Address
from beam_markdown.targets.retry import with_retries
from beam_markdown.targets.target import IndexState, Target, TargetError, Vector

VECTOR_FIELD = "embedding"


class Destination(Struct, frozen=True):
    """`model` names what fills `vector`. A repair compares everything, and embeds nothing."""

    output: Location
    target: Address | Target
    definition: Mapping[str, Any] | None = None
    model: str | None = None
    vector: Vector | None = None
    max_shrink: float = DEFAULT_MAX_SHRINK
    connections: int | None = None
    is_repair: bool = False

    def check(self) -> None:
        """Report a bad URL, a bad name or a missing extra before anything is run."""
        check_share(self.max_shrink)
        if self.connections is not None and self.connections < 1:
            raise SettingsError("--target-connections must be 1 or more.")
        self.connect().close()

    def connect(self) -> Target:
        return self.target.connect() if isinstance(self.target, Address) else copy.copy(self.target)

    def describe(self, error: object) -> str:
        return self.target.scrub(error) if isinstance(self.target, Address) else str(error)


class Delivery(Struct, kw_only=True, dict=True):
    """One attempt to bring an index to `commit`. With a `problem`, nothing is sent."""

    destination: Destination
    commit: Commit
    name: str
    mark: Mark
    cursor: Cursor
    problem: str = ""
    columns: list[Field] = []
    unreadable: frozenset[str] = frozenset()
    single_precision: frozenset[str] = frozenset()
    other_claims: list[Claim] = []
    state: IndexState | None = None
    lease: int | None = None  # None if there is nothing to write
    has_index_marks: bool = True
    connections: int = 1
    reconciles: bool = False
    is_empty: bool = False  # the index is, so there is nothing to compare
    buckets: int = 1  # into which keys are hashed, to bring all that is known of each together

    @property
    def loads_everything(self) -> bool:
        return self.is_empty and self.lease is not None

    @cached_property
    def shaper(self) -> Shaper:
        return Shaper(self.commit.schema, self.columns, self.mark.vector_field, self.mark.filled)

    @cached_property
    def _parts(self) -> dict[int, list[Part]]:
        parts = defaultdict(list)
        for part in self.commit.parts:
            parts[part.shard].append(part)
        return parts

    @contextmanager
    def output(self) -> Iterator[Output]:
        with storage_faults(self.destination.output, UnfinishedRunError):
            yield Output(self.destination.output, based_on=self.commit.run)

    def readers(self, shard: int) -> Iterator[PartReader]:
        with self.output() as output:
            yield from read_parts(output, self.commit.layouts, self._parts[shard])

    @contextmanager
    def connected(self) -> Iterator[Target]:
        with closing(self.destination.connect()) as target:
            if with_retries(target.columns, self.commit.schema.key) is None:
                raise TargetError("the index has disappeared")
            target.lease = self.lease if self.has_index_marks else None
            yield target

    def read_state(self, target: Target) -> IndexState | None:
        """Of the documents below our base URL, so that other writers cause no reconciling."""
        base_url = self.commit.summary.base_url
        is_plain = base_url.isascii() and all(c.isalnum() or c in "/:._-" for c in base_url)
        path = self.mark.roles.get("path") if is_plain else None  # else it may be percent-encoded
        return with_retries(target.state, path, base_url)
