"""A bucket whose keys are computed, and a run over it that measures itself."""

from bisect import bisect_left
from typing import NamedTuple
from unittest import mock

import apache_beam as beam

from beam_markdown import IndexMarkdown
from beam_markdown.indexing import update
from beam_markdown.source.folder import Listing, Source
from beam_markdown.stores import location
from beam_markdown.stores.object_store import ObjectStore
from beam_markdown.stores.store import Entry
from tests.support.metering import metered

_FOLDERS = 2500
_READ_PER_SHARD = 2


class SyntheticBucket(ObjectStore):
    """Two fifths of its keys lie in 2,500 folders, and the rest, named by hashes, in one."""

    client_errors = ()
    concurrency = 1

    def __init__(self, count, file_size=1500):
        super().__init__("")
        self._count, self._file_size, self._in_folders = count, file_size, count * 2 // 5
        self._stride = 2**64 // (count - self._in_folders)

    def _key(self, n):
        if n < self._in_folders:
            return f"teams/{n * _FOLDERS // self._in_folders:04}/page-{n:09}.md"
        return f"uploads/{(n - self._in_folders) * self._stride:016x}.md"

    def _list(self, prefix, delimiter, start, page_size):
        assert not prefix and not delimiter
        numbers, version = range(self._count), f"{self._count:045}"  # as long as S3's
        for n in numbers[bisect_left(numbers, start, key=self._key) :]:
            yield Entry(self._key(n), self._file_size, version)

    def read(self, name, size=0):
        return f"# Title\n{name}, one of {self._count}\n".encode()


SyntheticBucket.__abstractmethods__ = frozenset()  # nothing writes to it


class Sizes(NamedTuple):
    """The first three are in bytes. The others have each task's count of files."""

    element: int
    side_input: int
    commit: int
    listing_tasks: list
    shard_tasks: list


def measured_run(bucket, output):
    """The whole graph, over every key. To save time, each shard reads only its first two files."""
    listing_tasks, shard_tasks = [], []
    take_turn, read_again = Source.take_turn, update._read_again

    def counted_turn(source, tasks, budget):
        listed = 0
        for item in take_turn(source, tasks, budget):
            listed += len(item.entries) if isinstance(item, Listing) else 0
            yield item
        listing_tasks.append(listed)

    def read_a_few(rewrite, entries, plan):
        shard_tasks.append(len(entries))
        read_again(rewrite, entries[:_READ_PER_SHARD], plan)

    with (
        mock.patch.object(location, "_connect", lambda _: bucket),
        mock.patch.object(Source, "take_turn", counted_turn),
        mock.patch.object(update, "_read_again", read_a_few),
        metered() as (elements, side_inputs),
        beam.Pipeline("FnApiRunner") as pipeline,
    ):
        pipeline | IndexMarkdown("s3://bucket", output, max_shrink=1, read_changes=False)
    commit = max((output / "_state/commits").iterdir()).stat().st_size
    largest = max(elements.values()), max(side_inputs.values())
    return Sizes(*largest, commit, listing_tasks, shard_tasks)
