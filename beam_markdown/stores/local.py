"""A folder on a disk or a mounted share."""

import errno
import io
import os
import shutil
import stat
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from functools import partial
from typing import IO

from beam_markdown.documents.content import Properties
from beam_markdown.errors import cause_of
from beam_markdown.stores.store import Entry, Folder, Listed, Skipped, Store, any_name

DRAFTS = "_state/drafts/"
_LOCK = "_state/lock"
_READ_FLAGS = os.O_RDONLY | sum(getattr(os, f, 0) for f in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
_READ_AHEAD = 1 << 16
_SECOND = 10**9
_OUTSIDE = "is a link that leads outside the source folder"

# Fixed, unlike `mimetypes`, so that every worker gives the same answer.
_CONTENT_TYPES = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), "text/markdown"),
    **dict.fromkeys((".jsonl", ".ndjson"), "application/x-ndjson"),
    ".json": "application/json",
    ".csv": "text/csv",
    ".tsv": "text/tab-separated-values",
}


class LocalStore(Store):
    concurrency = 1  # threads slow small reads down, as they pass the GIL to and fro
    copies_at_once = 4

    def __init__(self, root: str) -> None:
        self._root = os.path.join(os.path.realpath(root), "")

    def scan(
        self, folder: str, deep: bool = False, wanted: Callable[[str], bool] = any_name
    ) -> Iterator[Listed]:
        newest = 0
        # Through a descriptor, each `stat` resolves one name rather than the whole path.
        with self._open_folder(folder) as opened, os.scandir(opened) as items:
            for item in items:
                name = folder + item.name
                if item.is_dir(follow_symlinks=False):
                    yield Folder(name + "/")
                elif item.is_symlink() and (reason := self._reason_to_skip(name)):
                    if os.path.isdir(self._root + name) or wanted(name):
                        yield Skipped(name, reason)
                elif wanted(name):
                    entry, changed = _described(name, item.stat)
                    if changed > newest:
                        newest = changed
                    yield entry
        if wanted is not any_name:
            _outwait_clock_tick(newest)

    def look_at(self, folder: str, files: Iterable[str]) -> Iterator[Entry | Skipped]:
        """What `scan` gives for these files, whose names it has found in `folder`."""
        newest = 0
        with self._open_folder(folder) as opened:
            above, descriptor = (opened, None) if isinstance(opened, str) else ("", opened)
            for file in files:
                name, look = folder + file, partial(os.stat, above + file, dir_fd=descriptor)
                entry, changed = _described(name, partial(look, follow_symlinks=False))
                if entry.error and os.path.islink(self._root + name):
                    if reason := self._reason_to_skip(name):
                        yield Skipped(name, reason)
                        continue
                    entry, changed = _described(name, look)
                newest = max(newest, changed)
                yield entry
        _outwait_clock_tick(newest)

    def entry(self, name: str) -> Entry | None:
        path = self._root + name
        try:
            mode = os.lstat(path).st_mode
        except (FileNotFoundError, NotADirectoryError):
            os.stat(self._root)
            return None
        if stat.S_ISDIR(mode) or (stat.S_ISLNK(mode) and self._reason_to_skip(name)):
            return None
        if os.path.realpath(folder := os.path.dirname(path)) != folder:
            return None  # a listing follows no link to a folder
        entry, changed = _described(name, lambda: os.stat(path))
        _outwait_clock_tick(changed)
        return entry

    def _open_folder(self, folder: str) -> AbstractContextManager[int | str]:
        if not os.path.join(os.path.realpath(self._root + folder), "").startswith(self._root):
            raise PermissionError(errno.EACCES, _OUTSIDE)
        if os.scandir not in os.supports_fd:
            return nullcontext(self._root + folder)
        return self._opened(folder, os.O_RDONLY | os.O_DIRECTORY)

    def _reason_to_skip(self, link: str) -> str:
        target = os.path.realpath(self._root + link)
        if not os.path.join(target, "").startswith(self._root):
            return _OUTSIDE
        return "is a link to a folder, and is not followed" if os.path.isdir(target) else ""

    def read(self, name: str, size: int = 0) -> bytes:
        path = self._root + name
        try:
            descriptor = os.open(path, _READ_FLAGS)
        except OSError:
            if not os.path.islink(path):
                raise
            if reason := self._reason_to_skip(name):
                raise PermissionError(errno.EACCES, reason) from None
            descriptor = os.open(os.path.realpath(path), _READ_FLAGS)
        try:
            # Most files are small, and for them a file object costs more than the reading.
            if len(data := os.read(descriptor, size + 1)) == size:
                return data
            with open(descriptor, "rb", buffering=0, closefd=False) as file:
                file.seek(0)
                return file.readall()
        finally:
            os.close(descriptor)

    def expect(self, names: list[str]) -> None:
        """Files that are not cached read five times as fast if the disk gets them all at once."""
        if not hasattr(os, "RWF_NOWAIT") or all(
            map(self._is_cached, names[:: len(names) // 8 + 1])
        ):
            return
        for name in names:
            with suppress(OSError), self._opened(name) as descriptor:
                os.posix_fadvise(descriptor, 0, _READ_AHEAD, os.POSIX_FADV_WILLNEED)

    def _is_cached(self, name: str) -> bool:
        try:
            with self._opened(name) as descriptor:
                os.preadv(descriptor, [bytearray(1)], 0, os.RWF_NOWAIT)
        except OSError as error:
            return error.errno != errno.EAGAIN
        return True

    @contextmanager
    def _opened(self, name: str, flags: int = _READ_FLAGS) -> Iterator[int]:
        descriptor = os.open(self._root + name, flags)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def properties(self, name: str) -> Properties:
        modified = datetime.fromtimestamp(os.stat(self._root + name).st_mtime, UTC)
        extension = os.path.splitext(name)[1].lower()
        return Properties(modified, _CONTENT_TYPES.get(extension, "text/plain"), {})

    def open(self, name: str) -> IO[bytes]:
        return open(self._root + name, "rb")

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        with open(self._prepare(name), "xb") as file:
            yield file

    def sync(self, name: str) -> None:
        with self._opened(name, os.O_WRONLY) as descriptor:
            os.fsync(descriptor)

    def put(self, name: str, content: IO[bytes]) -> None:
        def write(draft: str) -> None:
            with self.writing(draft) as file:
                shutil.copyfileobj(content, file)
            self.sync(draft)

        self._through_draft(name, write)

    def copy(self, name: str, to: str) -> None:
        # Not synced: a copy that a power cut leaves short is made again by the next run.
        self._through_draft(to, lambda d: shutil.copyfile(self._root + name, self._prepare(d)))

    def _through_draft(self, name: str, write: Callable[[str], object]) -> None:
        draft = f"{DRAFTS}{int(time.time())}-{uuid.uuid4().hex}"
        try:
            write(draft)
            self.move(draft, name)
        except OSError:
            self.delete(draft)
            raise

    def move(self, name: str, to: str) -> None:
        os.replace(self._root + name, self._prepare(to))

    def create(self, name: str, data: bytes) -> bool:
        from filelock import FileLock  # hard links would serve too, but SMB shares lack them

        with FileLock(self._prepare(_LOCK)):
            if os.path.exists(self._root + name):
                return False
            self.put(name, io.BytesIO(data))
        return True

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            (os.rmdir if name.endswith("/") else os.remove)(self._root + name)

    def _prepare(self, name: str) -> str:
        os.makedirs(os.path.dirname(self._root + name), exist_ok=True)
        return self._root + name


def _described(name: str, look: Callable[[], os.stat_result]) -> tuple[Entry, int]:
    """The entry, and when it last changed. Unlike mtime, that ctime cannot be set back."""
    try:
        info = look()
    except OSError as error:
        return Entry(name, 0, "", f"cannot be read: {cause_of(error)}"), 0
    version = f"{info.st_size} {info.st_mtime_ns} {info.st_ctime_ns} {info.st_ino}"
    problem = "" if stat.S_ISREG(info.st_mode) else "is not a regular file"
    return Entry(name, info.st_size, version, problem), info.st_ctime_ns


def _outwait_clock_tick(changed: int) -> None:
    """An edit in the same tick as the last would keep the version, so read only after that tick."""
    tick = _SECOND // 50 if changed % _SECOND else 2 * _SECOND
    if 0 < (left := changed + tick - time.time_ns()) <= tick:
        time.sleep(left / _SECOND)
