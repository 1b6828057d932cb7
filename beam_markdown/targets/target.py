"""What a search index must offer. docs/own-target.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Set
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from beam_markdown.mapping.fields import Document, Field, Schema

Operation = Literal["replace", "merge", "delete"]
# Where the SQL targets keep their marks.
MARKS_TABLE = "beam_markdown_marks"


class Item(Struct):
    """One write. A replace clears the fields that it lacks; a merge clears those that are None."""

    operation: Operation
    key: str
    path: str
    document: Document


class Rejection(NamedTuple):
    """`transient` ones are worth another try; `absent` ones were merges into nothing."""

    key: str
    cause: str
    kind: Literal["final", "transient", "absent"] = "final"


class Vector(NamedTuple):
    """The field that holds embeddings. In documents, its value is a list of floats."""

    field: str
    dimensions: int


class IndexState(NamedTuple):
    """`revision` changes whenever one of the counted documents does, as far as the index tells."""

    documents: int
    revision: str


class TargetError(Exception):
    """The target cannot be used, whatever is sent."""


class TransientTargetError(TargetError):
    """It may be back in a moment."""


class BatchError(TargetError):
    """Some item spoils the whole request, and the target does not say which."""


class OvertakenError(TargetError):
    """The lease under which a write was sent is no longer among the index's marks."""

    def __init__(self, message: str = "a newer run has taken over the delivery") -> None:
        super().__init__(message)


class Target(ABC):
    """A search index. Making one opens no connection, and its methods raise TargetError.

    Each connection works on its own shallow copy, from one thread, and calls `columns` first.
    The abstract methods are enough to keep an index true, by comparing all of it in every run.
    `state` and the two methods for marks let a run send just what has changed.
    """

    max_items = 1000
    max_bytes = 8 * 2**20
    max_item_bytes = 90 * 2**20
    connections = 4
    any_field_takes_lists = False
    # Whether `send` raises OvertakenError, and writes nothing, once `lease` has lost its mark.
    fences_writes = False
    # How long a write may stay unseen by `scan` and `state`, even after `refresh`.
    lag_seconds = 0.0

    # Set before `send`, if the index keeps marks. A newer delivery has a larger one.
    lease: int | None = None
    # For `columns` to set: the fields that `scan` cannot return, and those of 32-bit floats.
    unreadable: Set[str] = frozenset()
    single_precision: Set[str] = frozenset()

    @property
    @abstractmethod
    def name(self) -> str:
        """Tells this index from any other. It is shown and stored, so it holds no secret."""

    @abstractmethod
    def columns(self, key: str) -> list[Field] | None:
        """The top-level fields, or None if there is no such index. Checks that `key` is the key."""

    @abstractmethod
    def create(
        self, schema: Schema, vector: Vector | None, definition: Mapping[str, Any] | None
    ) -> None:
        """`definition` is the Azure index that `schema` came from, if there is one."""

    @abstractmethod
    def send(self, batch: list[tuple[Item, bytes]]) -> list[Rejection]:
        """Write items of one operation, each given with its encoding. It may be called twice."""

    @abstractmethod
    def scan(self, columns: list[str]) -> Iterator[tuple[str, Document]]:
        """Every key, with its values for those columns."""

    def encode(self, item: Item) -> bytes:
        """The item as it travels, which is what the limits count."""
        return msgspec.json.encode(item.document)

    def dimensions(self, field: str) -> int | None:
        """The length that the index demands of the field's vectors, if it demands one."""
        return None

    def state(self, path_field: str | None, prefix: str) -> IndexState | None:
        """Counts the documents whose path starts with `prefix`, or all of them. None: it cannot."""
        return None

    def read_marks(self) -> dict[int, str]:
        """The notes that deliveries have left with the index, by lease. A new index has none."""
        return {}

    def update_marks(self, marks: Mapping[int, str | None]) -> bool:
        """Set these marks, or remove those that are None. False if the index cannot keep any."""
        return False

    def refresh(self) -> None:  # noqa: B027 (most targets need nothing)
        """Make what was written visible to searches."""

    def close(self) -> None:  # noqa: B027 (not all hold a connection)
        """Release the connection."""


def updated_marks(old: Mapping[int, str], changes: Mapping[int, str | None]) -> dict[int, str]:
    """For indexes that keep all their marks in one value."""
    return {lease: mark for lease, mark in {**old, **changes}.items() if mark is not None}
