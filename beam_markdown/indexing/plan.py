"""Open OUTPUT, and decide how the run is laid out once SOURCE is listed."""

import time
from collections.abc import Iterable
from importlib.metadata import version
from typing import IO, Any

import msgspec
from msgspec import Struct

from beam_markdown.documents.diff import digest
from beam_markdown.documents.splitter import RULES_VERSION, Splitter
from beam_markdown.errors import Failure, RunError
from beam_markdown.formats.layout import Layout
from beam_markdown.indexing.job import Job, new_attempt
from beam_markdown.indexing.settings_guard import previous_settings, refuse_forgotten_options
from beam_markdown.output import publish, state
from beam_markdown.output.folder import Output, storage_faults
from beam_markdown.output.parts import Stager
from beam_markdown.output.state import Commit, StoredFile
from beam_markdown.source.folder import Listing, Source

# A shard is the unit of work and of rewriting. These bound its average.
FILES_PER_SHARD = 1024
BYTES_PER_SHARD = 16 * 2**20
# Past this many, shards grow instead, so that a commit stays within a few MB.
MAX_SHARDS = 4096
LISTED_PROBLEMS = 100
_LISTED_KEYS = 50_000
_MAX_FAILED_FOLDERS = 10_000

_SELECTING = ("include", "exclude", "hidden", "max_failed_items", "base_url")


class Start(Struct):
    """`why_full` says why a run that was to be partial cannot be."""

    attempt: str
    time: float
    base: Commit | None
    rules: str
    is_partial: bool = False
    why_full: str | None = None

    @property
    def is_committed(self) -> bool:
        """Whether a runner is computing this step again after its run has committed."""
        return self.base is not None and self.base.attempt == self.attempt

    @property
    def run(self) -> int:
        return self.base.run + (not self.is_committed) if self.base else 1


class Tally(Struct):
    """A listing, less its entries."""

    files: int
    size: int
    failed_folders: list[Failure]
    skipped: int
    warnings: list[Failure]

    @classmethod
    def of(cls, listing: Listing) -> "Tally":
        size = sum([min(entry.size, BYTES_PER_SHARD * 16) for entry in listing.entries])
        skipped = listing.skipped
        warnings = skipped[:LISTED_PROBLEMS]
        return cls(len(listing.entries), size, listing.failed_folders, len(skipped), warnings)

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> "Tally":
        total = cls(0, 0, [], 0, [])
        for part in tallies:
            total.files += part.files
            total.size += part.size
            total.skipped += part.skipped
            total.failed_folders += part.failed_folders
            total.warnings = sorted(total.warnings + part.warnings)[:LISTED_PROBLEMS]
            if len(total.failed_folders) > _MAX_FAILED_FOLDERS:
                raise RunError(
                    f"more than {_MAX_FAILED_FOLDERS:,} folders cannot be listed, such as "
                    f"{total.failed_folders[0]}. Check your access to SOURCE, or use --exclude."
                )
        total.failed_folders = sorted(set(total.failed_folders))
        return total


