"""List folders up to a budget, and cut what is left into tasks for other workers."""

import math
import os
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from beam_markdown.source.key_ranges import LAST_CHARACTER, find_cuts
from beam_markdown.source.selection import Selection
from beam_markdown.stores.local import LocalStore
from beam_markdown.stores.object_store import ObjectStore
from beam_markdown.stores.store import Entry, Folder, Listed, Skipped, Store

_FEWEST_FOLDERS_TO_SHARE = 16
_GROUPS = 64
_NAMES_PER_TASK = 10_000
_KEYS_PER_PAGE = 1000
# Where only folders can be shared out, each costs a request, so it must be worth that.
_LARGE_FOLDER = 50_000
_WIDE_FOLDER = 5000


class ListingTask(NamedTuple):
    """A folder, or part of one: its keys in the range (`after`, `until`], or just `names`."""

    folder: bytes  # a name that is not UTF-8 would not survive a shuffle as text
    deep: bool
    after: str = ""
    until: str | None = None
    names: tuple[bytes, ...] = ()

    @property
    def is_whole(self) -> bool:
        return not self.after and not self.names


class Handover(NamedTuple):
    """Work for one other worker."""

    tasks: list[ListingTask]


class Unlisted(NamedTuple):
    folder: str
    error: OSError


class Walk:
    """One worker's turn. With an infinite `budget` of names, it hands nothing over."""

    def __init__(self, store: Store, selection: Selection, budget: float) -> None:
        self._store, self._selection, self._budget = store, selection, budget

    def items(
        self, tasks: Iterable[ListingTask]
    ) -> Iterator[Entry | Skipped | Unlisted | Handover]:
        pending, seen = deque(tasks), 0
        while pending and (seen < self._budget or len(pending) < _FEWEST_FOLDERS_TO_SHARE):
            task = pending.popleft()
            folder = os.fsdecode(task.folder)
            try:
                for item in self._scan(folder, task):
                    seen += 1
                    if not isinstance(item, Folder):
                        yield item
                    elif task.deep and self._selection.wants_folder(item.name):
                        pending.append(ListingTask(os.fsencode(item.name), deep=True))
            except OSError as error:
                yield Unlisted(folder, error)
        left = list(pending)
        groups = max(min(len(left), _GROUPS), len(left) // _NAMES_PER_TASK)
        yield from (Handover(left[at::groups]) for at in range(groups))

    def _scan(self, folder: str, task: ListingTask) -> Iterator[Listed | Handover]:
        store, is_bounded = self._store, self._budget < math.inf
        if isinstance(store, LocalStore):
            if task.names:
                return store.look_at(folder, map(os.fsdecode, task.names))
            if is_bounded:
                return self._scan_disk(store, folder)
        elif isinstance(store, ObjectStore) and task.deep:
            if store.lists_ranges:
                return self._scan_range(store, folder, task)
            if is_bounded:
                return self._scan_prefix(store, folder)
        return store.scan(folder, task.deep, self._selection.wants_file)

    def _scan_disk(self, store: LocalStore, folder: str) -> Iterator[Listed | Handover]:
        """A folder's names come quickly. Looking at each file is slow, and others can do that."""
        wants_file, left = self._selection.wants_file, self._budget
        put_off: list[bytes] = []

        def look_now(name: str) -> bool:
            nonlocal left
            if not wants_file(name):
                return False
            if (left := left - 1) < 0:
                put_off.append(os.fsencode(name[len(folder) :]))
            return left >= 0

        yield from store.scan(folder, wanted=look_now)
        for at in range(0, len(put_off), _NAMES_PER_TASK):
            names = tuple(put_off[at : at + _NAMES_PER_TASK])
            yield Handover([ListingTask(os.fsencode(folder), deep=False, names=names)])

    def _scan_range(
        self, store: ObjectStore, folder: str, task: ListingTask
    ) -> Iterator[Entry | Handover]:
        wants_file, until = self._selection.wants_file, task.until
        keys = store.scan_after(folder, task.after)
        halfway, last, seen, is_in_order = "", task.after, 0, True
        while entry := next(keys, None):
            name = entry.name
            if until is not None and name > until:
                return
            # S3's directory buckets list in no order, so their keys cannot be cut into ranges.
            is_in_order = is_in_order and (name > last or not name)
            last, seen = name, seen + 1
            if 2 * seen <= self._budget + 1:
                halfway = name
            if name and not name.endswith("/") and wants_file(name):  # not a folder's marker
                yield entry
            if seen == self._budget and is_in_order and store.can_start_after(folder, name):
                last = self._past_unwanted(name)
                cuts = find_cuts(halfway, last, until, lambda key: store.first_after(folder, key))
                for after, end in zip([last, *cuts], [*cuts, until], strict=True):
                    yield Handover([task._replace(after=after, until=end)])
                return
            if task.after and seen % _KEYS_PER_PAGE == 0 and self._past_unwanted(name) > name:
                keys = store.scan_after(folder, last := self._past_unwanted(name))

    def _past_unwanted(self, name: str) -> str:
        """A key near the end of the outermost unwanted folder around `name`, or else `name`."""
        for at, character in enumerate(name, 1):
            if character == "/" and not self._selection.wants_folder(name[:at]):
                return max(name, name[:at] + LAST_CHARACTER)
        return name

    def _scan_prefix(self, store: ObjectStore, folder: str) -> Iterator[Listed]:
        """A large folder gives its subfolders, unless they are too many. Others give every key."""
        keys = store.scan(folder, deep=True)
        head = list(islice(keys, _LARGE_FOLDER))
        items: Iterable[Listed] = chain(head, keys)
        if len(head) == _LARGE_FOLDER:
            children = list(islice(store.scan(folder), _WIDE_FOLDER))
            if len(children) < _WIDE_FOLDER:
                items = children
        wants_file = self._selection.wants_file
        return (item for item in items if isinstance(item, Folder) or wants_file(item.name))
