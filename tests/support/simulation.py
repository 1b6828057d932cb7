"""Seeded histories of edits, runs and accidents: python -m tests.support.simulation COUNT SEED

After each delivery that reports success, the index must hold exactly OUTPUT's documents, and those
of a neighbouring OUTPUT must be as they were. A third argument picks the index: `memory`,
`postgres`, or `released`, which drives the first release's command against PostgreSQL.
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from struct import pack
from unittest import mock
from zlib import crc32

from beam_markdown import BeamMarkdownError, TargetError, Vector
from beam_markdown.delivery.destination import Destination
from beam_markdown.delivery.local import deliver
from beam_markdown.documents.options import load_settings
from beam_markdown.embedding.report import EmbeddingReport
from beam_markdown.embedding.vectors import VectorStore
from beam_markdown.indexing.job import Job
from beam_markdown.indexing.local import run_in_process
from beam_markdown.output.folder import Output
from beam_markdown.output.pruning import prune
from beam_markdown.source.folder import Source
from beam_markdown.stores.location import Location
from beam_markdown.targets.address import Address
from tests.support.edits import edit_at_random
from tests.support.folders import DiskFolder
from tests.support.indexes import search_index
from tests.support.memory_target import MemoryIndex
from tests.support.released import released_command
from tests.support.runs import sections

NEIGHBOUR = "https://d.io/z/"
CHOICES = {
    "header_depth": ["h6", "h2"],
    "keys": ["stable", "position"],
    "format": ["jsonl", "avro"],
    "base_url": ["https://d.io/", "https://d.io/", "https://e.io/"],
    "exclude": [None, "c/"],
}
ACCIDENTS = {"outage": 3, "kill": 3, "late write": 3, "overlap": 4, "emptied midway": 1, None: 14}
_CALLS = ("columns", "send", "scan", "state", "read_marks", "update_marks", "refresh")


class Killed(BaseException):
    pass


class WrongIndexError(AssertionError):
    pass


class Intercepted:
    """A target that calls `hook` before each request."""

    def __init__(self, connect, hook):
        vars(self).update(connect=connect, hook=hook, real=connect())

    def __copy__(self):
        return Intercepted(self.connect, self.hook)

    def __setattr__(self, name, value):
        setattr(self.real, name, value)

    def __getattr__(self, name):
        found = getattr(self.real, name)
        if name not in _CALLS:
            return found
        return lambda *arguments: self.hook(self.real, name, arguments) or found(*arguments)


def vector_of(model, text):
    return [float(len(model)), float(crc32(text.encode()) % 50 - 25), float(len(text))]


class History:
    def __init__(self, seed, folder, index, counts):
        self.rng, self.index, self.counts = random.Random(seed), index, counts
        self.source, self.output = DiskFolder(folder / "in"), DiskFolder(folder / "out", False)
        self.folder, self.location = folder, Location(self.output.url)
        self.settings = {name: values[0] for name, values in CHOICES.items()}
        self.model = self.rng.choice([None, None, "one"])
        self.late, self.log = [], []
        self.index_backup = self.neighbours = None
        self.disturbances = 0  # which can make even a delivery's success out of date
        self.knows_its_past = True

    def play(self):
        edit_at_random(self.rng, self.source, 5)
        for _ in range(self.rng.randint(3, 7)):
            self.between_runs()
            self.run(self.rng.choices(list(ACCIDENTS), ACCIDENTS.values())[0])
        self.land_late_writes()
        assert self.run(None), ("an undisturbed run failed", self.log)

    def between_runs(self):
        events = [self.edit] * 6 + [self.change_settings, self.run_without_target] * 2
        events += [self.prune, self.lose_output, self.back_up, self.back_up, self.restore_output]
        events += [self.restore_index, self.empty_index, self.drop_index, self.add_neighbour]
        for event in self.rng.choices([*events, self.land_late_writes], k=self.rng.randint(0, 4)):
            self.log.append(event.__name__)
            self.counts[event.__name__] += 1
            event()

    def edit(self):
        edit_at_random(self.rng, self.source, self.rng.randint(1, 4))

    def change_settings(self):
        name = self.rng.choice([*CHOICES, "model"])
        if name in CHOICES:
            self.settings[name] = self.rng.choice(CHOICES[name])
        elif self.model and not self.neighbours:
            self.model = self.rng.choice(["one", "three"])

    def run_without_target(self):
        self.commit(self.source, self.output, self.settings)

    def prune(self):
        if self.output.names("runs/"):
            output = Output(self.location)
            prune(output, output.require_latest(), 0)

    def lose_output(self):
        shutil.rmtree(self.output.path, ignore_errors=True)
        self.knows_its_past = False

    def back_up(self):
        shutil.rmtree(self.folder / "backup", ignore_errors=True)
        if self.output.path.exists():
            shutil.copytree(self.output.path, self.folder / "backup")
        self.index_backup = self.index.snapshot(), self.neighbours, self.model

    def restore_output(self):
        if (self.folder / "backup").exists():
            self.lose_output()
            shutil.copytree(self.folder / "backup", self.output.path)

    def restore_index(self):
        if self.index_backup and self.index_backup[1:] == (self.neighbours, self.model):
            self.index.restore(self.index_backup[0])
            self.knows_its_past = False

    def empty_index(self):
        self.index.clear()
        self.neighbours = self.neighbours and {"emptied": None}

    def drop_index(self):
        self.index.drop()
        self.neighbours = None

    def add_neighbour(self):
        """Its base URL lies inside ours. In an index with no marks, nothing would protect it."""
        source = DiskFolder(self.folder / "theirs").fill({"a.md": "# A\none\n# B\ntwo\n"})
        output = DiskFolder(self.folder / "their-output", False)
        if self.index.keeps_marks:
            self.commit(source, output, {"format": "jsonl", "base_url": NEIGHBOUR})
            if self.deliver(output, lambda *_: None):
                self.neighbours = sections(output)

    def land_late_writes(self):
        while self.late:
            target, batch = self.late.pop(self.rng.randrange(len(self.late)))
            self.disturbances += 1
            try:
                target.send(batch)
                self.counts["late writes that landed"] += 1
            except TargetError:
                self.counts["late writes that were fenced off"] += 1
            target.close()

    def commit(self, source, output, settings):
        options = dict(settings)
        format = options.pop("format")
        folder = Source.at(source.url, load_settings(**options))
        run_in_process(Job(folder, Location(output.url), format, 1, None))

    def deliver(self, output, hook, is_repair=False):
        model, location = self.model, Location(output.url)

        def embed():
            store = VectorStore(location, model)
            texts = list({document["content"] for document in sections(output).values()})
            new = [text for text, old in zip(texts, store.get(texts), strict=True) if not old]
            store.put(new, [pack("<3f", *vector_of(model, text)) for text in new])
            return EmbeddingReport(embedded=0, reused=0)

        vector = Vector("embedding", 3) if model else None
        target = Intercepted(self.index.connect, hook)
        destination = Destination(location, target, None, model, vector, 1, 1, is_repair)
        try:
            report = deliver(destination, embed if model else None)
        except (Killed, BeamMarkdownError) as error:
            self.log.append(repr(error))
            return False
        self.log.append((str(report), report.reconciled, report.problem))
        self.counts["reconciled" if report.reconciled else "not reconciled"] += report.is_complete
        return report.is_complete

    def run(self, accident):
        self.log.append(("run", accident, dict(self.settings), self.model))
        self.counts[accident or "plain run"] += 1
        self.run_without_target()
        before = self.disturbances
        is_complete = self.deliver(self.output, self.hook(accident), self.rng.random() < 0.1)
        if is_complete and self.disturbances == before:
            self.check()
        return is_complete

    def hook(self, accident):
        """The accident strikes at a write, or at any request."""
        counted = ("send",) if accident == "late write" or self.rng.random() < 0.5 else _CALLS
        left = self.rng.randint(0, 2 if len(counted) == 1 else 16)

        def hook(target, call, arguments):
            nonlocal left
            left -= call in counted
            if left < 0 and accident == "outage":
                raise TargetError("it is down")
            if left != -1 or not accident:
                return
            left -= 1
            if accident == "late write":
                self.late.append((target, *arguments))
            if accident in ("kill", "late write"):
                raise Killed
            self.disturbances += 1
            if accident == "emptied midway":
                self.empty_index()
                return
            for _ in range(self.rng.randint(1, 2)):
                self.edit()
                self.run(self.rng.choice([None, None, None, "kill"]))
            if self.rng.random() < 0.5:
                self.prune()

        return hook

    def check(self):
        self.counts["checks"] += 1
        held, columns = self.index.documents(), self.index.column_names()
        expected = sections(self.output)
        for document in expected.values() if self.model else ():
            document["embedding"] = vector_of(self.model, document["content"])
        ours = {k: d for k, d in held.items() if not self.is_not_ours(d["metadata_storage_path"])}
        if ours != {k: {n: d[n] for n in columns & d.keys()} for k, d in expected.items()}:
            raise WrongIndexError("the index differs from OUTPUT", self.log)
        if (self.neighbours or {}).keys() - held.keys() - {"emptied"}:
            raise WrongIndexError("a neighbour's documents were deleted", self.log)

    def is_not_ours(self, path):
        """What a lost past left under other settings cannot be told from another writer's."""
        if path.startswith(NEIGHBOUR):
            return True
        base_url, excluded = self.settings["base_url"], self.settings["exclude"]
        is_read = path.startswith(base_url) and not path.startswith(f"{base_url}{excluded}")
        return not is_read and not (self.knows_its_past and self.index.remembers)


