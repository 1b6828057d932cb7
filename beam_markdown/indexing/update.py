"""Bring one shard up to date: compare its listing with its state, and read what differs."""

from collections.abc import Iterable
from functools import partial
from operator import attrgetter

import msgspec

from beam_markdown.documents.diff import digest
from beam_markdown.errors import Failure, FileError
from beam_markdown.indexing.plan import Plan
from beam_markdown.indexing.progress import PROGRESS, SHARD_DONE
from beam_markdown.indexing.rewrite import ShardResult, ShardRewrite
from beam_markdown.output.folder import storage_faults
from beam_markdown.output.state import Part
from beam_markdown.source.reading import make_splitter, read_files, split_file
from beam_markdown.stores.store import Entry

decode_entries = msgspec.msgpack.Decoder(list[Entry]).decode


def update_shard(shard: int, items: Iterable[bytes | Part], plan: Plan) -> ShardResult:
    """`items` are the shard's packed entries and its stored parts."""
    parts = []
    listed: dict[str, Entry] = {}  # a folder that changes while it is listed can give a name twice
    for item in items:
        if isinstance(item, Part):
            parts.append(item)
        else:
            listed.update({entry.name: entry for entry in decode_entries(item)})
    entries = list(listed.values())
    with storage_faults(plan.job.output), ShardRewrite(plan, shard, parts) as rewrite:
        if stale := _keep_unchanged(rewrite, entries, plan):
            _read_again(rewrite, stale, plan)
        _keep_unlisted(rewrite, plan)
        result = rewrite.finish({})
    PROGRESS.info(SHARD_DONE, len(entries), plan.tally.files)
    return result


def _keep_unchanged(rewrite: ShardRewrite, entries: list[Entry], plan: Plan) -> list[Entry]:
    """Returns the other entries."""
    base_url = plan.job.source.base_url
    known = {} if plan.rules_changed else rewrite.known
    stale = []
    for entry in entries:
        path = base_url + entry.name
        if path in known and known[path][0].version == entry.version and not entry.error:
            rewrite.keep(path, entry.version)
        else:
            stale.append(entry)
    return sorted(stale, key=attrgetter("name"))


def _read_again(rewrite: ShardRewrite, entries: list[Entry], plan: Plan) -> None:
    source = plan.job.source
    splitter = make_splitter(source.settings, source.base_url)
    bytes_decide = not plan.rules_changed and not splitter.needs_properties
    for entry, (path, content) in zip(entries, read_files(source, splitter, entries), strict=True):
        now = b""
        if not isinstance(content, FileError):
            rewrite.counts["read"] += 1
            now = digest(content.as_bytes())
            known = rewrite.known.get(path)
            if known and bytes_decide and known[0].version and known[0].digest == now:
                rewrite.keep(path, entry.version)
                continue
        record = partial(rewrite.replace, path, entry.version, now)
        outcome = split_file(splitter, path, content, record, rewrite.warnings.append)
        if isinstance(outcome, Failure):
            rewrite.fail(*outcome)
        elif not outcome:
            rewrite.counts["empty"] += 1


def _keep_unlisted(rewrite: ShardRewrite, plan: Plan) -> None:
    """Files below a folder that could not be listed may well be there."""
    if folders := tuple(failure.path for failure in plan.tally.failed_folders):
        for path in [path for path in rewrite.known if path.startswith(folders)]:
            rewrite.fail(path, "is in a folder that cannot be listed")
