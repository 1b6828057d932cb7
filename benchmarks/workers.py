"""Two worker processes against one, on Beam's portable job service: a stand-in for a cluster."""

import random
import subprocess
import sys
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import (
    OURS,
    against,
    fresh,
    header,
    process,
    row,
    seconds,
    sized,
    take_turns,
)
from tests.support.engines import isolated, job_service


def main(scratch):
    """The workers' ports cannot be bound to loopback, so they get a network of their own."""
    trial = [flag for flag in sys.argv if flag == "--trial"]
    subprocess.run(isolated(sys.executable, "-m", __name__, scratch, *trial), check=True)


def compare(scratch):
    count, rng, texts = sized(200_000), random.Random(0), list(inputs.corpus_files().values())
    files = {f"{n // 1000:04}/page-{n}.md": rng.choice(texts) for n in range(count)}
    source, output = inputs.write(scratch / "source", files), scratch / "output"

    def first_run(workers):
        with job_service(scratch, workers) as engine:
            return process(*OURS, "run", source, fresh(output), *engine.flags)

    one, two = take_turns(2, {1: lambda: first_run(1), 2: lambda: first_run(2)}).values()
    header("Files", "first run, one worker", "two workers")
    row(f"{count:,}", seconds(one), against(two, one))


if __name__ == "__main__":
    compare(Path(sys.argv[1]))
