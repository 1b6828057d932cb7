"""The vectors that OUTPUT keeps, by model and text."""

import io
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import IO

from beam_markdown.embedding.catalog import Catalog
from beam_markdown.embedding.packs import (
    PACK_VECTORS,
    DamagedPackError,
    Packs,
    model_folder,
    read_record,
    shape,
    text_key,
)
from beam_markdown.stores.location import Location

_LOOKS = 4  # a pack can be merged away between the listing and the reading
_SMALL_PACK = PACK_VECTORS // 4
_MOST_SMALL_FILES = 16
_DOWNLOADS_KEPT = 64


class VectorStore:
    """A vector is the bytes of its little-endian float32 values. Faults of storage are OSErrors.

    It is cheap to make and can be pickled: what it learns is kept by the process.
    """

    def __init__(self, output: Location, model: str) -> None:
        self.output = output
        self.folder = model_folder(model)

    @property
    def packs(self) -> Packs:
        return Packs(self.output.store, self.folder)

    @property
    def catalog(self) -> Catalog:
        return _catalog(self.output, self.folder)

    def dimensions(self) -> int | None:
        """Those of the stored vectors, if there are any."""
        names = self.packs.names()
        return shape(names[0])[1] if names else None

    def put(self, texts: Sequence[str], vectors: Sequence[bytes]) -> None:
        """The vectors are durable on return. Any number of writers may work at once."""
        self.packs.write_indexed(zip(map(text_key, texts), vectors, strict=True))

    def get(self, texts: Sequence[str]) -> list[bytes | None]:
        keys = list(map(text_key, texts))
        found: dict[bytes, bytes] = {}
        for look in range(_LOOKS):
            if not (wanted := list(set(keys) - found.keys())):
                break
            if look:
                self.catalog.refresh()
            rows = defaultdict(list)
            for place in filter(None, self.catalog.find(wanted)):
                rows[place[0]].append(place[1])
            if look and not rows:
                break
            found.update(chain.from_iterable(self.output.store.each(self._read, rows.items())))
        return list(map(found.get, keys))

    def _read(self, wanted: tuple[str, list[int]]) -> list[tuple[bytes, bytes]]:
        pack, rows = wanted
        try:
            with self._open(pack) as file:
                return [read_record(file, pack, row) for row in sorted(rows)]
        except FileNotFoundError:
            return []
        except DamagedPackError:
            return self.packs.read(pack)

    def _open(self, pack: str) -> IO[bytes]:
        if self.output.is_local:
            return self.packs.open(pack)
        return io.BytesIO(_downloaded(self.output, self.folder, pack))

    def tidy(self) -> None:
        """Merge small packs and indexes once there are many, so that opening stays cheap."""
        packs = self.packs
        small = [pack for pack in packs.names() if shape(pack)[0] < _SMALL_PACK]
        if len(small) > _MOST_SMALL_FILES:
            packs.write_indexed(chain.from_iterable(packs.store.each(packs.read, small)))
            packs.delete(small)
        if len(packs.index_names()) > _MOST_SMALL_FILES:
            merge_indexes(packs, self.catalog)


def merge_indexes(packs: Packs, catalog: Catalog) -> None:
    old = packs.index_names()
    catalog.refresh()
    if catalog.prefixes:
        packs.write_index(catalog.prefixes)
    list(packs.store.each(packs.store.delete, old))


@lru_cache(maxsize=4)
def _catalog(output: Location, folder: str) -> Catalog:
    return Catalog(Packs(output.store, folder))


@lru_cache(maxsize=_DOWNLOADS_KEPT)
def _downloaded(output: Location, folder: str, pack: str) -> bytes:
    """Neighbouring documents share packs, and a pack never changes."""
    with Packs(output.store, folder).open(pack) as file:
        return file.read()
