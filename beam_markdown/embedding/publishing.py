"""Publish the vectors in vectors/, in the run's format, and close the stage."""

import io
from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec import Struct

from beam_markdown.embedding.packs import text_key
from beam_markdown.embedding.plan import (
    PUBLISHED,
    Checkpoint,
    PartRecord,
    PartTask,
    Plan,
    Work,
    published_name,
    published_names,
    read_checkpoint,
    write_checkpoint,
)
from beam_markdown.embedding.report import EmbeddingReport
from beam_markdown.embedding.running import Outcome, total_outcome
from beam_markdown.embedding.texts import Group, Text
from beam_markdown.errors import Failure
from beam_markdown.formats.jsonl import json_line
from beam_markdown.indexing.plan import LISTED_PROBLEMS
from beam_markdown.output.folder import Output

_AVRO_SCHEMA = {
    "type": "record",
    "name": "Vector",
    "namespace": "beam_markdown",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "text_hash", "type": "string"},
        {"name": "embedding", "type": {"type": "array", "items": "float"}},
    ],
}


class PartResult(Struct):
    name: str
    files: dict[str, int] = {}
    missing: int = 0
    refused: list[Failure] = []


class Settled(Struct):
    """What the model did in all, and the packs that hold its vectors and the earlier ones."""

    outcome: Outcome
    packs: list[str]


def settle(work: Work, outcomes: Iterable[Outcome]) -> Settled:
    """Comes between embedding and publishing."""
    outcome, vectors = total_outcome(outcomes), work.plan.vectors
    # A pack that someone else has deleted stays listed, so the next stage trusts no checkpoint.
    lost = set(work.relied_on).difference(vectors.packs.names())
    if work.tasks:
        vectors.tidy()
    return Settled(outcome, sorted(lost.union(vectors.packs.names())))


def publish_part(plan: Plan, task: PartTask, outcome: Outcome) -> PartResult:
    """A group that lacks some vectors is published with the others, under a name of its own."""
    vectors, store, result = plan.vectors, plan.output.store, PartResult(task.name)

    def publish(group: Group) -> tuple[str, int, list[Text]]:
        name = published_name(task.part, group)
        if name in task.published:
            return name, task.published[name], []
        texts = group.texts()
        pairs = list(zip(texts, vectors.get([text.text for text in texts]), strict=True))
        found = [(text, vector) for text, vector in pairs if vector]
        name = published_name(task.part, group, is_complete=len(found) == len(texts))
        if found:
            store.put(PUBLISHED + vectors.folder + name, _encode(found, group.layout.format))
        return name, len(found), [text for text, vector in pairs if not vector]

    for name, count, lacking in store.each(publish, plan.groups(task.part), at_once=2):
        result.files[name] = count
        result.missing += len(lacking)
        for text in lacking:
            default = "" if outcome.problem else "the model gave no vector for it"
            cause = outcome.refused.get(text_key(text.text), default)
            if cause and len(result.refused) < LISTED_PROBLEMS:
                result.refused.append(Failure(text.path, f"a text was not embedded: {cause}"))
    return result


def _encode(found: list[tuple[Text, bytes]], format: str) -> io.BytesIO:
    shorten = _shortened if format == "jsonl" else np.asarray
    matrix = np.frombuffer(b"".join(vector for _, vector in found), "<f4").reshape(len(found), -1)
    rows = (
        {"id": text.document_key, "text_hash": text_key(text.text).hex(), "embedding": row.tolist()}
        for (text, _), row in zip(found, shorten(matrix), strict=True)
    )
    file = io.BytesIO()
    if format == "jsonl":
        file.writelines(map(json_line, rows))
    else:
        import fastavro

        fastavro.writer(file, _AVRO_SCHEMA, rows)
    file.seek(0)
    return file


def _shortened(matrix: Any) -> Any:
    """Nine digits give a float32 back exactly, and take half the room of a double's seventeen."""
    values = matrix.astype(np.float64)
    scale = 10 ** (8 - np.floor(np.log10(np.maximum(np.abs(values), 1e-45))))
    return np.rint(values * scale) / scale


def close_stage(
    work: Work, settled: Settled, part_results: Iterable[PartResult]
) -> EmbeddingReport:
    """Remove what the run made obsolete, and record what is done."""
    plan, outcome, results = work.plan, settled.outcome, list(part_results)
    output, vectors = Output(plan.output), plan.vectors
    parts = work.finished | {r.name: PartRecord(r.files, not r.missing) for r in results}
    own = {name: count for record in parts.values() for name, count in record.files.items()}
    last, present = read_checkpoint(output, vectors.folder), published_names(output, vectors.folder)
    if last.run > plan.run and output.latest_run() > plan.run:
        # A newer run has finished meanwhile, so what this one wrote late must not stay.
        obsolete = own.keys() - {name for record in last.parts.values() for name in record.files}
    else:
        obsolete = present - own.keys() if output.latest_run() == plan.run else set()
        checkpoint = Checkpoint(plan.run, parts, settled.packs)
        if (checkpoint.parts, checkpoint.packs) != (last.parts, last.packs):
            write_checkpoint(output, vectors.folder, checkpoint)
    names = [PUBLISHED + vectors.folder + name for name in obsolete]
    list(output.store.each(output.store.delete, names))
    return EmbeddingReport(
        embedded=outcome.embedded,
        reused=max(sum(own.values()) - outcome.embedded, 0),
        missing=sum(result.missing for result in results),
        refused=sorted({each for r in results for each in r.refused})[:LISTED_PROBLEMS],
        problem=outcome.problem,
    )