class ReleasedHistory(History):
    """Only the accidents between runs, since the command runs in a process of its own."""

    def command(self, *arguments):
        return subprocess.run([*released_command(), *arguments], capture_output=True).returncode

    def commit(self, source, output, settings, *flags):
        given = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items() if value]
        return self.command("run", source.url, output.url, "--max-shrink=1", *given, *flags)

    def prune(self):
        self.command("prune", self.output.url, "--keep=0")

    def add_neighbour(self):
        pass

    def run(self, accident):
        self.model = None
        self.log.append("run")
        if status := self.commit(self.source, self.output, self.settings, *self.index.flags):
            return not status
        self.check()
        return True


class SimulatedMemory(MemoryIndex):
    """Where nothing but a count tells of changes, a restored index cannot be noticed."""

    remembers = True

    def snapshot(self):
        return super().snapshot() if self.state != "count" else None

    def restore(self, snapshot):
        if snapshot:
            super().restore(snapshot)

    def drop(self):
        self.remembers = not hasattr(self, "rows")
        super().drop()


class SimulatedPostgres:
    """A backup of it is of the rows alone, so a restored table keeps the newer marks."""

    keeps_marks = remembers = True

    def __init__(self, table):
        self._table = table
        self.flags = [f"--target={table.direct_url}", table.flags[1]]
        self.connect = Address(table.direct_url, table.name).connect
        self.drop = table.drop

    def _exists(self):
        return self._table.sql("SELECT to_regclass('THE_TABLE')").fetchone()[0]

    def clear(self):
        if self._exists():
            self._table.sql("TRUNCATE THE_TABLE")

    def documents(self):
        found = self._table.documents()
        for document in found.values():
            if "embedding" in document:
                document["embedding"] = json.loads(document["embedding"])
        return found

    def column_names(self):
        return {column.name for column in self._table.sql("TABLE THE_TABLE LIMIT 0").description}

    def snapshot(self):
        return json.dumps(self._table._stored()) if self._exists() else None

    def restore(self, rows):
        if rows and self._exists():
            self._table.sql("DELETE FROM THE_TABLE")
            self._table.sql(
                "INSERT INTO THE_TABLE SELECT * FROM json_populate_recordset(NULL::THE_TABLE, $1)",
                rows,
            )


