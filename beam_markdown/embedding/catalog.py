"""Which pack holds which key, as one process remembers it."""

import threading
from collections.abc import Sequence
from itertools import chain

import numpy as np

from beam_markdown.embedding.packs import PREFIX_BYTES, Packs, key_prefixes, shape

# A pack, and a row in it.
Place = tuple[str, int]


class _Table:
    """The key prefixes of some packs, sorted. It takes 16 bytes a vector."""

    def __init__(self, prefixes: dict[str, bytes]) -> None:
        self.packs = list(prefixes)
        self._starts = np.cumsum([0, *(len(each) // PREFIX_BYTES for each in prefixes.values())])
        unsorted = np.frombuffer(b"".join(prefixes.values()), "<u8")
        self._order = np.argsort(unsorted)
        self._sorted = unsorted[self._order]

    def find(self, keys: Sequence[bytes]) -> list[Place | None]:
        if not self.packs:
            return [None] * len(keys)
        wanted = np.frombuffer(key_prefixes(keys), "<u8")
        at = np.searchsorted(self._sorted, wanted).clip(max=len(self._sorted) - 1)
        positions = self._order[at]
        packs = np.searchsorted(self._starts, positions, side="right") - 1
        rows = positions - self._starts[packs]
        found = zip(packs.tolist(), rows.tolist(), self._sorted[at] == wanted, strict=True)
        return [(self.packs[pack], row) if is_there else None for pack, row, is_there in found]


class Catalog:
    """It knows what the last `refresh` saw. Threads may share it."""

    def __init__(self, packs: Packs) -> None:
        self.prefixes: dict[str, bytes] = {}
        self._packs = packs
        self._read_indexes: set[str] = set()
        # Recent packs have their own table, so that a few new ones do not have everything sorted.
        self._settled = self._recent = _Table({})
        self._lock = threading.Lock()

    def find(self, keys: Sequence[bytes]) -> list[Place | None]:
        with self._lock:
            tables = self._settled, self._recent
        return [old or new for old, new in zip(*(t.find(keys) for t in tables), strict=True)]

    def refresh(self) -> None:
        with self._lock:
            present = self._packs.names()
            if present == list(self.prefixes):
                return
            known = dict(self.prefixes)
            if not known.keys() >= set(present):
                known |= self._from_new_indexes()
            unlisted = [pack for pack in present if pack not in known]
            reads = self._packs.store.each(self._packs.read, unlisted)
            is_stale = False
            for pack, records in zip(unlisted, reads, strict=True):
                if len(records) == shape(pack)[0]:
                    known[pack] = key_prefixes(key for key, _ in records)
                else:
                    is_stale = True
            self.prefixes = {pack: known[pack] for pack in present if pack in known}
            self._sort()
        if is_stale and self._packs.names() != present:
            self.refresh()  # a pack was replaced after the listing

    def _from_new_indexes(self) -> dict[str, bytes]:
        names = self._packs.index_names()
        new = [name for name in names if name not in self._read_indexes]
        indexes = list(self._packs.store.each(self._packs.read_index, new))
        self._read_indexes = set(names)
        return dict(chain.from_iterable(index.items() for index in indexes))

    def _sort(self) -> None:
        settled = set(self._settled.packs)
        recent = {pack: keys for pack, keys in self.prefixes.items() if pack not in settled}
        if not self.prefixes.keys() >= settled or len(recent) > len(settled) // 8:
            self._settled, recent = _Table(self.prefixes), {}
        self._recent = _Table(recent)
