"""Decide what the embedding stage has left to do, and remember what it has done."""

import io
from collections.abc import Iterator

from msgspec import Struct

from beam_markdown.embedding.packs import STATE, shape
from beam_markdown.embedding.texts import Group, read_groups
from beam_markdown.embedding.vectors import VectorStore
from beam_markdown.errors import RunError, SettingsError
from beam_markdown.formats.layout import Layout
from beam_markdown.output.folder import Output, seal
from beam_markdown.output.state import Commit, Part
from beam_markdown.stores.location import Location

PUBLISHED = "vectors/"


class PartRecord(Struct, array_like=True):
    """A part's published files, each with its number of vectors."""

    files: dict[str, int]
    is_complete: bool


class Checkpoint(Struct):
    """What a stage left behind, by the name of each part's records. It holds while `packs` do."""

    run: int = 0
    parts: dict[str, PartRecord] = {}
    packs: list[str] = []


class Plan(Struct, frozen=True):
    output: Location
    model: str
    run: int
    layouts: dict[str, Layout]
    stored: int  # vectors
    dimensions: int | None  # of those
    was_interrupted: bool

    @property
    def vectors(self) -> VectorStore:
        return VectorStore(self.output, self.model)

    def groups(self, part: Part) -> Iterator[Group]:
        output = Output(self.output, based_on=self.run)
        return read_groups(output.open_checked, part, self.layouts[part.layout])


class PartTask(Struct, frozen=True):
    """`published` holds those of its shard's files that need no second look."""

    part: Part
    published: dict[str, int]

    @property
    def name(self) -> str:
        assert self.part.records
        return self.part.records.name


class Work(Struct, frozen=True):
    plan: Plan
    tasks: list[PartTask]
    finished: dict[str, PartRecord]
    relied_on: list[str]  # the packs that hold the vectors of what is finished


def shard_prefix(shard: int) -> str:
    return f"shard-{shard:06}-"


def published_name(part: Part, group: Group, *, is_complete: bool = True) -> str:
    ending = "" if is_complete else "-partial"
    return f"{shard_prefix(part.shard)}{group.name}{ending}.{group.layout.format}"


def published_names(output: Output, folder: str) -> set[str]:
    names = (name.rpartition("/")[2] for name in output.store.sizes(PUBLISHED + folder))
    return {name for name in names if name.startswith("shard-")}


def read_checkpoint(output: Output, folder: str) -> Checkpoint:
    try:
        return output.read_sealed(f"{STATE}{folder}checkpoint.json", Checkpoint)
    except RunError:
        return Checkpoint()  # without it, every part is looked at again


def write_checkpoint(output: Output, folder: str, checkpoint: Checkpoint) -> None:
    output.store.put(f"{STATE}{folder}checkpoint.json", io.BytesIO(seal(checkpoint)))


def require_text(commit: Commit) -> None:
    if not (commit.schema.search_text or commit.schema.content):
        raise SettingsError(
            "these documents have no field that holds a section's text, so there is nothing to "
            "embed. Embedding needs Markdown, with its content or search_text in a field."
        )


def plan_embedding(location: Location, model: str) -> Work:
    output, vectors = Output(location), VectorStore(location, model)
    commit = output.require_latest()
    require_text(commit)
    checkpoint, packs = read_checkpoint(output, vectors.folder), vectors.packs.names()
    was_interrupted = not set(checkpoint.packs).issuperset(packs)
    if not set(packs).issuperset(checkpoint.packs):
        checkpoint = Checkpoint()  # vectors may have gone with those packs
    present = published_names(output, vectors.folder)
    by_shard: dict[str, dict[str, int]] = {}
    for record in checkpoint.parts.values():
        for name, count in record.files.items():
            if name in present or not count:
                by_shard.setdefault(name[: name.index("-", 6) + 1], {})[name] = count
    tasks, finished = [], {}
    for part in commit.parts:
        if part.records:
            published = by_shard.get(shard_prefix(part.shard), {})
            last = checkpoint.parts.get(part.records.name)
            if last and last.is_complete and last.files.keys() <= published.keys():
                finished[part.records.name] = last
            else:
                tasks.append(PartTask(part, published))
    plan = Plan(
        output=location,
        model=model,
        run=commit.run,
        layouts=commit.layouts,
        stored=sum(shape(pack)[0] for pack in packs),
        dimensions=shape(packs[0])[1] if packs else None,
        was_interrupted=was_interrupted,
    )
    return Work(plan, tasks, finished, checkpoint.packs)
