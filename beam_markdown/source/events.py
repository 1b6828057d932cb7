"""Hear from the operating system which names below a SOURCE on disk may have changed."""

import os
import threading
import time
from collections.abc import Generator

import watchfiles
from watchfiles._rust_notify import WatchfilesRustInternalError

from beam_markdown.source.folder import Source
from beam_markdown.source.names import find_name
from beam_markdown.source.selection import Selection
from beam_markdown.stores.location import as_folder

_STEP_MILLISECONDS = 25  # events this close together are one save
_BATCH_MILLISECONDS = 200
# More names than a save gives are a burst, such as a checkout, whose middle is not worth indexing.
_NAMES_OF_A_SAVE = 4
_QUIET_SECONDS = 0.5
_LONGEST_BURST_SECONDS = 10
# The system's queue overflows in silence, at 16,384 events on Linux, and a file gives several.
_TRUSTED_BURST = 2000


class MissedEventsError(Exception):
    """Only a full run can tell what has changed."""


class FileEvents:
    """Events queue up between calls of `wait`, once `listen` has succeeded."""

    def __init__(self, source: Source, stop: threading.Event) -> None:
        self._source, self._stop = source, stop
        self._selection = Selection(source.settings)
        self._stream: Generator[set[tuple[watchfiles.Change, str]], None, None] | None = None
        self._watched: object = None

    @property
    def is_listening(self) -> bool:
        return self._stream is not None

    def listen(self) -> None:
        """Raises OSError if the system refuses, as it does past its limit of watched folders."""
        self.close()
        self._watched = self._identity()
        stream = watchfiles.watch(
            os.path.realpath(self._source.top_url),
            watch_filter=None,
            step=_STEP_MILLISECONDS,
            debounce=_BATCH_MILLISECONDS,
            rust_timeout=_STEP_MILLISECONDS,
            yield_on_timeout=True,
        )
        try:
            next(stream)  # it starts to listen only now
        except WatchfilesRustInternalError as error:
            raise OSError(str(error)) from error
        self._stream = stream

    def close(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream = None

    def wait(self, deadline: float) -> set[str]:
        """The names of the next save or burst, or none by that `time.monotonic()`."""
        names: set[str] = set()
        while not names and time.monotonic() < deadline and not self._stop.is_set():
            names = self._batch()
        began = last = time.monotonic()
        count = len(names)
        while count > _NAMES_OF_A_SAVE and not self._stop.is_set():
            now = time.monotonic()
            if now > min(last + _QUIET_SECONDS, began + _LONGEST_BURST_SECONDS):
                break
            more = self._batch()
            names, count = names | more, count + len(more)
            if len(more) > _NAMES_OF_A_SAVE:  # a trickle of saves does not prolong it
                last = time.monotonic()
        if count > _TRUSTED_BURST or self._source.top.rstrip("/") in names:
            self.close()  # a folder that was made meanwhile may not be watched
            raise MissedEventsError
        return names

    def _batch(self) -> set[str]:
        assert self._stream
        try:
            events = next(self._stream)
        except (OSError, WatchfilesRustInternalError):  # such as a name that is not UTF-8
            events = None
        # A watch stays with its folder, even when another has taken that folder's name.
        if events is None or self._identity() != self._watched:
            self.close()
            raise MissedEventsError
        names = (self._wanted_name(path) for _, path in events)
        return {name for name in names if name is not None}

    def _wanted_name(self, path: str) -> str | None:
        # A folder that a link leads to as well is reported under either name.
        folder, last = os.path.split(path)
        name = find_name(self._source, os.path.join(os.path.realpath(folder), last))
        if name is None or self._selection.wants_file(name):
            return name
        may_be_folder = self._selection.wants_folder(as_folder(name)) and not os.path.isfile(path)
        return name if may_be_folder else None

    def _identity(self) -> object:
        try:
            found = os.stat(self._source.top_url)
        except OSError:
            return None
        return os.path.realpath(self._source.top_url), found.st_dev, found.st_ino
