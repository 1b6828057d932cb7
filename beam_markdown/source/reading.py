"""Documents straight from files, with no state: the one way in which every caller reads them."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from msgspec.structs import replace

from beam_markdown.documents.content import Content
from beam_markdown.documents.settings import Settings
from beam_markdown.documents.splitter import Splitter
from beam_markdown.errors import Failure, FileError
from beam_markdown.mapping.fields import Document
from beam_markdown.source.folder import Source
from beam_markdown.stores.store import Entry

_T = TypeVar("_T")


def make_splitter(settings: Settings, base_url: str) -> Splitter:
    """`base_url` is the one in effect, which by default is the source folder."""
    return Splitter(replace(settings, base_url=base_url))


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
