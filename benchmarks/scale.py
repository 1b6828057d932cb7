"""100,000 and 1,000,000 files, drawn from the corpus in its own mix of sizes."""

import os
import random

import msgspec

from beam_markdown.documents.settings import Settings
from beam_markdown.source.folder import Source
from benchmarks import inputs, partial
from benchmarks.measure import OURS, against, fresh, header, memory, process, row, seconds, sized

WORKERS = ["--direct_num_workers=2", "--direct_running_mode=multi_processing"]


def uncached(source, names):
    """The large size does not fit the page cache, so neither size gets to use it."""
    os.sync()
    for name in names:
        descriptor = os.open(f"{source}/{name}", os.O_RDONLY)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)
    return source


def main(scratch):
    rng, texts = random.Random(0), list(inputs.corpus_files().values())
    source, output, names = scratch / "source", scratch / "output", []
    header(
        "Files",
        "first run",
        "0.1% edited",
        "unchanged",
        "first run, two processes",
        "largest process",
    )
    for count in map(sized, (100_000, 1_000_000)):
        for start in range(len(names), count, 1000):
            files = {
                f"{start // 1000:04}/page-{n}.md": rng.choice(texts)
                for n in range(start, min(start + 1000, count))
            }
            inputs.write(source, files)
            names += files
        two = [process(*OURS, "run", uncached(source, names), fresh(output), *WORKERS)]
        first = [process(*OURS, "run", uncached(source, names), fresh(output))]
        for name in rng.sample(names, count // 1000):
            with (source / name).open("a") as file:
                file.write("\nEdited.\n")
        edited, same = ([process(*OURS, "run", source, output)] for _ in range(2))
        cells = (against(costs, first) for costs in (edited, same, two))
        row(f"{count:,}", seconds(first), *cells, memory(first + edited + same + two))

    listings = Source.at(source, Settings()).walk_all()
    per_file = {
        "source": sum(map(len, texts)) / len(texts),
        "shuffled": sum(len(msgspec.msgpack.encode(found.entries)) for found in listings) / count,
        "`sections/`": sum(path.stat().st_size for path in output.glob("sections/*")) / count,
        "ledgers": sum(path.stat().st_size for path in output.glob("_state/data/*.ledger")) / count,
    }
    header("Bytes per file", *per_file)
    row("", *(f"{size:,.0f}" for size in per_file.values()))
    partial.compare(source, output, names, rng)
