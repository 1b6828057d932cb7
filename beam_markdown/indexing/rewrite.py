"""Build a shard's next state and its changes, one source file at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Self

from msgspec import Struct, structs

from beam_markdown.documents.diff import FileDiff, Fingerprints
from beam_markdown.documents.ownership import Verdict
from beam_markdown.errors import Failure
from beam_markdown.formats.codec import RecordChange
from beam_markdown.formats.layout import Layout
from beam_markdown.indexing.chunks import DOCUMENTS_PER_CHUNK, UnreadChunks, encoded_chunks
from beam_markdown.indexing.plan import Plan
from beam_markdown.mapping.fields import Document
from beam_markdown.output.folder import Output
from beam_markdown.output.parts import Chunk, Holder, PartReader, Scratch, failed_files
from beam_markdown.output.state import FileRecord, Part, StoredFile, shard_of


class ShardResult(Struct):
    """`counts` has the names of the summary's file and document counts."""

    run: int
    shard: int
    before: list[Part]
    parts: list[Part]
    layouts: dict[str, Layout]
    changes: StoredFile | None
    counts: dict[str, int]
    failures: list[Failure]
    warnings: list[Failure]
    looked_at: set[str] | None = None  # in a partial run, the paths that it did not just carry over
    added_keys: list[str] | None = None  # if they come from the data, and are few enough to list


def result_after_commit(shard: int, plan: Plan) -> ShardResult | None:
    """What stands in for a shard's step that is computed again once the run has committed.

    The files that the step read are gone by then, and only its failures are still of use.
    """
    commit = plan.own_commit()
    if not commit:
        return None
    own = structs.replace(
        commit,
        parts=[part for part in commit.parts if part.shard == shard],
        failed_folders=[] if shard else commit.failed_folders,
    )
    failures = list(failed_files(Output(plan.job.output, based_on=plan.run), own))
    return ShardResult(plan.run, shard, [], [], {}, None, {}, failures, [])


