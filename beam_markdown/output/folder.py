"""Read and extend OUTPUT's log of commits."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, TypeVar
from zlib import crc32

import msgspec

from beam_markdown.errors import RunError, cause_of
from beam_markdown.output import state
from beam_markdown.output.state import Commit, StoredFile, run_file
from beam_markdown.stores.location import Location

_T = TypeVar("_T")
_RUN_FILE = re.compile(r".*/(\d{6,})\.json").fullmatch


class _Sealed(msgspec.Struct):
    crc32: int
    value: msgspec.Raw


class _Marker(msgspec.Struct):
    format: str
    version: int


def seal(value: Any) -> bytes:
    """JSON with a checksum, so that damage cannot pass for state."""
    data = msgspec.json.encode(value)
    return msgspec.json.encode(_Sealed(crc32(data), msgspec.Raw(data)))


def checksum(file: IO[bytes]) -> int:
    value = 0
    while block := file.read(1 << 20):
        value = crc32(block, value)
    file.seek(0)
    return value


class Output:
    """`based_on` is the run whose state the caller reads, to tell a newer commit from damage."""

    def __init__(self, location: Location, based_on: int | None = None) -> None:
        self.url = location.url
        self.store = location.store
        self._based_on = based_on

    def runs(self, folder: str) -> list[int]:
        matches = map(_RUN_FILE, self.store.sizes(folder))
        return sorted(int(match[1]) for match in matches if match)

    def latest_run(self) -> int:
        return max(self.runs(state.COMMITS), default=0)

    def latest(self) -> Commit | None:
        """The newest commit, or None if there has been no run. Raises if OUTPUT is damaged."""
        published = max(self.runs(state.RUNS), default=0)
        has_sections = any(state.OUR_SHARD(n.rpartition("/")[2]) for n in self.sections())
        run = self.latest_run()
        if not self._is_marked():
            if run or has_sections:
                raise self.damaged(f"{state.MARKER} is missing")
            return None
        if published > run or (has_sections and not run):
            raise self.damaged(f"{run_file(state.COMMITS, max(published, 1))} is missing")
        return self.read_sealed(run_file(state.COMMITS, run), Commit) if run else None

    def require_latest(self) -> Commit:
        if commit := self.latest():
            self._based_on = commit.run
            return commit
        raise RunError(
            f"{self.url} holds no run. Check the path, or start with `beam-markdown run`."
        )

    def latest_published(self) -> Commit:
        """Like `require_latest`, for readers of changes/, which are whole only once published."""
        commit = self.require_latest()
        if commit.run not in self.runs(state.RUNS):
            raise RunError(f"run {commit.run} in {self.url} has not finished. Wait, or run again.")
        return commit

    def sections(self) -> dict[str, int]:
        return self.store.sizes(state.SECTIONS)

    def _is_marked(self) -> bool:
        try:
            marker = msgspec.json.decode(self.store.read(state.MARKER), type=_Marker)
        except FileNotFoundError:
            return False
        except msgspec.DecodeError:
            raise self.damaged(f"{state.MARKER} is unreadable") from None
        if marker.version != state.FORMAT_VERSION:
            raise RunError(
                f"{self.url} has format version {marker.version}, and this release reads "
                f"{state.FORMAT_VERSION}. Upgrade beam-markdown."
            )
        return True

    def require_unused(self) -> None:
        """Before a first run: the folder must be empty, or marked by one that died."""
        if self._is_marked():
            return
        try:
            for item in self.store.scan(""):
                # A first run may have died before it wrote the marker.
                if item.name not in ("_state/", "lost+found/") and not item.name.startswith("."):
                    raise RunError(
                        f"OUTPUT {self.url} holds files that beam-markdown did not write, such as "
                        f"{item.name!r}. Choose a new or empty folder."
                    )
        except FileNotFoundError:
            return

    def mark(self) -> None:
        marker = _Marker("beam-markdown", state.FORMAT_VERSION)
        self.store.create(state.MARKER, msgspec.json.encode(marker))

    def commit(self, commit: Commit) -> Commit:
        """Claim the run's number. A retry of the same attempt gets the commit that stands."""
        name = run_file(state.COMMITS, commit.run)
        # The first test matters once `prune` has removed the commit of that number.
        if self.latest_run() < commit.run and self.store.create(name, seal(commit)):
            return commit
        if standing := self.commit_by(commit.attempt, commit.run):
            return standing
        raise self.overtaken()

    def commit_by(self, attempt: str, run: int) -> Commit | None:
        """The commit of that run, if there is one and that attempt made it."""
        name = run_file(state.COMMITS, run)
        if name not in self.store.sizes(state.COMMITS):
            return None
        standing = self.read_sealed(name, Commit)
        return standing if standing.attempt == attempt else None

    def read_sealed(self, name: str, kind: type[_T]) -> _T:
        try:
            sealed = msgspec.json.decode(self.store.read(name), type=_Sealed)
            if crc32(sealed.value) == sealed.crc32:
                return msgspec.json.decode(sealed.value, type=kind)
        except FileNotFoundError:
            raise self.damaged(f"{name} is missing") from None
        except (msgspec.DecodeError, UnicodeDecodeError):
            pass
        raise self.damaged(f"{name} is not as it was written")

    def open_checked(self, stored: StoredFile) -> IO[bytes]:
        try:
            file = self.store.open(stored.name)
        except FileNotFoundError:
            raise self.damaged(f"{stored.name} is missing") from None
        if checksum(file) != stored.crc32:
            file.close()
            raise self.damaged(f"{stored.name} is not as it was written")
        return file

    def sync(self, file: StoredFile) -> None:
        """Make a staged file durable."""
        try:
            self.store.sync(file.name)
        except FileNotFoundError:
            raise self.damaged(f"{file.name} is missing") from None

    def damaged(self, finding: str) -> RunError:
        if self._based_on is not None and self.latest_run() > self._based_on:
            return self.overtaken()
        return RunError(
            f"the state in {self.url} is damaged: {finding}. Restore the folder from a backup, or "
            "run into a new OUTPUT and clean any search index with `beam-markdown verify --repair`."
        )

    def overtaken(self) -> RunError:
        return RunError(
            f"another run committed to {self.url} meanwhile. Try again once it has finished."
        )


@contextmanager
def storage_faults(location: Location, kind: type[RunError] = RunError) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # a command's reader has gone
    except OSError as error:
        raise kind(
            f"cannot use OUTPUT {location.url}: {cause_of(error)}. Mend that, and run again."
        ) from error
