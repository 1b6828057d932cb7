"""Settle keys that come from the data, across shards. Only keys and digests are shuffled."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice

import msgspec

from beam_markdown.documents.diff import Fingerprints
from beam_markdown.documents.ownership import Claim, Contest, Verdict, decide, find_contests
from beam_markdown.indexing.plan import Plan
from beam_markdown.indexing.rewrite import ShardResult, ShardRewrite, result_after_commit
from beam_markdown.mapping.fields import Document
from beam_markdown.output.folder import storage_faults
from beam_markdown.output.parts import PartReader
from beam_markdown.output.state import FileRecord, Part, shard_of

_KEYS_PER_BATCH = 100_000
_FEW_KEYS = 8
_decode_claims = msgspec.msgpack.Decoder(list[Claim]).decode


def _files(
    parts: list[Part], result: ShardResult, plan: Plan
) -> Iterator[tuple[FileRecord, PartReader]]:
    layouts = {**plan.layouts, **result.layouts, plan.layout.id: plan.layout}
    for part in parts:
        with closing(PartReader(plan.open, part, layouts[part.layout])) as reader:
            for file in reader.files:
                if shard_of(file.path, plan.shard_count) == result.shard:
                    yield file, reader


def make_claims(
    result: ShardResult, plan: Plan, added: Iterable[list[str] | None]
) -> Iterator[tuple[int, bytes]]:
    """The shard's claims, packed by the hash of their keys. `added` has every shard's added keys.

    Keys were unique before the run, so only one that a file has added can be contested.
    """
    lists = list(added)
    suspects = None if None in lists else {key for keys in lists for key in keys or ()}
    if suspects == set():
        return
    with storage_faults(plan.job.output):
        if plan.own_commit():
            return
        failed = {file.path for file, _ in _files(result.parts, result, plan) if file.error}
        keys = _claimed_keys(result, plan, suspects)
        while True:
            claims: dict[int, dict[str, Claim]] = defaultdict(dict)
            for path, key, fingerprint in islice(keys, _KEYS_PER_BATCH):
                bucket = claims[shard_of(key, plan.shard_count)]
                claim = bucket.get(path) or bucket.setdefault(path, Claim(path, path in failed))
                if fingerprint:
                    claim.held[key] = fingerprint
                else:
                    claim.wanted.append(key)
            if not claims:
                return
            for number, bucket in claims.items():
                yield number, msgspec.msgpack.encode(list(bucket.values()))


def _claimed_keys(
    result: ShardResult, plan: Plan, suspects: set[str] | None
) -> Iterator[tuple[str, str, bytes]]:
    fingerprints = Fingerprints(plan.layout.schema)
    for file, reader in _files(result.before, result, plan):
        for key, document in _keyed(reader, file, suspects):
            yield file.path, key, fingerprints.of(document)
    for file, reader in _files(result.parts, result, plan):
        for key, _ in _keyed(reader, file, suspects):
            yield file.path, key, b""


def _keyed(
    reader: PartReader, file: FileRecord, suspects: set[str] | None
) -> Iterator[tuple[str, Document]]:
    """The file's documents that have one of those keys, or all of them."""
    key = reader.layout.schema.key
    for chunk in file.chunks:
        # Both formats store a key as it is, and searching bytes is far faster than decoding them.
        if suspects and len(suspects) <= _FEW_KEYS:
            data = reader.read(*chunk[:2])
            if not any(suspect.encode() in data for suspect in suspects):
                continue
        for document in reader.decode(chunk):
            if suspects is None or document[key] in suspects:
                yield document[key], document


def contests_in(packed_claims: Iterable[bytes]) -> list[Contest]:
    return list(find_contests(claim for data in packed_claims for claim in _decode_claims(data)))


def route_verdicts(
    plan: Plan, contests: Iterable[list[Contest]]
) -> Iterable[tuple[int, dict[str, Verdict]]]:
    last_wins = plan.job.source.settings.on_duplicate_key == "last"
    shards: dict[int, dict[str, Verdict]] = defaultdict(dict)
    for path, verdict in decide((c for batch in contests for c in batch), last_wins).items():
        shards[shard_of(path, plan.shard_count)][path] = verdict
    return shards.items()


def settle_shard(result: ShardResult, verdicts: dict[str, Verdict], plan: Plan) -> ShardResult:
    """Write the shard again from what was staged, this time under the verdicts."""
    with storage_faults(plan.job.output):
        return result_after_commit(result.shard, plan) or _rewrite(result, verdicts, plan)


def _rewrite(result: ShardResult, verdicts: dict[str, Verdict], plan: Plan) -> ShardResult:
    with ShardRewrite(plan, result.shard, result.before) as rewrite:
        rewrite.warnings = result.warnings
        rewrite.counts.update({name: result.counts.get(name, 0) for name in ("read", "empty")})
        for file, reader in _files(result.parts, result, plan):
            verdict = verdicts.get(file.path, Verdict())
            is_carried = result.looked_at is not None and file.path not in result.looked_at
            if is_carried and (file.error or file.path not in verdicts):
                rewrite.carry(file.path)
                continue
            if cause := file.error or verdict.failure:
                rewrite.fail(file.path, cause)
                continue
            documents = _without(reader.documents(file), plan.layout.schema.key, verdict.dropped)
            # Dropped documents are not stored, so the file is read again in case they come back.
            version = "" if verdict.dropped else file.version
            rewrite.replace(file.path, version, file.digest, documents, verdict)
        return rewrite.finish(verdicts)


def _without(documents: Iterable[Document], key: str, dropped: set[str]) -> Iterator[Document]:
    return (document for document in documents if document[key] not in dropped)
