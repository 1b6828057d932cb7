"""What a run did, as runs/ holds it and as people read it."""

from typing import Any

import msgspec
from msgspec import Struct

from beam_markdown.errors import Failure


class FileCounts(Struct):
    new: int = 0
    changed: int = 0
    unchanged: int = 0
    removed: int = 0
    failed: int = 0
    skipped: int = 0
    read: int = 0
    empty: int = 0  # of those that were read, how many gave no documents


class DocumentCounts(Struct):
    add: int = 0
    update: int = 0
    move: int = 0
    delete: int = 0
    total: int = 0


class Summary(Struct, kw_only=True):
    """What a run did. The lists hold the first hundred; `status` names every failed file."""

    run: int
    dry_run: bool
    started: str
    seconds: float
    source: str
    base_url: str
    format: str
    settings: dict[str, Any]
    files: FileCounts
    documents: DocumentCounts
    failures: list[Failure]
    warnings: list[Failure]
    changed_settings: list[str] = []  # those that differ from the run before
    previous_settings: dict[str, Any] = {}  # what those were
    options: list[str] | None = None  # the names of those that were given, if that is known
    partial: bool = False  # whether it looked at named paths alone, which `files` then counts
    why_full: str | None = None  # why a run that was given paths looked at everything
    refusal: str | None = None  # of a dry run: why the real one would stop

    def to_dict(self) -> dict[str, Any]:
        result: dict[str, Any] = msgspec.to_builtins(self)
        for name in ("failures", "warnings"):
            result[name] = [problem._asdict() for problem in getattr(self, name)]
        return result

    def __str__(self) -> str:
        files, documents = self.files, self.documents
        title = f"Dry run of run {self.run}" if self.dry_run else f"Run {self.run} committed"
        return (
            f"{title} in {self.seconds:.1f} s{', for the named paths' * self.partial}.\n"
            f"  files:     {files.new:,} new, {files.changed:,} changed, "
            f"{files.unchanged:,} unchanged, {files.removed:,} removed, {files.failed:,} failed"
            + (f", {files.skipped:,} skipped" if files.skipped else "")
            + (f"; {files.empty:,} gave no documents" if files.empty else "")
            + f"\n  documents: {documents.add:,} added, {documents.update:,} updated, "
            f"{documents.move:,} moved, {documents.delete:,} deleted; {documents.total:,} in all"
        )
