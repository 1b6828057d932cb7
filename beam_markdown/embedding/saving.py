"""Save vectors as they are made, so that a kill loses few."""

import threading
import time
from collections.abc import Sequence

import numpy as np

from beam_markdown.embedding.model import ModelError
from beam_markdown.embedding.packs import PACK_VECTORS, Record, text_key
from beam_markdown.embedding.plan import Plan

_UNSAVED_SECONDS = 5


def texts_at_risk(plan: Plan, needed: int) -> int:
    """How many texts may be with the model at once, where a kill would waste them.

    That is 2% of a whole load, and 0.25% once one has been killed, so ten kills cost under 5%.
    """
    whole = plan.stored + needed
    return max(8, whole // 400) if plan.was_interrupted else max(32, whole // 50)


class Saver:
    """Small packs are written at once, and replaced by a full one when they add up to it.

    It holds vectors back only while they and the texts that are with the model number fewer than
    `most_unsaved`. Threads may share it.
    """

    def __init__(self, plan: Plan, most_unsaved: int) -> None:
        self._packs = plan.vectors.packs
        self._dimensions = plan.dimensions
        self._most_unsaved = most_unsaved
        self._records: list[Record] = []  # not yet in a full pack
        self._saved = 0  # how many of those are in small ones
        self._small_packs: list[str] = []
        self._saved_at = time.monotonic()
        self._lock = threading.Lock()

    def add(self, texts: Sequence[str], vectors: Sequence[bytes], in_flight: int = 0) -> None:
        with self._lock:
            for vector in vectors:
                self._check(vector)
            self._records += zip(map(text_key, texts), vectors, strict=True)
            if len(self._records) >= PACK_VECTORS:
                self._merge(len(self._records) // PACK_VECTORS * PACK_VECTORS)
            unsaved = self._records[self._saved :]
            is_due = time.monotonic() - self._saved_at > _UNSAVED_SECONDS
            if unsaved and (is_due or len(unsaved) + in_flight >= self._most_unsaved):
                self._small_packs.append(self._packs.write(unsaved))
                self._saved, self._saved_at = len(self._records), time.monotonic()

    def close(self) -> None:
        with self._lock:
            if self._saved < len(self._records) or len(self._small_packs) > 1:
                self._merge(len(self._records))

    def _merge(self, count: int) -> None:
        self._packs.write_indexed(self._records[:count])
        self._packs.delete(self._small_packs)
        self._records, self._small_packs = self._records[count:], []
        self._saved, self._saved_at = 0, time.monotonic()

    def _check(self, vector: bytes) -> None:
        self._dimensions = self._dimensions or len(vector) // 4
        if not vector or len(vector) != 4 * self._dimensions:
            raise ModelError(
                f"the model gave {len(vector) // 4} dimensions, but its earlier vectors have "
                f"{self._dimensions}. Another model needs another name."
            )


def is_finite(vector: bytes) -> bool:
    return len(vector) % 4 == 0 and bool(np.isfinite(np.frombuffer(vector, "<f4")).all())