class Plan(Struct, kw_only=True):
    """What every worker needs. Its size does not follow the corpus."""

    job: Job
    run: int
    attempt: str
    started: float
    rules: str
    rules_changed: bool
    previous_settings: dict[str, Any]
    shard_count: int
    is_resharding: bool
    layout: Layout
    layouts: dict[str, Layout]
    known_files: int
    known_documents: int
    tally: Tally
    is_partial: bool
    why_full: str | None
    is_committed: bool
    keys_come_from_data: bool

    @property
    def visits_every_shard(self) -> bool:
        """A key that comes from the data can collide with one in any shard."""
        return not self.is_partial or self.is_resharding or self.keys_come_from_data

    @property
    def problems_per_shard(self) -> int:
        """The commit step takes every shard's list, so together they must stay small."""
        return min(LISTED_PROBLEMS, max(2 * MAX_SHARDS // self.shard_count, 1))

    @property
    def listed_keys_per_shard(self) -> int:
        """Every shard is told of all the added keys that were listed."""
        return _LISTED_KEYS // self.shard_count if self.keys_come_from_data else 0

    def own_commit(self) -> Commit | None:
        """Set only for a step that a runner computes again after the run has committed."""
        return None if self.job.dry_run_in else self.committed().commit_by(self.attempt, self.run)

    def committed(self) -> Output:
        return Output(self.job.output, based_on=self.run - 1)

    def has_staged(self, file: StoredFile) -> bool:
        return file.name.startswith(f"{state.DATA}{self.run:06}-{self.attempt}-")

    def open(self, file: StoredFile) -> IO[bytes]:
        """A dry run's own files are not in OUTPUT."""
        dry_run_in = self.job.dry_run_in if self.has_staged(file) else None
        return (Output(dry_run_in) if dry_run_in else self.committed()).open_checked(file)

    def stager(self) -> Stager:
        return Stager((self.job.dry_run_in or self.job.output).store, self.run, self.attempt)


def start_run(job: Job) -> Start:
    """Comes before the listing, so that a commit never rests on a listing older than its base."""
    began, attempt, rules = time.time(), job.attempt or new_attempt(), _rules(job)
    with storage_faults(job.output):
        output = Output(job.output)
        base = output.latest()
        if base:
            output = Output(job.output, based_on=base.run)
            _check_settings(job, base)
            publish.refuse_foreign_sections(output)
            present = output.store.sizes(state.DATA)
            for file in base.data_files():
                if present.get(file.name) != file.size:
                    raise output.damaged(f"{file.name} is missing or cut short")
            if not job.dry_run_in:
                publish.complete(output, base)
        else:
            output.require_unused()
    why_full = _why_full(job, base, rules) if job.only else None
    return Start(attempt, began, base, rules, job.only and not why_full, why_full)


def _why_full(job: Job, base: Commit | None, rules: str) -> str | None:
    if not base:
        return "OUTPUT has had no run"
    if base.summary.source != job.source.location.url:
        return "SOURCE is not the last run's"
    changed = previous_settings(base.summary, job.source.settings, job.format)
    if changed.keys() - {"max_failed_items"}:
        return "the settings have changed"
    return "the rules for splitting have changed" if base.rules != rules else None


def _check_settings(job: Job, base: Commit) -> None:
    recorded, now = base.summary.base_url, job.source.base_url
    if not job.new_settings:
        settings = job.source.settings
        refuse_forgotten_options(base.summary, settings, job.format, now, job.options or ())
    if recorded != now and job.max_shrink < 1:
        raise RunError(
            f"OUTPUT was built from {recorded}, not {now}, so every key would change. If the "
            f"folder only moved, add --base-url {recorded}; to replace every document, add "
            "--max-shrink 1."
        )


def empty_source(source: Source, problems: Iterable[Failure] = ()) -> RunError:
    hint = "".join(f" {problem}." for problem in list(problems)[:1])
    return RunError(
        f"{source.nothing_found()}{hint} Check SOURCE, --include, --exclude and --hidden; "
        "if it is meant to be empty, add --max-shrink 1."
    )


def plan_run(start: Start, job: Job, tallies: Iterable[Tally]) -> Plan:
    tally, base = Tally.total(tallies), start.base
    if not tally.files and job.max_shrink < 1 and not (start.is_partial or start.is_committed):
        raise empty_source(job.source, tally.failed_folders + tally.warnings)
    if not base and not job.dry_run_in:
        with storage_faults(job.output):
            Output(job.output).mark()
    known_files = sum(part.files for part in base.parts) if base else 0
    shard_count = base.shard_count if base else 1
    if start.is_partial:
        # Its files may be known ones, so leave it to a full run unless shards are twice too large.
        shard_count = _enough_shards(shard_count, (known_files + tally.files) // 2, tally.size // 2)
    elif not start.is_committed:
        shard_count = _enough_shards(shard_count, tally.files, tally.size)
    splitter = Splitter(job.source.settings)
    return Plan(
        job=job,
        run=start.run,
        attempt=start.attempt,
        started=start.time,
        rules=start.rules,
        rules_changed=not base or base.rules != start.rules,
        previous_settings=(
            previous_settings(base.summary, job.source.settings, job.format) if base else {}
        ),
        shard_count=shard_count,
        is_resharding=bool(base and base.shard_count != shard_count),
        layout=Layout(job.format, splitter.schema),
        layouts=base.layouts if base else {},
        known_files=known_files,
        known_documents=base.summary.documents.total if base else 0,
        tally=tally,
        is_partial=start.is_partial,
        why_full=start.why_full,
        is_committed=start.is_committed,
        keys_come_from_data=splitter.keys_come_from_data,
    )


def _enough_shards(count: int, files: int, size: int) -> int:
    while count < MAX_SHARDS and (
        files > count * FILES_PER_SHARD or size > count * BYTES_PER_SHARD
    ):
        count *= 2
    return count


def _rules(job: Job) -> str:
    """A digest of all that turns bytes into documents. If it changes, every file is read."""
    settings = job.source.settings
    deciding = settings.to_dict()
    for name in _SELECTING:
        del deciding[name]
    if deciding.get("link"):  # it takes the path below the base URL
        deciding["base_url"] = job.source.base_url
    if settings.tokenizer:
        from beam_markdown.parsing.tokens import tokenizer_digest

        deciding["tokenizer"] = tokenizer_digest(settings.tokenizer)
    rules = [RULES_VERSION, job.format, deciding, [version("markdown-it-py")]]
    return digest(msgspec.json.encode(rules)).hex()
