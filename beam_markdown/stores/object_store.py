"""What the three object stores share. Their clients retry transient faults with backoff."""

import errno
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from beam_markdown.stores.store import Entry, Folder, Listed, Store, any_name, spool

_CODES = {403: errno.EACCES, 404: errno.ENOENT, 409: errno.EEXIST, 412: errno.EEXIST}
_QUERY = re.compile(r"\?[^\s'\"]*=[^\s'\"]*")


class ObjectStore(Store):
    client_errors: tuple[type[Exception], ...]
    page_size = 5000  # each store gives at most its own limit
    lists_ranges = True  # whether a listing can start at any key

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    @abstractmethod
    def _list(
        self, prefix: str, delimiter: str | None, start: str, page_size: int
    ) -> Iterator[Entry | Folder]:
        """Page through the objects and folders, under their full keys. `start` may be included."""

    @abstractmethod
    def _download(self, key: str, file: IO[bytes]) -> None: ...

    @abstractmethod
    def _status(self, error: Exception) -> int | None:
        """The HTTP status behind one of the client's errors."""

    @contextmanager
    def _faults(self) -> Iterator[None]:
        """Turn the client's errors into OSError, less any query string: it may be a signature."""
        try:
            yield
        except self.client_errors as error:
            status = self._status(error) or 0
            code = _CODES.get(status, errno.EIO)
            message = _QUERY.sub("", str(error).partition("\n")[0]) or type(error).__name__
            raise OSError(code, message) from None

    def scan(
        self, folder: str, deep: bool = False, wanted: Callable[[str], bool] = any_name
    ) -> Iterator[Listed]:
        cut = len(self._prefix)
        with self._faults():
            for item in self._list(
                self._prefix + folder, None if deep else "/", "", self.page_size
            ):
                name = item.name[cut:]
                if isinstance(item, Folder):
                    yield Folder(name)
                elif name and not name.endswith("/") and wanted(name):  # not a folder's marker
                    item.name = name
                    yield item

    def scan_after(self, folder: str, after: str, page_size: int = 0) -> Iterator[Entry]:
        """Every key below `folder` that sorts after `after`, folders' markers included."""
        cut, start = len(self._prefix), after and self._prefix + after
        with self._faults():
            for item in self._list(self._prefix + folder, None, start, page_size or self.page_size):
                if isinstance(item, Entry) and item.name != start:
                    item.name = item.name[cut:]
                    yield item

    def first_after(self, folder: str, after: str) -> str | None:
        return next((entry.name for entry in self.scan_after(folder, after, page_size=2)), None)

    def can_start_after(self, folder: str, after: str) -> bool:
        """Whether keys follow, and the server skips to them. Some imitations of S3 do not."""
        return (self.first_after(folder, after) or "") > after

    def entry(self, name: str) -> Entry | None:
        if not name or name.endswith("/"):
            return None
        try:
            with self._faults():
                return self._entry(name)
        except FileNotFoundError:
            # A missing bucket gives the same 404, and must not pass for a deleted file.
            with suppress(PermissionError), self._faults():
                self._look_at_bucket()
            return None

    @abstractmethod
    def _entry(self, name: str) -> Entry | None: ...

    @abstractmethod
    def _look_at_bucket(self) -> None: ...

    def open(self, name: str) -> IO[bytes]:
        file = spool()
        with self._faults():
            self._download(self._prefix + name, file)
        file.seek(0)
        return file

    def create(self, name: str, data: bytes) -> bool:
        try:
            with self._faults():
                self._create(self._prefix + name, data)
        except FileExistsError:
            return False
        return True

    @abstractmethod
    def _create(self, key: str, data: bytes) -> None: ...

    def delete(self, name: str) -> None:
        if name.endswith("/"):
            return  # an empty folder is nothing here
        try:
            with self._faults():
                self._delete(self._prefix + name)
        except FileNotFoundError:
            return

    @abstractmethod
    def _delete(self, key: str) -> None: ...
