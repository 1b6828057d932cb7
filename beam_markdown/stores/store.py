"""The one seam between the product and a disk or an object store."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple, TypeVar

from msgspec import Struct

from beam_markdown.documents.content import Properties

_T = TypeVar("_T")
_R = TypeVar("_R")
_BYTES_IN_FLIGHT = 64 * 2**20


class Entry(Struct, array_like=True, gc=False):
    """A file. Its `version` changes whenever it does. With an `error`, it cannot be read."""

    name: str
    size: int
    version: str
    error: str = ""


class Folder(NamedTuple):
    name: str  # ends in a slash


class Skipped(NamedTuple):
    name: str
    reason: str


Listed = Entry | Folder | Skipped


def spool() -> IO[bytes]:
    """A scratch file that stays in memory while it is small."""
    return SpooledTemporaryFile(32 * 2**20)


def any_name(_: str) -> bool:
    return True


class Store(ABC):
    """Files below one root, under names with `/` that are never read as patterns.

    Every fault is an OSError, and FileNotFoundError means that the thing is not there.
    """

    concurrency = 32
    copies_at_once = 32

    @abstractmethod
    def scan(
        self, folder: str, deep: bool = False, wanted: Callable[[str], bool] = any_name
    ) -> Iterator[Listed]:
        """What is in `folder`. If `deep`, a store may give a folder's files in place of it."""

    @abstractmethod
    def entry(self, name: str) -> Entry | None:
        """One file as `scan` gives it, or None if `scan` would give no Entry of that name.

        That covers folders and skipped links. A missing root or bucket is a FileNotFoundError.
        """

    @abstractmethod
    def read(self, name: str, size: int = 0) -> bytes:
        """The whole file, whatever its size. `size` is what it had when listed, as a hint."""

    def content(self, entry: Entry, limit: int) -> bytes:
        """A source file as a browser would get it. Past `limit` bytes, it may be cut short."""
        return self.read(entry.name, entry.size)

    @abstractmethod
    def properties(self, name: str) -> Properties: ...

    @abstractmethod
    def open(self, name: str) -> IO[bytes]:
        """A seekable file, for what may not fit in memory."""

    @abstractmethod
    def put(self, name: str, content: IO[bytes]) -> None:
        """Write or replace a file. Readers see all of it or none."""

    @abstractmethod
    def create(self, name: str, data: bytes) -> bool:
        """Like `put`, but only if there is no such file. Says whether there was none."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """Delete a file, or an empty folder. Succeeds if it is already gone."""

    def expect(self, names: list[str]) -> None:  # noqa: B027 (only a disk can use it)
        """A hint that these files are about to be read."""

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        """Write a new file under a name that no reader knows yet. `sync` it before any does."""
        with spool() as file:
            yield file
            file.seek(0)
            self.put(name, file)

    def sync(self, name: str) -> None:  # noqa: B027 (an upload is durable already)
        """Make a written file survive a power cut."""

    def copy(self, name: str, to: str) -> None:
        with self.open(name) as file:
            self.put(to, file)

    def move(self, name: str, to: str) -> None:
        self.copy(name, to)
        self.delete(name)

    def sizes(self, folder: str) -> dict[str, int]:
        """The files directly in `folder`, which may be missing."""
        try:
            return {item.name: item.size for item in self.scan(folder) if isinstance(item, Entry)}
        except FileNotFoundError:
            return {}

    def each(
        self,
        work: Callable[[_T], _R],
        items: Iterable[_T],
        size: Callable[[_T], int] = lambda _: 0,
        at_once: int = 0,
    ) -> Iterator[_R]:
        """`map`, with as many requests in flight as suit the store and the items' sizes."""
        at_once = at_once or self.concurrency
        if at_once == 1:
            yield from map(work, items)
            return
        from concurrent.futures import Future, ThreadPoolExecutor

        pending: deque[tuple[Future[_R], int]] = deque()
        in_flight = 0
        with ThreadPoolExecutor(at_once) as pool:
            for item in items:
                in_flight += size(item)
                while pending and (len(pending) >= 4 * at_once or in_flight > _BYTES_IN_FLIGHT):
                    future, done_size = pending.popleft()
                    in_flight -= done_size
                    yield future.result()
                pending.append((pool.submit(work, item), size(item)))
            while pending:
                yield pending.popleft()[0].result()
