"""The options for sites and a SQLite index, through the function, transform and command."""

from functools import partial

import apache_beam as beam

from beam_markdown import ReadSections, SyncTarget, split_sections
from benchmarks import inputs
from benchmarks.measure import OURS, call, fresh, header, process, row, seconds, take_turns
from benchmarks.transforms import timed
from tests.support.sites import pages, site

SPLITTING = {"search_text": True, "max_chars": 1000, "anchors": "mkdocs"}
OPTIONS = SPLITTING | {"link": "https://example.com/{page}/#{anchor}", "skip": "draft=true"}
FLAGS = [
    f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
    for name, value in OPTIONS.items()
]
QUESTION = "how do I cache the result of a query?"


def split_all(texts):
    for name, text in texts:
        split_sections(text, file_name=name, **SPLITTING)


def sync(output, url):
    with beam.Pipeline("FnApiRunner") as pipeline:
        pipeline | SyncTarget(output, url) | beam.Map(lambda done: done.require_complete())


def contestants(scratch, files):
    """In this order, as each works on what the one before has left."""
    source, output = inputs.write(fresh(scratch / "source"), files), scratch / "output"
    texts, edited = list(zip(files, inputs.decoded(files), strict=True)), source / min(files)
    run, url = (*OURS, "run", source, output, *FLAGS), f"sqlite:///{output}/docs.db"

    def first_run():
        fresh(output)
        return process(*run)

    def one_edit():
        edited.write_bytes(edited.read_bytes() + b"\nMore.\n")
        return process(*run, f"--target={url}", f"--only={edited}")

    return {
        "`split_sections`": partial(call, partial(split_all, texts)),
        "`ReadSections`": timed(lambda pipeline: pipeline | ReadSections(source, **OPTIONS)),
        "`run`": first_run,
        "`SyncTarget`": partial(call, partial(sync, output, f"sqlite:///{output}/beam.db")),
        "`run --target`": partial(process, *run, f"--target={url}"),
        "`run --only`": one_edit,
        "`search`": partial(process, *OURS, "search", QUESTION, f"--target={url}"),
    }


def main(scratch):
    untuned = {name: text.encode() for name, text in pages(site("redux-toolkit")).items()}
    sizes = {"a site, not tuned on": untuned} | inputs.sizes()
    del sizes["100 files"]
    for at, (name, files) in enumerate(sizes.items()):
        costs = take_turns(1 if len(files) > 1000 else 3, contestants(scratch, files))
        if not at:
            header("With the options for sites", "MB", *costs)
        row(name, f"{sum(map(len, files.values())) / 1e6:.3g}", *map(seconds, costs.values()))
