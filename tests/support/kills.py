"""Kill runs at random moments: python -m tests.support.kills COUNT [SEED]."""

import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.support.edits import edit_at_random
from tests.support.folders import DiskFolder
from tests.support.runs import assert_true_to, records

# Small shards give many storage steps. The line tells the parent that the first is near.
_CHILD = """
import sys
from beam_markdown.indexing import local, plan
from beam_markdown.cli.main import main
plan.FILES_PER_SHARD = 2
start_run = local.start_run
local.start_run = lambda job: print(flush=True) or start_run(job)
sys.exit(main(sys.argv[1:]))
"""


def start_child(source, output, *flags):
    arguments = ["run", source.url, output.url, "--max-shrink=1", "--new-settings", *flags]
    child = subprocess.Popen(
        [sys.executable, "-c", _CHILD, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    child.stdout.readline()
    return child


def kill_runs(folder, count, seed):
    """Says how many of the kills came at each stage of a run."""
    rng = random.Random(seed)
    source, output = DiskFolder(folder / "source"), DiskFolder(folder / "output")
    stages = Counter()

    def complete_run():
        edit_at_random(rng, source, 20)
        child, began = start_child(source, output), time.monotonic()
        child.stdout.readline()
        seconds = time.monotonic() - began
        assert child.communicate() and child.returncode == 0
        assert_true_to(source, output)
        return seconds

    seconds = complete_run()
    while stages.total() < count:
        edit_at_random(rng, source, 20)
        before = len(output.names("_state/commits/"))
        child = start_child(source, output, f"--format={rng.choice(['jsonl', 'avro'])}")
        time.sleep(rng.uniform(0, seconds))
        child.kill()
        error = child.communicate()[1]
        assert child.returncode in (0, -9), error
        commits, published = len(output.names("_state/commits/")), len(output.names("runs/"))
        if child.returncode:
            stage = "before the commit" if commits == before else "after publishing"
            stages["while publishing" if published < commits else stage] += 1
        list(records(output, "sections/"))  # raises on half a file
        if rng.random() < 0.4:
            seconds = complete_run()
    complete_run()
    return stages


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(dict(kill_runs(Path(scratch), int(sys.argv[1]), int(sys.argv[-1]))))