class ShardRewrite:
    """Call `keep`, `carry`, `fail` or `replace` for each file that stays; `finish` drops others."""

    def __init__(self, plan: Plan, shard: int, parts: list[Part]) -> None:
        self._plan = plan
        self._shard = shard
        self._codec = plan.layout.codec
        self._key = plan.layout.schema.key
        self._fingerprints = Fingerprints(plan.layout.schema)
        self._readers = [PartReader(plan.open, part, plan.layouts[part.layout]) for part in parts]
        self.known = {
            file.path: (file, reader)
            for reader in self._readers
            for file in reader.files
            if not plan.is_resharding or shard_of(file.path, plan.shard_count) == shard
        }
        self._files: list[tuple[FileRecord, Holder]] = []
        self._files_of_old_layouts: dict[Layout, list[tuple[FileRecord, Holder]]] = defaultdict(
            list
        )
        self._records, self._change_records = Scratch(), Scratch()
        self._changes: list[Chunk] = []
        self._added_keys: list[str] = []
        self._is_dirty = plan.is_resharding
        self.counts: dict[str, int] = defaultdict(int)
        self._failures = list(plan.tally.failed_folders if shard == 0 else ())
        self.counts["failed"] = len(self._failures)
        self.warnings: list[Failure] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        holders: list[Holder] = [*self._readers, self._records, self._change_records]
        for holder in holders:
            holder.close()

    def keep(self, path: str, version: str) -> None:
        """The file's bytes are those that were indexed, under the same rules."""
        known = self.known.pop(path)
        if known[0].version != version:
            known[0].version = version
            self._is_dirty = True
        self._files.append(known)
        self.counts["unchanged"] += 1

    def carry(self, path: str) -> None:
        """The file was not looked at, so it stays as it is, failed or not."""
        file, reader = self.known.pop(path)
        is_current = reader.layout == self._plan.layout
        files = self._files if is_current else self._files_of_old_layouts[reader.layout]
        files.append((file, reader))

    def fail(self, path: str, cause: str) -> None:
        """The file keeps its documents, in their old schema, and is read again next run."""
        self._failures.append(Failure(path, cause))
        self.counts["failed"] += 1
        self._is_dirty = True
        if path not in self.known:
            self._files.append((FileRecord(path, "", b"", [], cause), self._records))
            return
        old, reader = self.known.pop(path)
        layout = Layout(self._plan.layout.format, reader.layout.schema)
        holder: Holder = reader
        chunks = old.chunks
        if layout != reader.layout:
            holder = self._records
            chunks = [
                self._records.append(b"".join(records), len(records))
                for _, records in encoded_chunks(reader.documents(old), layout.codec)
            ]
        is_current = layout == self._plan.layout or not chunks
        files = self._files if is_current else self._files_of_old_layouts[layout]
        files.append((FileRecord(path, "", old.digest, chunks, cause), holder))

    def replace(
        self,
        path: str,
        version: str,
        digest: bytes,
        documents: Iterable[Document],
        verdict: Verdict | None = None,
    ) -> bool:
        """Says whether there were any. If `documents` raises, the caller can `fail` the file."""
        old, reader = self.known.get(path) or (None, None)
        stored = UnreadChunks(reader, old) if old and reader else None
        diff = None
        if stored or verdict:
            diff = FileDiff(self._previous(stored, verdict), self._fingerprints)
        may_skip = reader and reader.layout == self._plan.layout and not verdict
        key = self._key
        chunks, changes = [], []
        actions: list[str] = []
        for batch, records in encoded_chunks(documents, self._codec):
            data = b"".join(records)
            chunks.append(self._records.append(data, len(records)))
            if may_skip and stored and stored.skip_if_next(data):
                continue
            found: list[RecordChange] = [
                (action, document[key], record)
                for document, record in zip(batch, records)  # noqa: B905
                if (action := diff.action(document[key], document) if diff else "add")
            ]
            if found:
                changes.append(self._log(path, found))
                actions += [change[0] for change in found]
                if len(self._added_keys) < self._plan.listed_keys_per_shard:
                    self._added_keys += [change[1] for change in found if change[0] == "add"]
        self._changes += changes
        counts = self.counts
        for name in actions:
            counts[name] += 1
        deleted = diff and self._delete(path, diff.stale_keys())
        if not old or not old.digest:
            counts["new"] += 1
        else:
            counts["changed" if actions or deleted or old.digest != digest else "unchanged"] += 1
        self.known.pop(path, None)
        self._files.append((FileRecord(path, version, digest, chunks), self._records))
        self._is_dirty = True
        return bool(chunks)

    def _previous(
        self, stored: UnreadChunks | None, verdict: Verdict | None
    ) -> Iterator[tuple[str, bytes]]:
        held = ((key, self._fingerprints.of(document)) for key, document in stored or ())
        if verdict is None:
            return held
        kept = (item for item in held if item[0] not in verdict.released)
        return chain(kept, verdict.inherited.items())

    def _log(self, path: str, changes: list[RecordChange]) -> Chunk:
        data = self._codec.encode_changes(self._plan.run, path, changes)
        return self._change_records.append(data, len(changes))

    def _delete(self, path: str, keys: Iterator[str]) -> int:
        before = self.counts["delete"]
        while batch := list(islice(keys, DOCUMENTS_PER_CHUNK)):
            self._changes.append(self._log(path, [("delete", key, None) for key in batch]))
            self.counts["delete"] += len(batch)
        return self.counts["delete"] - before

    def finish(self, verdicts: dict[str, Verdict]) -> ShardResult:
        for path, (file, reader) in self.known.items():
            previous = self._previous(UnreadChunks(reader, file), verdicts.get(path))
            self._delete(path, (key for key, _ in previous))
            self.counts["removed"] += 1
        plan, stager = self._plan, self._plan.stager()
        parts = before = [reader.part for reader in self._readers]
        groups = {plan.layout: self._files, **self._files_of_old_layouts}
        if self._is_dirty or self.known:
            parts = [
                stager.write_part(self._shard, layout, sorted(files, key=lambda f: f[0].path))
                for layout, files in groups.items()
                if files
            ]
        changes = None
        if self._changes:
            chunks: list[tuple[Holder, Chunk]] = [(self._change_records, c) for c in self._changes]
            changes = stager.write_records(self._shard, plan.layout, chunks, are_changes=True)
        layouts = {layout.id: layout for layout in self._files_of_old_layouts}
        lists_all_keys = len(self._added_keys) < plan.listed_keys_per_shard
        warnings = self.warnings[: plan.problems_per_shard]
        return ShardResult(
            plan.run,
            self._shard,
            before,
            parts,
            layouts,
            changes,
            dict(self.counts),
            self._failures,
            warnings,
            added_keys=self._added_keys if lists_all_keys else None,
        )
