"""What a delivery did."""

from msgspec import Struct

from beam_markdown.delivery.sender import Refused
from beam_markdown.embedding.report import EmbeddingReport
from beam_markdown.errors import UnfinishedRunError


class TargetReport(Struct, kw_only=True):
    """What a target was sent. `refused` holds the first hundred of the `failed` items.

    If it was `reconciled`, the whole index was compared with OUTPUT. `spared` then counts the
    documents that were left alone, by the reason, and `spared_examples` names a few.
    """

    target: str
    run: int
    written: int = 0
    merged: int = 0
    deleted: int = 0
    failed: int = 0
    refused: list[Refused] = []
    unsent_fields: list[str] = []
    reconciled: bool = False
    spared: dict[str, int] = {}
    spared_examples: dict[str, list[str]] = {}
    keeps_marks: bool = True
    embedding: EmbeddingReport | None = None
    problem: str = ""

    @property
    def is_complete(self) -> bool:
        return not self.failed and not self.problem

    def require_complete(self) -> "TargetReport":
        """For pipelines that should fail when their target is behind."""
        if not self.is_complete:
            cause = self.problem or f"{self.failed:,} items were refused, as {self.refused[0]}"
            raise UnfinishedRunError(f"{self.target} is behind run {self.run}: {cause}")
        return self

    def __str__(self) -> str:
        return (
            f"{self.written:,} written, {self.merged:,} merged, {self.deleted:,} deleted, "
            f"{self.failed:,} failed ({self.target})"
        )
