"""The keywords that transforms take, and errors that name keywords rather than flags."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from types import TracebackType
from typing import Any, TypedDict, get_args

from beam_markdown import choices
from beam_markdown.errors import BeamMarkdownError, Failure, SettingsError
from beam_markdown.mapping.definitions import Definition


class SplitOptions(TypedDict, total=False):
    """What shapes documents. Each keyword is the command's flag of the same name."""

    parsing_mode: choices.ParsingMode
    """What the files hold. The default is "markdown"."""
    submode: choices.Submode
    """A document for each section (the default), or one for each file, with a section tree."""
    header_depth: choices.HeaderDepth
    """The deepest header that splits. The default is "h6"."""
    keep_empty: bool
    """Give a header with no text under it a document too."""
    keys: choices.Keys
    """Hash the header path (the default), or use Azure's keys by position."""
    base_url: str | None
    """What paths start with. The default is the source folder, if there is one."""
    encoding: str
    """The encoding of files with no byte-order mark. The default is UTF-8."""

    max_chars: int | None
    """Cut longer sections into pieces."""
    max_tokens: int | None
    """Cut longer sections into pieces, counting the tokens of `tokenizer`."""
    tokenizer: str | None
    """A Hugging Face name, or the path of a tokenizer.json."""
    overlap: int
    """How many characters or tokens neighbouring pieces may share."""
    header_path: bool
    """Add the field `header_path`, which leads the embedded text and counts in the cap."""
    search_text: bool
    """Add the field `search_text`, which is what is embedded and searched by keyword."""

    anchors: str
    """Whose slugs to use: "github" (the default), "mkdocs" or "vitepress"."""
    link: str | None
    """Add the field `url`, from a template such as "https://example.com/{page}/#{anchor}"."""
    skip: str | Sequence[str] | Mapping[str, Any]
    """Front matter that makes a file give no documents, as in "draft=true"."""

    document_root: str
    """A JSON pointer to where the documents are in a JSON file."""
    delimiter: str | None
    """The character between CSV cells, or "tab". By default it is detected."""
    columns: Sequence[str]
    """The columns of CSV files with no header row."""
    header_row: bool | None
    """With `columns`: the files do have a header row, which is skipped."""
    decimal_mark: choices.DecimalMark | None
    """Settles numbers such as 1,234."""
    date_order: choices.DateOrder | None
    """Settles dates such as 01/02/2024."""

    map: dict[str, str] | None
    """Fields and their sources, as in {"title": "/sections/h1"}."""
    indexer: Definition | None
    """An Azure indexer, as a path or parsed JSON. Other keywords override it."""
    index: Definition | None
    """An Azure index, which picks the fields, their types and the key."""
    data_source: Definition | None
    """An Azure data source, which gives the folder, blob metadata and soft deletion."""
    on_duplicate_key: choices.OnDuplicateKey
    """When data repeats a key: fail the file (the default), or keep the last."""


class ReadOptions(SplitOptions, total=False):
    """What shapes documents, and which files of a folder are read."""

    include: str | Sequence[str]
    """Read only the files that match these gitignore-style patterns."""
    exclude: str | Sequence[str]
    """Leave out the files and folders that match these patterns."""
    hidden: bool
    """Also read names that start with a dot."""
    max_file_bytes: int
    """Fail larger files. The default is 256 MB."""


def check_keywords(owner: str, options: Mapping[str, Any], accepted: type) -> None:
    """Refuse what is not a key of the TypedDict `accepted`, because it would have no effect."""
    known = accepted.__annotations__
    if not (unknown := options.keys() - known.keys()):
        return
    name = min(unknown)
    if name in ReadOptions.__annotations__:
        advice = "It chooses among a folder's files, so give it to the transform that reads them."
    elif name == "max_failed_items":
        advice = "Files that fail come out as `failures`; count those."
    elif alike := get_close_matches(name, known, n=1):
        advice = f"Did you mean {alike[0]!r}?"
    else:
        advice = "See docs/python.md for its keywords."
    raise SettingsError(f"{owner} takes no keyword {name!r}. {advice}")


_keeps_flags = ContextVar("keeps_flags", default=False)
_SWITCHES = {
    *(name for name, kind in ReadOptions.__annotations__.items() if kind in (bool, bool | None)),
    *("new_settings", "only"),
}
_KEYWORDS = {*ReadOptions.__annotations__, *_SWITCHES, "format", "max_shrink", "embed", "target"}
_CHOICES = [
    value
    for kind in (choices.ParsingMode, choices.Submode, choices.Keys, choices.OnDuplicateKey)
    for value in get_args(kind)
]
_FLAG = re.compile(
    r"(?<![^\s(])--(?P<name>[a-z]+(?:-[a-z]+)*)"
    rf"(?: (?P<number>\d+(?:\.\d+)?)\b| (?P<choice>{'|'.join(_CHOICES)})\b| (?P<url>\S*/[^\s;,]*))?"
)


@contextmanager
def flags_in_errors() -> Iterator[None]:
    """For the command: transforms that are made in here keep naming flags, also on workers."""
    token = _keeps_flags.set(True)
    try:
        yield
    finally:
        _keeps_flags.reset(token)


class Wording:
    """Rewords `--max-chars` as `max_chars=` in errors, unless it was made in `flags_in_errors`.

    Make one in a transform's constructor and keep it. Use it as a context manager there and in
    DoFns.
    """

    def __init__(self) -> None:
        self._keeps_flags = _keeps_flags.get()

    def text(self, message: str) -> str:
        return message if self._keeps_flags else _FLAG.sub(_as_keyword, message)

    def failure(self, failure: Failure) -> Failure:
        return Failure(failure.path, self.text(failure.cause))

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if isinstance(error, BeamMarkdownError):
            error.args = (self.text(str(error)),)


def _as_keyword(flag: re.Match[str]) -> str:
    name = flag["name"].replace("-", "_")
    if name == "dry_run":
        return "dry_run_in=" + flag[0].removeprefix("--dry-run")
    if name not in _KEYWORDS:
        return flag[0]
    if name in _SWITCHES:
        return f"{name}=True" + flag[0].removeprefix(f"--{flag['name']}")
    text = flag["choice"] or flag["url"]
    return f"{name}={repr(text) if text else flag['number'] or ''}"
