"""Gather what OUTPUT, its changes and the index say about each key, as small facts.

Facts are hashed by key into buckets, so that a key is judged once, whichever file it is in.
"""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice

import msgspec
from msgspec import Struct

from beam_markdown.delivery.backlog import ChangeFile
from beam_markdown.delivery.destination import Delivery
from beam_markdown.delivery.fingerprints import ColumnDigests
from beam_markdown.delivery.ownership import Owner, Ownership, find_path
from beam_markdown.delivery.vectors import Vectors
from beam_markdown.documents.schema import Action
from beam_markdown.errors import RunError
from beam_markdown.mapping.fields import PATH
from beam_markdown.output.parts import failed_files
from beam_markdown.output.state import shard_of
from beam_markdown.targets.target import TargetError

_FACTS_PER_ROUND = 200_000
_FACTS_PER_ELEMENT = 5000
_DOCUMENTS_PER_CHECK = 1000
_CHANGE_FILES_PER_TASK = 16


class Wanted(Struct, array_like=True, tag=0, gc=False):
    """A document of OUTPUT."""

    key: str
    path: str
    text: bytes
    rest: bytes


class Held(Struct, array_like=True, tag=1, gc=False):
    """A document of the index. `text` is empty if it needs another vector."""

    key: str
    path: str
    owner: Owner
    text: bytes
    rest: bytes


class Changed(Struct, array_like=True, tag=2, gc=False):
    key: str
    path: str
    run: int
    action: Action


class Problem(Struct, array_like=True, tag=3):
    """Part of the survey failed, so nothing can be concluded from the rest."""

    key: str
    cause: str


Fact = Wanted | Held | Changed | Problem
_decode_facts = msgspec.msgpack.Decoder(list[Fact]).decode


def pack_facts(facts: list[Fact]) -> bytes:
    """Paths repeat, and a local runner holds all the facts in memory."""
    return zlib.compress(msgspec.msgpack.encode(facts), 1)


def unpack_facts(data: bytes) -> list[Fact]:
    return _decode_facts(zlib.decompress(data))


class Task(Struct):
    """One of: list a shard's documents, read some changes, scan the index, or just begin."""

    shard: int | None = None
    change_files: list[ChangeFile] = []
    scans: bool = False


def plan_survey(delivery: Delivery, backlog: list[ChangeFile]) -> list[Task]:
    tasks = [Task()]
    if delivery.loads_everything:
        return tasks
    starts = range(0, len(backlog), _CHANGE_FILES_PER_TASK)
    tasks += (Task(change_files=backlog[at : at + _CHANGE_FILES_PER_TASK]) for at in starts)
    if delivery.reconciles or _keys_move_unseen(delivery):
        tasks += (Task(shard) for shard in range(delivery.commit.shard_count))
    if delivery.reconciles and not delivery.is_empty:
        tasks.append(Task(scans=True))
    return tasks


def _keys_move_unseen(delivery: Delivery) -> bool:
    """A document with no path, and a key from the data, moves to another file with no change."""
    schema, settings = delivery.commit.schema, delivery.commit.summary.settings
    is_mapped = any(m["target"].lower() == schema.key.lower() for m in settings["mappings"])
    return not schema.path and (is_mapped or settings["parsing_mode"] != "markdown")


def survey(task: Task, delivery: Delivery) -> Iterator[tuple[int, bytes]]:
    """The task's facts, packed by bucket: Beam's cost is per element."""
    try:
        if task.scans:
            yield from _packed(_scan(delivery), delivery.buckets)
        elif task.shard is not None:
            yield from _packed(_list(delivery, task.shard), delivery.buckets)
        elif task.change_files:
            yield from _packed(_read_changes(delivery, task.change_files), delivery.buckets)
        else:
            yield 0, pack_facts([])  # so that there is a bucket to judge
            if delivery.reconciles:
                return
            retries = (
                Changed(key, path, 0, "update") for key, path in delivery.cursor.retry.items()
            )
            yield from _packed(retries, delivery.buckets)
    except (TargetError, RunError) as error:
        yield 0, pack_facts([Problem("", delivery.destination.describe(error))])


def _packed(facts: Iterable[Fact], count: int) -> Iterator[tuple[int, bytes]]:
    rest = iter(facts)
    while True:
        buckets: dict[int, list[Fact]] = defaultdict(list)
        for fact in islice(rest, min(_FACTS_PER_ROUND, count * _FACTS_PER_ELEMENT)):
            buckets[shard_of(fact.key, count)].append(fact)
        if not buckets:
            return
        for number, bucket in buckets.items():
            yield number, pack_facts(bucket)


def _list(delivery: Delivery, shard: int) -> Iterator[Wanted]:
    digests, shape = ColumnDigests(delivery).of, delivery.shaper.whole
    for reader in delivery.readers(shard):
        key = reader.layout.schema.key
        for file in reader.files:
            for document in reader.documents(file):
                text, rest = digests(shape(document)) if delivery.reconciles else (b"", b"")
                yield Wanted(document[key], file.path, text, rest)


def _read_changes(delivery: Delivery, files: list[ChangeFile]) -> Iterator[Changed]:
    with delivery.output() as output:
        for name, layout in files:
            with output.store.open(name) as file:
                for change in layout.codec.read_changes(file):
                    path = change["metadata_storage_path"]
                    yield Changed(change["id"], path, change["run"], change["action"])


def _scan(delivery: Delivery) -> Iterator[Held]:
    digests, judge = ColumnDigests(delivery), _path_judge(delivery)
    vectors = Vectors(delivery) if delivery.mark.model else None
    path_column = _path_column(delivery)
    wanted = [*digests.names, path_column, delivery.mark.vector_field]
    columns = [name for name in dict.fromkeys(wanted) if name and name not in delivery.unreadable]
    with delivery.connected() as target, delivery.output():
        documents = iter(target.scan(columns))
        while batch := list(islice(documents, _DOCUMENTS_PER_CHECK)):
            facts = [
                Held(key, *judge(find_path(document.get(path_column), key)), *digests.of(document))
                for key, document in batch
            ]
            if vectors:
                # Others' documents are left out, as their vectors may be of any model.
                ours = [
                    at for at, fact in enumerate(facts) if fact.owner not in ("foreign", "unread")
                ]
                for at, is_right in zip(
                    ours, vectors.check([batch[at][1] for at in ours]), strict=True
                ):
                    if not is_right:
                        facts[at].text = b""
            yield from facts


def _path_judge(delivery: Delivery) -> Callable[[str], tuple[str, Owner]]:
    with delivery.output() as output:
        failed = {failure.path for failure in failed_files(output, delivery.commit)}
    ownership = Ownership(delivery.mark.claims, delivery.other_claims, failed)
    is_encoded = delivery.commit.summary.settings["keys"] == "position"
    return lru_cache(100_000)(
        lambda path: (ownership.file(path, is_encoded), ownership.owner(path))
    )


def _path_column(delivery: Delivery) -> str:
    """Ours, or one that a mapping fills with the encoded path, or Azure's own."""
    mappings = delivery.commit.summary.settings["mappings"]
    mapped = (m["target"] for m in mappings if m["source"].lstrip("/").lower() == PATH)
    columns = {column.name.lower(): column.name for column in delivery.columns}
    names = filter(None, (delivery.commit.schema.path, *mapped, PATH))
    return next((columns[name.lower()] for name in names if name.lower() in columns), "")