@contextmanager
def _index(kind, seed):
    if kind != "memory":
        with search_index("postgres") as table:
            yield SimulatedPostgres(table)
        return
    kinds = [{}, {}, {"fences": False}, {"fences": False, "state": "count"}]
    kinds += [{"keeps_marks": False}, {"keeps_marks": False, "state": None}]
    yield SimulatedMemory(**kinds[seed % len(kinds)])


def simulate(count, first_seed, kind="memory"):
    """What happened how often, and the histories that ended in a wrong index."""
    counts, wrong = Counter(), {}
    memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    with (
        mock.patch("beam_markdown.indexing.plan.FILES_PER_SHARD", 4),
        mock.patch("beam_markdown.delivery.opening._KEYS_PER_BUCKET", 6),
        # An edit that a run misses leaves the index true to OUTPUT all the same.
        mock.patch("beam_markdown.stores.local._outwait_clock_tick"),
    ):
        for seed in range(first_seed, first_seed + count):
            with tempfile.TemporaryDirectory(dir=memory) as folder, _index(kind, seed) as index:
                history = ReleasedHistory if kind == "released" else History
                try:
                    history(seed, Path(folder), index, counts).play()
                except AssertionError as error:
                    wrong[seed] = error.args
    return counts, wrong


if __name__ == "__main__":
    happened, failed = simulate(int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:])
    print(*(f"{count:>9,} {name}" for name, count in happened.most_common()), sep="\n")
    print(*(f"seed {seed}: {found}" for seed, found in list(failed.items())[:3]), sep="\n")
    print(f"{len(failed):,} of {int(sys.argv[1]):,} histories went wrong")
    sys.exit(bool(failed))
