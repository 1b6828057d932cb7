"""The records that OUTPUT stores, and their names. docs/output-format.md describes them."""

import re
from zlib import crc32

from msgspec import Struct

from beam_markdown.errors import Failure
from beam_markdown.formats.layout import Layout
from beam_markdown.mapping.fields import Schema
from beam_markdown.output.summary import Summary

FORMAT_VERSION = 1

MARKER = "_state/format.json"
PRUNED = "_state/pruned.json"
COMMITS = "_state/commits/"
DATA = "_state/data/"
TARGETS = "_state/targets/"
SECTIONS = "sections/"
CHANGES = "changes/"
RUNS = "runs/"
DRY_RUN_COMMIT = "commit.json"  # in the folder where a dry run stages its files

OUR_SHARD = re.compile(r"shard-(\d{6,})(?:-[0-9a-f]{8})?\.(jsonl|avro)").fullmatch


def shard_of(text: str, count: int) -> int:
    """`count` is a power of two, so each shard splits cleanly when it doubles."""
    # CRC is linear; the multiplication keeps names with a pattern from sharing low bits.
    return (crc32(text.encode()) * 0x9E3779B1 >> 24) % count


def run_file(folder: str, run: int) -> str:
    return f"{folder}{run:06}.json"


def changes_folder(run: int) -> str:
    return f"{CHANGES}{run:06}/"


class StoredFile(Struct, frozen=True):
    """An immutable file in DATA, whose name starts with the run that wrote it."""

    name: str
    size: int
    crc32: int


class FileRecord(Struct, array_like=True, gc=False):
    """One source file. An empty `version` has it read again; `digest` is of its indexed bytes.

    Each chunk is the offset, length and count of some of its records in the part.
    """

    path: str
    version: str
    digest: bytes
    chunks: list[tuple[int, int, int]]
    error: str = ""


class Part(Struct, frozen=True):
    """A shard's files of one layout. Only the documents of failed files can have an old one."""

    shard: int
    layout: str
    ledger: StoredFile
    records: StoredFile | None
    files: int
    documents: int
    failed: int


class Commit(Struct, kw_only=True):
    """The whole state after one run. Creating its file is what commits the run."""

    run: int
    attempt: str
    rules: str
    shard_count: int
    layout: str
    layouts: dict[str, Layout]
    parts: list[Part]
    changes: dict[int, StoredFile]
    failed_folders: list[Failure]
    summary: Summary

    @property
    def schema(self) -> Schema:
        return self.layouts[self.layout].schema

    def sections(self) -> dict[str, StoredFile]:
        """What SECTIONS must hold: each name, and the file that it is a copy of."""
        names = {}
        for part in self.parts:
            suffix = "" if part.layout == self.layout else f"-{part.layout}"
            if part.records:
                names[f"{SECTIONS}shard-{part.shard:06}{suffix}.{self.summary.format}"] = (
                    part.records
                )
        return names

    def change_files(self) -> dict[str, StoredFile]:
        folder, extension = changes_folder(self.run), self.summary.format
        return {f"{folder}shard-{n:06}.{extension}": file for n, file in self.changes.items()}

    def data_files(self) -> list[StoredFile]:
        return [file for part in self.parts for file in (part.ledger, part.records) if file]
