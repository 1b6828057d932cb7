"""List some paths of SOURCE alone. The paths are hints: the store says what is there."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

from beam_markdown.errors import RunError, cause_of
from beam_markdown.indexing.job import Job
from beam_markdown.indexing.plan import empty_source
from beam_markdown.output.folder import Output, storage_faults
from beam_markdown.output.parts import decode_ledger
from beam_markdown.output.state import Commit, Part, shard_of
from beam_markdown.source.folder import Listing, ListingTask, Source
from beam_markdown.source.selection import Selection
from beam_markdown.stores.location import as_folder
from beam_markdown.stores.store import Entry

UNLISTED = "is in a folder that cannot be listed"
ENTRIES_PER_ELEMENT = 20_000
_FEW_PREFIXES = 16


def gone(name: str) -> Entry:
    """A partial run keeps every file that it has no entry for, so an absence needs one."""
    return Entry(name, -1, "")


def is_gone(entry: Entry) -> bool:
    return entry.size < 0


def look_at(names: Iterable[str], job: Job, base: Commit) -> Iterator[Listing]:
    """The files of those names or below them, and those that `base` has there but are gone."""
    source = job.source
    selection, top = Selection(source.settings), source.top
    wanted = sorted(
        {
            name if name.startswith(top) else top
            for name in names
            if name.startswith(top) or top.startswith(as_folder(name))
        }
    )
    wanted = [n for n in wanted if selection.wants_file(n) or selection.wants_folder(as_folder(n))]
    found = list(source.location.store.each(lambda name: find_entry(source, name), wanted))
    entries = [entry for entry in found if entry and selection.wants_file(entry.name)]
    # A name that cannot be looked at may be a folder's as well as a file's.
    absent = [name for name, entry in zip(wanted, found, strict=True) if not entry or entry.error]
    if absent and source.location.is_local and job.max_shrink < 1:
        _refuse_empty_mount(source)
    missing = [name for name, entry in zip(wanted, found, strict=True) if not entry]
    with storage_faults(job.output):
        state = _KnownFiles(job, base)
        deleted = state.among([name for name in missing if selection.wants_file(name)])
        yield Listing(entries + list(map(gone, sorted(deleted))), is_first=True)
        folders = [as_folder(n) for n in absent if n not in deleted or _is_real_folder(source, n)]
        yield from _list_folders(_outermost(filter(selection.wants_folder, folders)), source, state)


def find_entry(source: Source, name: str) -> Entry | None:
    try:
        return source.location.store.entry(name) if name and name[-1] != "/" else None
    except FileNotFoundError as error:
        raise _unlistable(source, error) from None
    except OSError as error:
        return Entry(name, 0, "", f"cannot be read: {cause_of(error)}")


def _refuse_empty_mount(source: Source) -> None:
    """A share that is not mounted is an empty folder, in which every path would be gone."""
    try:
        if next(source.location.store.scan(source.top), None) is None:
            raise empty_source(source)
    except OSError as error:
        raise _unlistable(source, error) from None


def _unlistable(source: Source, error: OSError) -> RunError:
    return RunError(
        f"cannot open the folder {source.top_url}: {cause_of(error)}. "
        "Check SOURCE and your access to it."
    )


def _is_real_folder(source: Source, name: str) -> bool:
    """Whether a listing of a disk would try to enter it."""
    if not source.location.is_local:
        return False
    path = os.path.normpath(os.path.join(os.path.realpath(source.location.url), name))
    try:
        os.scandir(path).close()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        pass  # the listing will report it
    return os.path.realpath(path) == path


def _outermost(folders: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for folder in sorted(folders):
        if not kept or not folder.startswith(kept[-1]):
            kept.append(folder)
    return kept


def _list_folders(folders: list[str], source: Source, state: "_KnownFiles") -> Iterator[Listing]:
    if not folders:
        return
    unseen = state.below(folders)
    present = [f for f in folders if not source.location.is_local or _is_real_folder(source, f)]
    failed: tuple[str, ...] = ()
    for listing in source.walk([ListingTask(os.fsencode(f), deep=True) for f in present]):
        unseen.difference_update(entry.name for entry in listing.entries)
        failed += tuple(path.removeprefix(source.base_url) for path, _ in listing.failed_folders)
        yield listing
    rest = [Entry(n, 0, "", UNLISTED) if n.startswith(failed) else gone(n) for n in sorted(unseen)]
    for at in range(0, len(rest), ENTRIES_PER_ELEMENT):
        yield Listing(rest[at : at + ENTRIES_PER_ELEMENT])


class _KnownFiles:
    """The names that a commit has. Only ledgers are read."""

    def __init__(self, job: Job, base: Commit) -> None:
        self._output = Output(job.output, based_on=base.run)
        self._base, self._base_url = base, job.source.base_url

    def among(self, names: list[str]) -> set[str]:
        paths = defaultdict(set)
        for name in names:
            path = self._base_url + name
            paths[shard_of(path, self._base.shard_count)].add(path)
        parts = [part for part in self._base.parts if part.shard in paths]
        return {
            file.path.removeprefix(self._base_url)
            for part, ledger in zip(parts, self._ledgers(parts), strict=True)
            for file in decode_ledger(ledger)
            if file.path in paths[part.shard]
        }

    def below(self, folders: list[str]) -> set[str]:
        """A folder's files are spread over all shards."""
        prefixes = tuple(self._base_url + folder for folder in folders)
        encoded = [prefix.encode() for prefix in prefixes]
        return {
            file.path.removeprefix(self._base_url)
            for ledger in self._ledgers(self._base.parts)
            # Searching the bytes is many times faster than decoding them.
            if len(encoded) > _FEW_PREFIXES or any(prefix in ledger for prefix in encoded)
            for file in decode_ledger(ledger)
            if file.path.startswith(prefixes)
        }

    def _ledgers(self, parts: list[Part]) -> Iterator[bytes]:
        def read(part: Part) -> bytes:
            with self._output.open_checked(part.ledger) as file:
                return file.read()

        return self._output.store.each(read, parts, lambda part: part.ledger.size)
