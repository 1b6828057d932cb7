"""Bring one shard up to date: compare its listing with its state, and read what differs."""

from collections.abc import Iterable
from functools import partial
from operator import attrgetter

from beam_markdown.documents.diff import digest
from beam_markdown.errors import Failure, FileError, RunError
from beam_markdown.indexing.partial import UNLISTED, find_entry, gone, is_gone
from beam_markdown.indexing.plan import Plan
from beam_markdown.indexing.progress import PROGRESS, SHARD_DONE
from beam_markdown.indexing.rewrite import ShardResult, ShardRewrite, result_after_commit
from beam_markdown.indexing.routing import ShardInput, Stored, decode_entries
from beam_markdown.output.folder import storage_faults
from beam_markdown.source.reading import make_splitter, read_files, split_file
from beam_markdown.stores.store import Entry


def update_shard(shard: int, items: Iterable[ShardInput], plan: Plan) -> ShardResult:
    with storage_faults(plan.job.output):
        if plan.is_committed and (result := result_after_commit(shard, plan)):
            return result
        try:
            return _update(shard, items, plan)
        except RunError:
            if result := result_after_commit(shard, plan):
                return result
            raise


def _update(shard: int, items: Iterable[ShardInput], plan: Plan) -> ShardResult:
    parts = []
    listed: dict[str, Entry] = {}  # a folder that changes while it is listed can give a name twice
    for item in items:
        if not isinstance(item, Stored):
            listed.update({entry.name: entry for entry in decode_entries(item)})
        elif item.run == plan.run:
            parts = item.parts
        else:
            raise plan.committed().overtaken()
    with ShardRewrite(plan, shard, parts) as rewrite:
        looked_at = _carry_the_rest(rewrite, listed, plan) if plan.is_partial else None
        entries = [entry for entry in listed.values() if not (looked_at and is_gone(entry))]
        if stale := _keep_unchanged(rewrite, entries, plan):
            _read_again(rewrite, stale, plan)
        if not plan.is_partial:
            _keep_unlisted(rewrite, plan)
        result = rewrite.finish({})
    result.looked_at = looked_at
    PROGRESS.info(SHARD_DONE, len(listed), plan.tally.files)
    return result


def _carry_the_rest(rewrite: ShardRewrite, listed: dict[str, Entry], plan: Plan) -> set[str]:
    """Returns the paths that are looked at, after adding to `listed` any that must be."""
    source = plan.job.source
    base_url = source.base_url
    for path, (file, _) in list(rewrite.known.items()):
        name = path.removeprefix(base_url)
        if name in listed:
            continue
        if file.version or file.error:
            rewrite.carry(path)
        else:  # it lost keys to another file, which may be giving them up
            listed[name] = find_entry(source, name) or gone(name)
    return {base_url + name for name in listed}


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
            rewrite.fail(path, UNLISTED)
