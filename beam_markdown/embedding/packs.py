"""The files that hold one model's vectors. docs/rag.md describes them."""

import io
import re
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from typing import IO
from zlib import crc32

import msgspec

from beam_markdown.stores.store import Store

STATE = "_state/vectors/"
PACK_VECTORS = 256
KEY_BYTES = 16
PREFIX_BYTES = 8
_HEAD_BYTES = KEY_BYTES + 4
_PACK = re.compile(r"[0-9a-f]+-([1-9]\d*)x([1-9]\d*)").fullmatch

# A text's key, and its vector.
Record = tuple[bytes, bytes]


class DamagedPackError(Exception):
    pass


def text_key(text: str) -> bytes:
    return sha256(text.encode(errors="surrogatepass")).digest()[:KEY_BYTES]


def model_folder(model: str) -> str:
    """A readable name that is safe in any store, and differs between any two models."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", model)[-60:].strip("-")
    return f"{readable}-{text_key(model).hex()[:8]}/"


def shape(pack: str) -> tuple[int, int]:
    """How many vectors a pack holds, and their dimensions."""
    count, _, dimensions = pack.partition("-")[2].partition("x")
    return int(count), int(dimensions)


def read_record(file: IO[bytes], pack: str, row: int) -> Record:
    size = _HEAD_BYTES + 4 * shape(pack)[1]
    file.seek(row * size)
    data = file.read(size)
    key, check, vector = data[:KEY_BYTES], data[KEY_BYTES:_HEAD_BYTES], data[_HEAD_BYTES:]
    if check != _check(key, vector):
        raise DamagedPackError
    return key, vector


def _check(key: bytes, vector: bytes) -> bytes:
    return crc32(vector, crc32(key)).to_bytes(4, "little")


def key_prefixes(keys: Iterable[bytes]) -> bytes:
    return b"".join([key[:PREFIX_BYTES] for key in keys])


def _unique_name() -> str:
    """Names sort by age, so that merging keeps together what was embedded together."""
    return f"{time.time_ns():016x}{uuid.uuid4().hex[:8]}"


class Packs:
    """Packs hold the vectors, and indexes list the keys of packs, to spare reading them.

    Both are written once, under names of their own. Whoever replaces one writes the new file before
    deleting the old, so writers need no lock.
    """

    def __init__(self, store: Store, folder: str) -> None:
        self.store = store
        self._packs, self._indexes = f"{STATE}{folder}packs/", f"{STATE}{folder}indexes/"

    def names(self) -> list[str]:
        names = (name.removeprefix(self._packs) for name in self.store.sizes(self._packs))
        return sorted(filter(_PACK, names))

    def write(self, records: list[Record]) -> str:
        pack = f"{_unique_name()}-{len(records)}x{len(records[0][1]) // 4}"
        data = b"".join([key + _check(key, vector) + vector for key, vector in records])
        self.store.put(self._packs + pack, io.BytesIO(data))
        return pack

    def write_indexed(self, records: Iterable[Record]) -> None:
        """Write any number of records as full packs, and one index for them all."""
        index = {
            self.write(batch): key_prefixes(key for key, _ in batch) for batch in _full(records)
        }
        if index:
            self.write_index(index)

    def open(self, pack: str) -> IO[bytes]:
        return self.store.open(self._packs + pack)

    def read(self, pack: str) -> list[Record]:
        """All of a pack's records. One that is damaged is mended, and one that is gone has none."""
        records = []
        count = shape(pack)[0]
        try:
            with self.open(pack) as file:
                for row in range(count):
                    with suppress(DamagedPackError):
                        records.append(read_record(file, pack, row))
        except FileNotFoundError:
            return []
        if len(records) < count:
            self.write_indexed(records)
            self.delete([pack])
        return records

    def delete(self, packs: Iterable[str]) -> None:
        list(self.store.each(self.store.delete, [self._packs + pack for pack in packs]))

    def index_names(self) -> list[str]:
        return sorted(self.store.sizes(self._indexes))

    def write_index(self, index: dict[str, bytes]) -> None:
        data = msgspec.msgpack.encode(index)
        sealed = data + crc32(data).to_bytes(4, "little")
        self.store.put(self._indexes + _unique_name(), io.BytesIO(sealed))

    def read_index(self, name: str) -> dict[str, bytes]:
        """An index is only a shortcut, so one that is gone or damaged counts as empty."""
        with suppress(FileNotFoundError, msgspec.DecodeError):
            sealed = memoryview(self.store.read(name))
            if crc32(sealed[:-4]).to_bytes(4, "little") == sealed[-4:]:
                return msgspec.msgpack.decode(sealed[:-4], type=dict[str, bytes])
        return {}


def _full(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch: list[Record] = []
    for record in records:
        if batch and (len(batch) == PACK_VECTORS or len(record[1]) != len(batch[0][1])):
            yield batch
            batch = []
        batch.append(record)
    if batch:
        yield batch
