"""What a search index must offer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from beam_markdown.mapping.fields import Document, Field, Schema

Operation = Literal["replace", "merge", "delete"]


class Item(Struct):
    """One write. In a merge, None clears a field."""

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
    field: str
    dimensions: int


class TargetError(Exception):
    """The target cannot be used, whatever is sent."""


class TransientTargetError(TargetError):
    """It may be back in a moment."""


class BatchError(TargetError):
    """Some item spoils the whole request, and the target does not say which."""


class Target(ABC):
    """Making one checks the name and opens no connection. Methods raise TargetError."""

    max_items = 1000
    max_bytes = 8 * 2**20
    max_item_bytes = 90 * 2**20
    requests_at_once = 2
    any_field_takes_lists = False

    @abstractmethod
    def columns(self, key: str) -> list[Field] | None:
        """The top-level fields, or None if there is no such index. Checks that `key` is the key."""

    @abstractmethod
    def create(
        self, schema: Schema, vector: Vector | None, definition: Mapping[str, Any] | None
    ) -> None:
        """`definition` is the Azure index that `schema` came from, if there is one."""

    @abstractmethod
    def encode(self, item: Item) -> bytes:
        """The item as it travels, which is what the limits count."""

    @abstractmethod
    def send(self, batch: list[tuple[Item, bytes]]) -> list[Rejection]:
        """Write items of one operation. Call `columns` first."""

    @abstractmethod
    def scan(self, columns: list[str]) -> Iterator[tuple[str, Document]]:
        """Every key, with those of the columns that can be read back."""

    def refresh(self) -> None:  # noqa: B027 (most targets need nothing)
        """Make what was written visible to searches."""

    @abstractmethod
    def close(self) -> None: ...
