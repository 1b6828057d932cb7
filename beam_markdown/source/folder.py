"""List and read SOURCE. What cannot be listed is reported, never taken for absent."""

import math
import os
from collections.abc import Iterable, Iterator

from msgspec import Struct

from beam_markdown.documents.content import Content
from beam_markdown.documents.settings import Settings
from beam_markdown.errors import Failure, FileError, RunError, SettingsError, cause_of
from beam_markdown.source.selection import EXTENSIONS, Selection
from beam_markdown.source.walk import Handover, ListingTask, Walk
from beam_markdown.stores.location import Location, Path, as_folder, is_utf8, locate
from beam_markdown.stores.store import Entry, Skipped

__all__ = ["FILES_PER_LISTING", "Listing", "ListingTask", "Source", "too_large", "top_folder"]

FILES_PER_LISTING = 20_000
# How many names a task lists in each round before it shares out the rest. Every round costs a
# shuffle, which a small run from a disk would feel. Cutting a range costs some hundred requests.
_DISK_BUDGETS = (2000, 20_000)
_OBJECT_BUDGETS = (20_000, 100_000, 100_000, 100_000)


class Listing(Struct):
    """Some of SOURCE. Entries have names below it; the others have whole paths.

    Exactly one listing of a SOURCE `is_first`.
    """

    entries: list[Entry] = []
    failed_folders: list[Failure] = []
    skipped: list[Failure] = []
    is_first: bool = False

    def add(self, other: "Listing") -> None:
        self.entries += other.entries
        self.failed_folders += other.failed_folders
        self.skipped += other.skipped
        self.is_first |= other.is_first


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

    @property
    def first_task(self) -> ListingTask:
        return ListingTask(os.fsencode(self.top), deep=True)

    @property
    def listing_budgets(self) -> tuple[int, ...]:
        """One for each round of `take_turn` but the last, which has none."""
        return _DISK_BUDGETS if self.location.is_local else _OBJECT_BUDGETS

    def take_turn(self, tasks: list[ListingTask], budget: float) -> Iterator[Listing | Handover]:
        """List about `budget` names, and hand the rest over."""
        selection, top = Selection(self.settings), os.fsencode(self.top)
        listing = Listing(is_first=any(task.folder == top and task.is_whole for task in tasks))
        for item in Walk(self.location.store, selection, budget).items(tasks):
            if isinstance(item, Entry):
                if len(listing.entries) == FILES_PER_LISTING:
                    yield listing
                    listing = Listing()
                listing.entries.append(item if item.name.isascii() else _checked(item))
            elif isinstance(item, Handover):
                yield item
            elif isinstance(item, Skipped):
                if selection.wants_folder(item.name + "/"):
                    listing.skipped.append(self._problem(item.name, item.reason))
            elif item.folder == self.top:
                advice = self._misuse() or " Check SOURCE and your access to it."
                raise RunError(
                    f"cannot list the folder {self.top_url}: {cause_of(item.error)}.{advice}"
                )
            else:
                cause = f"cannot be listed: {cause_of(item.error)}"
                listing.failed_folders.append(self._problem(item.folder, cause))
        yield listing

    def walk(self, tasks: Iterable[ListingTask]) -> Iterator[Listing]:
        found = self.take_turn(list(tasks), math.inf)
        return (item for item in found if isinstance(item, Listing))

    def walk_all(self) -> Iterator[Listing]:
        return self.walk([self.first_task])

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
                if entry.size <= limit and len(data := store.content(entry, limit)) <= limit:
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
