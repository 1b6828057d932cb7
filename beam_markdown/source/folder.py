"""List and read SOURCE. What cannot be listed is reported, never taken for absent."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from beam_markdown.documents.content import Content
from beam_markdown.documents.settings import Settings
from beam_markdown.errors import Failure, FileError, RunError, SettingsError, cause_of
from beam_markdown.source.selection import EXTENSIONS, Selection
from beam_markdown.stores.location import Location, Path, as_folder, is_utf8, locate
from beam_markdown.stores.store import Entry, Folder, Skipped

_FILES_PER_LISTING = 20_000
_SMALL_SOURCE = 2000
_ENOUGH_TASKS = 32
_MOST_TASK_GROUPS = 64  # each sends every shard an element, and Beam pays by the element


class ListingTask(NamedTuple):
    folder: bytes  # a name that is not UTF-8 would not survive a shuffle as text
    deep: bool


class Listing(Struct):
    """Some of SOURCE. Entries have names below it; the others have whole paths.

    Exactly one listing of a SOURCE `is_first`.
    """

    entries: list[Entry] = []
    failed_folders: list[Failure] = []
    skipped: list[Failure] = []
    is_first: bool = False


class Source(Struct, frozen=True):
    location: Location
    settings: Settings

    @classmethod
    def at(cls, path: Path, settings: Settings) -> "Source":
        container = settings.data_source and settings.data_source.container
        parts = os.fspath(path).rstrip("/").split("/")
        if container and parts[0] == "azfs:":
            if parts[3:4] not in ([], [container]):
                raise SettingsError(f"SOURCE is not in the data source's container {container!r}.")
            if not parts[3:]:
                path = "/".join((*parts, container))
        Selection(settings)  # to report a bad pattern now
        return cls(locate(path, "SOURCE"), settings)

    @property
    def base_url(self) -> str:
        """What comes before a file's name in its path."""
        return as_folder(self.settings.base_url or self.location.url)

    @property
    def top(self) -> str:
        """The folder that a data source narrows SOURCE to."""
        folder = self.settings.data_source.folder if self.settings.data_source else ""
        return top_folder(self.location.url, folder)

    @property
    def top_url(self) -> str:
        return as_folder(self.location.url) + self.top

    def plan_listing(self) -> list[list[ListingTask]]:
        """Cut a large SOURCE into groups of folders that workers can list side by side."""
        store, selection = self.location.store, Selection(self.settings)
        tasks: list[ListingTask] = []
        pending = deque([self.top])
        while pending and len(tasks) + len(pending) < _ENOUGH_TASKS:
            folder = pending.popleft()
            try:
                # One flat listing beats many small ones, and a very wide folder cannot be spread.
                items = list(islice(store.scan(folder, deep=True), _SMALL_SOURCE))
                if len(items) == _SMALL_SOURCE and not self.location.is_local:
                    items = list(islice(store.scan(folder), _SMALL_SOURCE))
            except OSError:
                items = []  # the task will meet the fault again, and report it
            children = [item.name for item in items if isinstance(item, Folder)]
            is_split = bool(children) and len(items) < _SMALL_SOURCE
            tasks.append(ListingTask(os.fsencode(folder), deep=not is_split))
            if is_split:
                pending += filter(selection.wants_folder, children)
        tasks += (ListingTask(os.fsencode(folder), deep=True) for folder in pending)
        groups = min(len(tasks), _MOST_TASK_GROUPS)
        return [tasks[at::groups] for at in range(groups)]

    def walk(self, tasks: Iterable[ListingTask]) -> Iterator[Listing]:
        store, selection = self.location.store, Selection(self.settings)
        pending = [(os.fsdecode(task.folder), task.deep) for task in tasks]
        listing = Listing(is_first=any(folder == self.top for folder, _ in pending))
        while pending:
            folder, deep = pending.pop()
            try:
                for item in store.scan(folder, deep, selection.wants_file):
                    if isinstance(item, Entry):
                        listing.entries.append(item if item.name.isascii() else _checked(item))
                        if len(listing.entries) == _FILES_PER_LISTING:
                            yield listing
                            listing = Listing()
                    elif isinstance(item, Skipped):
                        if selection.wants_folder(item.name + "/"):
                            listing.skipped.append(self._problem(item.name, item.reason))
                    elif deep and selection.wants_folder(item.name):
                        pending.append((item.name, True))
            except OSError as error:
                if folder == self.top:
                    advice = self._misuse() or " Check SOURCE and your access to it."
                    raise RunError(
                        f"cannot list the folder {self.top_url}: {cause_of(error)}.{advice}"
                    ) from None
                cause = f"cannot be listed: {cause_of(error)}"
                listing.failed_folders.append(self._problem(folder, cause))
        yield listing

    def walk_all(self) -> Iterator[Listing]:
        return self.walk([ListingTask(os.fsencode(self.top), deep=True)])

    def nothing_found(self) -> str:
        wanted = ", ".join(self.settings.include or EXTENSIONS[self.settings.parsing_mode])
        return f"found no files ({wanted}) in {self.top_url}.{self._misuse()}"

    def _misuse(self) -> str:
        """Beam's own readers take patterns and single files, so people try those."""
        url = self.location.url
        if "*" in url or url.lower().endswith(EXTENSIONS[self.settings.parsing_mode]):
            return " Name a folder, not a file or a pattern, and choose its files with --include."
        return ""

    def _problem(self, name: str, cause: str) -> Failure:
        return Failure(self.base_url + _as_text(name), cause)

    def read(self, entries: list[Entry], with_properties: bool) -> Iterator[Content | FileError]:
        """The content of each entry in turn, or why there is none."""
        store, limit = self.location.store, self.settings.max_file_bytes

        def read_one(entry: Entry) -> Content | FileError:
            if entry.error:
                return FileError(entry.error)
            try:
                if entry.size <= limit and len(data := store.read(entry.name, entry.size)) <= limit:
                    return Content(data, store.properties(entry.name) if with_properties else None)
            except FileNotFoundError:
                return FileError(
                    "vanished after it was listed. The next run will see what is there."
                )
            except OSError as error:
                return FileError(f"cannot be read: {cause_of(error)}")
            return too_large(limit)

        store.expect([entry.name for entry in entries if not entry.error])
        return store.each(read_one, entries, lambda entry: entry.size)


def top_folder(source: str, wanted: str) -> str:
    """`wanted` as a name below SOURCE, unless SOURCE is that folder already."""
    return "" if source.endswith("/" + wanted) else as_folder(wanted)


def too_large(limit: int) -> FileError:
    return FileError(f"is larger than {limit:,} bytes. Raise --max-file-bytes, or use --exclude.")


def _checked(entry: Entry) -> Entry:
    if is_utf8(entry.name):
        return entry
    return Entry(_as_text(entry.name), 0, "", "its name is not valid UTF-8. Rename it.")


def _as_text(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
