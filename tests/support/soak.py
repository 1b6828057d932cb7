"""Edit a folder under `watch`, with two outages: python -m tests.support.soak EDITS SEED."""

import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.support.edits import edit_at_random, page
from tests.support.folders import DiskFolder
from tests.support.indexes import search_index
from tests.support.runs import command, run, sections
from tests.support.watching import watching


def _act(rng, source):
    """One edit, a burst of them, or a change to a whole folder."""
    chance, (here, there) = rng.random(), rng.sample(["a", "c", "a/b", "moved", "d/e"], 2)
    old, new = source.path / here, source.path / there
    if chance < 0.02:
        edit_at_random(rng, source, 40)
    elif chance < 0.07 and old.is_dir() and not new.exists() and old not in new.parents:
        new.parent.mkdir(exist_ok=True)
        old.rename(new)
    elif chance < 0.08:
        shutil.rmtree(old, ignore_errors=True)
    elif chance < 0.2:  # as editors save
        source.write(f"{here}/.saved.swp", page(rng))
        (old / ".saved.swp").rename(old / f"{rng.randrange(60)}.md")
    else:
        edit_at_random(rng, source, 1)


def soak(folder, edits, seed):
    """No full run falls in between, so events alone must keep it true. Returns the figures."""
    rng = random.Random(seed)
    source, output = DiskFolder(folder / "source"), DiskFolder(folder / "output", create=False)
    source.fill({f"still/{n}.md": "text" for n in range(3)})
    flags = ["--max-shrink=1", "--keep=10", "--interval=100000"]
    megabytes, files, outages = [], [], 0
    with search_index("postgres") as index, watching(source, output, *flags, *index.flags) as watch:
        for tenth in range(10):
            is_down, errors = tenth in (3, 6), watch.messages.count("cannot update")
            index.wire.budget = 0 if is_down else float("inf")
            for _ in range(edits // 10):
                _act(rng, source)
                time.sleep(rng.choice([0, 0.02, 0.15, 0.25]))
            source.write("last.md", f"The end of part {tenth}.")
            watch.until_true_to(source, output)
            if is_down:
                watch.until(lambda: watch.messages.count("cannot update") > errors)  # noqa: B023
                outages += 1
            else:
                watch.until(
                    lambda: not command("status", output.url, "--check", status=None).status
                )
                files.append(len(output.names()))
            megabytes.append(round(watch.megabytes, 1))
        assert watch.stop() == 0
        run(source, first := DiskFolder(folder / "first"))
        assert sections(output) == sections(first) == index.documents()
        command("verify", output.url, *index.flags)
        runs = watch.runs
    full = sum(not summary["partial"] for summary in runs)
    return {"runs": len(runs), "full": full, "outages": outages, "MB": megabytes, "files": files}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        figures = soak(Path(scratch), int(sys.argv[1]), int(sys.argv[2]))
    print(figures)
    sys.exit(figures["MB"][-1] > 1.1 * figures["MB"][1])
