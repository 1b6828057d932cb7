"""Documents straight from files, with no state: for `ReadSections` and the `split` command."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from beam_markdown.documents.content import Content
from beam_markdown.documents.splitter import Splitter
from beam_markdown.errors import Failure, FileError
from beam_markdown.mapping.fields import Document
from beam_markdown.source.folder import Source
from beam_markdown.stores.store import Entry

_T = TypeVar("_T")


def split_file(
    splitter: Splitter,
    path: str,
    content: Content | FileError,
    collect: Callable[[Iterable[Document]], _T],
    warn: Callable[[Failure], None],
) -> _T | Failure:
    """What `collect` makes of all the file's documents, so that half a file never gets out."""
    if isinstance(content, FileError):
        return Failure(path, str(content))
    try:
        return collect(splitter.documents(path, content, lambda text: warn(Failure(path, text))))
    except FileError as error:
        return Failure(path, str(error))


def read_files(
    source: Source, splitter: Splitter, entries: list[Entry]
) -> Iterator[tuple[str, Content | FileError]]:
    base_url = source.base_url
    paths = (base_url + entry.name for entry in entries)
    return zip(paths, source.read(entries, splitter.needs_properties), strict=True)
