"""Find the distinct texts that lack a vector. Until they are embedded, only their places travel."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from beam_markdown.embedding.packs import key_prefixes, text_key
from beam_markdown.embedding.plan import PartTask, Plan, published_name
from beam_markdown.embedding.texts import Text
from beam_markdown.embedding.vectors import VectorStore
from beam_markdown.output.state import Part

_NEED = np.dtype([("prefix", "<u8"), ("task", "<u4"), ("position", "<u4")])
_WINDOW_TEXTS = 1024
_MOST_SLICES = 16  # each slice reads its whole part


def without_vector(vectors: VectorStore, texts: list[Text]) -> list[tuple[bytes, Text]]:
    """Each with its key. Refresh the catalog first."""
    keys = [text_key(text.text) for text in texts]
    found = zip(keys, texts, vectors.catalog.find(keys), strict=True)
    return [(key, text) for key, text, place in found if not place]


def find_needs(
    plan: Plan, number: int, task: PartTask, buckets: int = 1
) -> Iterator[tuple[int, bytes]]:
    """The places in task `number` whose text lacks a vector. Equal texts go to the same bucket."""
    vectors = plan.vectors
    vectors.catalog.refresh()
    prefixes, positions = bytearray(), []
    for group in plan.groups(task.part):
        if published_name(task.part, group) not in task.published:
            lacking = without_vector(vectors, group.texts())
            prefixes += key_prefixes(key for key, _ in lacking)
            positions += [text.position for _, text in lacking]
    needs = np.empty(len(positions), _NEED)
    needs["prefix"] = np.frombuffer(prefixes, "<u8")
    needs["task"], needs["position"] = number, positions
    bucket_of = needs["prefix"] % buckets
    for bucket in np.unique(bucket_of).tolist():
        yield bucket, needs[bucket_of == bucket].tobytes()


def first_places(bucket: Iterable[bytes]) -> Iterator[tuple[int, list[int]]]:
    """For each task, the positions of the texts that stand there first."""
    needs = np.frombuffer(b"".join(bucket), _NEED)
    needs = needs[np.lexsort((needs["position"], needs["task"]))]
    needs = needs[np.sort(np.unique(needs["prefix"], return_index=True)[1])]
    tasks, starts = np.unique(needs["task"], return_index=True)
    for task, positions in zip(tasks, np.split(needs["position"], starts[1:]), strict=False):
        yield int(task), positions.tolist()


def slices(positions: list[int]) -> list[list[int]]:
    """Divide a part's work, so that several workers can share it."""
    size = max(_WINDOW_TEXTS, -(-len(positions) // _MOST_SLICES))
    ordered = sorted(positions)
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]


def read_windows(plan: Plan, part: Part, positions: list[int]) -> Iterator[list[str]]:
    """The texts at these positions, less those that an earlier try at the same work has stored."""
    vectors, wanted = plan.vectors, set(positions)
    vectors.catalog.refresh()
    groups = (group for group in plan.groups(part) if not wanted.isdisjoint(group.positions))
    texts = (text for group in groups for text in group.texts() if text.position in wanted)
    while window := list(islice(texts, _WINDOW_TEXTS)):
        yield [text.text for _, text in without_vector(vectors, window)]
