"""How soon an edit can be found in SQLite, under `watch` and in CocoIndex's live mode."""

import random
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import quantiles

from benchmarks import inputs
from benchmarks.measure import IS_TRIAL, OURS, Cost, against, header, peer, row, seconds

EDITS = 3 if IS_TRIAL else 30
_PATIENCE_SECONDS = 600
# Ours asks the keyword index. CocoIndex's table has none, so its row is looked up by its key.
_IN_OURS = "SELECT 1 FROM sections_fts WHERE sections_fts MATCH :word"
_IN_THEIRS = (
    "SELECT 1 FROM sections WHERE id > :path || ';' AND id < :path || '<' AND instr(content, :word)"
)


def wait_until(holds, process):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not holds():
        assert process.poll() is None and time.monotonic() < deadline, process.args
        time.sleep(0.005)


def finds(database, query, **values):
    try:
        with closing(
            sqlite3.connect(f"file:{database}?mode=ro", uri=True, timeout=0)
        ) as connection:
            return connection.execute(query, values).fetchone()
    except sqlite3.OperationalError:  # not created yet, or being written
        return None


def wait_until_idle(process):
    """Neither says in the same way that its first load is over, but both stop using the CPU."""

    def ticks():
        return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]))

    def is_idle():
        before = ticks()
        time.sleep(2)
        return ticks() - before < 5

    wait_until(is_idle, process)


@contextmanager
def running(command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until_idle(process)
            yield process
        finally:
            process.kill()


def delays(command, database, query, source, names):
    """From each file's save until its new word is found, and the process's memory at the end."""
    costs = []
    with running(command) as process:
        for number, name in enumerate(names):
            word, path = f"edited{database.stem}{number}", source / name
            began = time.perf_counter()
            with path.open("a") as file:
                file.write(f"\n\n{word}\n")
            wait_until(lambda: finds(database, query, word=word, path=str(path)), process)  # noqa: B023
            costs.append(Cost(time.perf_counter() - began))
            time.sleep(0.3)
        resident = Path(f"/proc/{process.pid}/status").read_text().partition("VmRSS:")[2].split()[0]
    return costs, int(resident) / 1024


def main(scratch):
    files = inputs.corpus_files()
    source, ours, theirs = (
        inputs.write(scratch / "source", files),
        scratch / "ours.db",
        scratch / "b",
    )
    visible = [name for name in files if "/." not in f"/{name}"]
    names = random.Random(0).sample(visible, EDITS)
    contestants = {
        "`watch`": (
            [*OURS, "watch", source, scratch / "a", f"--target=sqlite:///{ours}"],
            *(ours, _IN_OURS),
        ),
        "CocoIndex, live": (
            [*peer("cocoindex"), source, theirs, "--live"],
            *(theirs / "sections.db", _IN_THEIRS),
        ),
    }
    header("From a save until it is found", "median", "nine in ten", "resident memory")
    baseline = None
    for title, contestant in contestants.items():
        costs, megabytes = delays(*contestant, source, names)
        slow = Cost(quantiles([cost.seconds for cost in costs], n=10, method="inclusive")[-1])
        typical = against(costs, baseline) if baseline else seconds(costs)
        row(title, typical, seconds([slow]), f"{megabytes:,.0f} MB")
        baseline = baseline or costs
