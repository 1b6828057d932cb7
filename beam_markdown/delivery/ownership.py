"""Which of an index's documents an OUTPUT may change, judged by the file that each came from."""

import base64
import re
from collections.abc import Iterable
from typing import Literal, Self
from urllib.parse import unquote, unquote_plus

from msgspec import Struct

from beam_markdown.choices import ParsingMode
from beam_markdown.documents.settings import Settings
from beam_markdown.output.summary import Summary
from beam_markdown.source.folder import top_folder
from beam_markdown.source.selection import Selection

# Ours, or why not: another writer's, of a file that we do not read or cannot, or of no known file.
Owner = Literal["ours", "foreign", "unread", "failed", "unattributed"]

# URL-safe base64, perhaps with padding or with .NET's digit that counts the padding.
_BASE64 = re.compile(r"((?:[\w-]{4})+)0|((?:[\w-]{4})*(?:[\w-]{3}(?=1$)|[\w-]{2}(?=2$)))[12]")


class Claim(Struct, frozen=True, omit_defaults=True):
    """The files that an OUTPUT reads, and so answers for."""

    base_url: str
    folder: str = ""
    parsing_mode: ParsingMode = "markdown"
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    hidden: bool = False

    @classmethod
    def of(cls, summary: Summary) -> Self:
        settings = summary.settings
        return cls(
            summary.base_url,
            top_folder(summary.source, (settings["data_source"] or {}).get("folder", "")),
            settings["parsing_mode"],
            tuple(settings["include"]),
            tuple(settings["exclude"]),
            settings["hidden"],
        )


class _Reach:
    def __init__(self, claim: Claim) -> None:
        self._claim = claim
        self._selection = Selection(
            Settings(
                parsing_mode=claim.parsing_mode,
                include=claim.include,
                exclude=claim.exclude,
                hidden=claim.hidden,
            )
        )
        self.depth = len(unquote(claim.base_url + claim.folder))

    def names(self, path: str) -> list[str]:
        """What the path may be called below the base URL. Azure percent-encodes its paths."""
        base = self._claim.base_url
        spellings = dict.fromkeys([(path, base), (unquote(path), unquote(base))])
        names = (path.removeprefix(base) for path, base in spellings if path.startswith(base))
        return [name for name in names if name.startswith(self._claim.folder)]

    def reads(self, path: str) -> bool:
        return any(map(self._selection.wants_file, self.names(path)[-1:]))

    def files(self, path: str) -> list[str]:
        return [self._claim.base_url + name for name in self.names(path)]


class Ownership:
    """`ours` has the current claim first. Where claims nest, the innermost wins."""

    def __init__(self, ours: Iterable[Claim], others: Iterable[Claim], failed: set[str]) -> None:
        self._ours = [_Reach(claim) for claim in ours]
        self._others = [_Reach(claim) for claim in others]
        self._failed = failed
        self._failed_folders = tuple(path for path in failed if path.endswith("/"))

    def owner(self, path: str) -> Owner:
        if not path:
            return "unattributed"
        depth = max((reach.depth for reach in self._ours if reach.reads(path)), default=-1)
        if any(other.depth > depth and other.reads(path) for other in self._others):
            return "foreign"
        if depth < 0:
            return "unread" if any(reach.names(path) for reach in self._ours) else "foreign"
        files = self._ours[0].files(path)
        if any(f in self._failed or f.startswith(self._failed_folders) for f in files):
            return "failed"
        return "ours"

    def file(self, path: str, is_encoded: bool) -> str:
        """The path as OUTPUT's ledgers spell it."""
        return (self._ours[0].files(path) or [path])[-1 if is_encoded else 0]


def find_path(field: object, key: str) -> str:
    """The file that an index's document came from, by its path field or Azure's kind of key."""
    if isinstance(field, str) and (path := _as_path(field)):
        return path
    identity = _as_path(key)
    path, _, number = identity.rpartition(";")
    return path if path and number.isdecimal() else identity


def _as_path(value: str) -> str:
    """Indexers are often set to store paths through urlEncode or base64Encode."""
    if "/" in value:
        return value
    if "%2f" in value.lower():
        return unquote_plus(value)
    token = _BASE64.fullmatch(value)
    try:
        data = base64.urlsafe_b64decode((token[1] or token[2] if token else value) + "==")
        text = data.decode("utf-16-le" if data[1:2] == b"\0" else "utf-8")
    except ValueError:
        return ""
    return text if "/" in text and text.isprintable() else ""
