"""Open OUTPUT, and decide how the run is laid out once SOURCE is listed."""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from typing import IO, Any, get_args

import msgspec
from msgspec import Struct

from beam_markdown.choices import Format
from beam_markdown.documents.diff import digest
from beam_markdown.documents.options import load_settings
from beam_markdown.documents.splitter import RULES_VERSION, Splitter
from beam_markdown.errors import Failure, RunError, SettingsError
from beam_markdown.formats.layout import Layout
from beam_markdown.indexing.settings_guard import previous_settings, refuse_forgotten_options
from beam_markdown.indexing.shrinkage import check_share
from beam_markdown.output import publish, state
from beam_markdown.output.folder import Output, storage_faults
from beam_markdown.output.parts import Stager
from beam_markdown.output.state import Commit, Part, StoredFile, shard_of
from beam_markdown.source.folder import Listing, Source
from beam_markdown.stores.location import Location, Path, locate
from beam_markdown.stores.store import Entry

# A shard is the unit of work and of rewriting. These bound its average.
FILES_PER_SHARD = 1024
BYTES_PER_SHARD = 16 * 2**20
LISTED_PROBLEMS = 100

_SELECTING = ("include", "exclude", "hidden", "max_failed_items", "base_url")


class Job(Struct, frozen=True):
    """What the user asked for. A dry run writes below `dry_run_in` alone.

    `options` names those that were given, which must cover the last run's unless `new_settings`.
    `attempt` marks the run's files and its commit. Without one, the run draws its own.
    """

    source: Source
    output: Location
    format: Format
    max_shrink: float
    dry_run_in: Location | None
    options: tuple[str, ...] | None = None
    new_settings: bool = True
    attempt: str | None = None

    @classmethod
    def from_options(
        cls,
        source: Path,
        output: Path,
        *,
        format: Format | None,
        max_shrink: float,
        new_settings: bool,
        options: Mapping[str, Any],
    ) -> "Job":
        """`options` are those of `load_settings`. One that is None was not given."""
        settings = load_settings(**options)
        Splitter(settings)  # to report a bad mapping now
        given = [name for name, value in {**options, "format": format}.items() if value is not None]
        job = cls(
            Source.at(source, settings),
            locate(output, "OUTPUT"),
            format or "jsonl",
            max_shrink,
            dry_run_in=None,
            options=tuple(sorted(given)),
            new_settings=new_settings,
        )
        job.check()
        return job

    def check(self) -> None:
        if self.format not in get_args(Format):
            raise SettingsError(f"the format must be jsonl or avro, not {self.format!r}.")
        check_share(self.max_shrink)
        listed = Location(self.source.top_url.rstrip("/") or "/")
        if listed.contains(self.output) or self.output.contains(listed):
            raise SettingsError(
                f"OUTPUT {self.output.url} and SOURCE {listed.url} lie one inside the other, so a "
                "run could read what it writes. Put them side by side, as in `run . ../out`."
            )


def new_attempt() -> str:
    return uuid.uuid4().hex[:12]


class Start(Struct):
    attempt: str
    time: float
    base: Commit | None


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

    def committed(self) -> Output:
        return Output(self.job.output, based_on=self.run - 1)

    def has_staged(self, file: StoredFile) -> bool:
        return self.attempt in file.name

    def open(self, file: StoredFile) -> IO[bytes]:
        """A dry run's own files are not in OUTPUT."""
        dry_run_in = self.job.dry_run_in if self.has_staged(file) else None
        return (Output(dry_run_in) if dry_run_in else self.committed()).open_checked(file)

    def stager(self) -> Stager:
        return Stager((self.job.dry_run_in or self.job.output).store, self.run, self.attempt)


def start_run(job: Job) -> Start:
    """Comes before the listing, so that a commit never rests on a listing older than its base."""
    began = time.time()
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
    return Start(job.attempt or new_attempt(), began, base)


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


def plan_run(start: Start, job: Job, tallies: Iterable[Tally]) -> Plan:
    tally = Tally(0, 0, [], 0, [])
    for part in tallies:
        tally.files += part.files
        tally.size += part.size
        tally.skipped += part.skipped
        tally.failed_folders += part.failed_folders
        tally.warnings = sorted(tally.warnings + part.warnings)[:LISTED_PROBLEMS]
    if not tally.files and job.max_shrink < 1:
        hint = "".join(f" {problem}." for problem in (tally.failed_folders + tally.warnings)[:1])
        raise RunError(
            f"{job.source.nothing_found()}{hint} Check SOURCE, --include, --exclude and --hidden; "
            "if it is meant to be empty, add --max-shrink 1."
        )
    base = start.base
    if not base and not job.dry_run_in:
        with storage_faults(job.output):
            Output(job.output).mark()
    shard_count = base.shard_count if base else 1
    while tally.files > shard_count * FILES_PER_SHARD or tally.size > shard_count * BYTES_PER_SHARD:
        shard_count *= 2
    layout = Layout(job.format, Splitter(job.source.settings).schema)
    rules = _rules(job)
    return Plan(
        job=job,
        run=base.run + 1 if base else 1,
        attempt=start.attempt,
        started=start.time,
        rules=rules,
        rules_changed=not base or base.rules != rules,
        previous_settings=previous_settings(base.summary, job.source.settings, job.format)
        if base
        else {},
        shard_count=shard_count,
        is_resharding=bool(base and base.shard_count != shard_count),
        layout=layout,
        layouts=base.layouts if base else {},
        known_files=sum(part.files for part in base.parts) if base else 0,
        known_documents=base.summary.documents.total if base else 0,
        tally=tally,
    )


def _rules(job: Job) -> str:
    """A digest of all that turns bytes into documents. If it changes, every file is read."""
    settings = job.source.settings
    deciding = settings.to_dict()
    for name in _SELECTING:
        del deciding[name]
    if deciding.get("link"):  # it takes the path below the base URL
        deciding["base_url"] = job.source.base_url
    libraries = ["markdown-it-py"]
    if settings.max_chars or settings.max_tokens:
        libraries.append("semantic-text-splitter")
    if settings.tokenizer:
        from beam_markdown.parsing.pieces import tokenizer_digest

        deciding["tokenizer"] = tokenizer_digest(settings.tokenizer)
    rules = [RULES_VERSION, job.format, deciding, [version(name) for name in libraries]]
    return digest(msgspec.json.encode(rules)).hex()


def route_listing(entries: list[Entry], plan: Plan) -> Iterator[tuple[int, bytes]]:
    """Entries by the shard of their path, packed: Beam's cost is per element."""
    base_url, count = plan.job.source.base_url, plan.shard_count
    shards = defaultdict(list)
    for entry in entries:
        shards[shard_of(base_url + entry.name, count)].append(entry)
    for shard, batch in shards.items():
        yield shard, msgspec.msgpack.encode(batch)


def route_state(start: Start, plan: Plan) -> Iterator[tuple[int, Part | bytes]]:
    """Each stored part, for every shard that takes some of its files."""
    yield 0, msgspec.msgpack.encode([])  # this shard reports the failed folders, so it must run
    if base := start.base:
        for part in base.parts:
            for shard in range(part.shard, plan.shard_count, base.shard_count):
                yield shard, part
