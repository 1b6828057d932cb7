"""What the embedding stage asks of a model."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from beam_markdown.errors import RunError
from beam_markdown.stores.location import Location


class ModelError(RunError):
    """The model cannot embed anything at present."""


class RefusedTextError(RunError):
    """The model works, but refuses at least one text of a batch."""


class Model(ABC):
    """It can be pickled, and loads no weights and calls no service until it must.

    `name` identifies its vectors, and `load_model(name)` gives the model again. A vector is the
    bytes of its little-endian float32 values.
    """

    name: str

    @property
    @abstractmethod
    def dimensions(self) -> int: ...

    def dimensions_in(self, output: Location) -> int:
        """The same, but the vectors stored in `output` may spare an endpoint a request."""
        return self.dimensions

    @property
    def concurrency(self) -> int:
        """How many threads may call `embed_documents` at once."""
        return 1

    @abstractmethod
    def implied_settings(self) -> dict[str, Any]:
        """The size cap that keeps every text within the model's limit."""

    @abstractmethod
    def count_tokens(self, texts: Sequence[str]) -> int:
        """What embedding the texts would cost. It may be an estimate."""

    @abstractmethod
    def batches(self, texts: Sequence[str], most: int) -> list[list[str]]:
        """Divide the texts into efficient calls of at most `most` texts, in any order."""

    @abstractmethod
    def embed_documents(self, texts: Sequence[str]) -> list[bytes]:
        """The vectors of one batch. Raises `RefusedTextError` or `ModelError`."""

    def embed_question(self, question: str) -> bytes:
        return self.embed_documents([question])[0]


def embedder_name(model: str, field: str, dimensions: int) -> str:
    """The name of an `Embedder`'s vectors. OUTPUT and indexes record it, so its form is fixed."""
    return f"{model} ({field}, {dimensions} dimensions)"


def embedder_field(name: str) -> str | None:
    """The field in such a name, or None if the name is a `Model`'s."""
    found = re.fullmatch(r".* \((.*), \d+ dimensions\)", name, re.DOTALL)
    return found and found[1]
