"""The transforms against the same steps in stock Beam with LangChain's splitter."""

from functools import partial

import apache_beam as beam

from beam_markdown import FindChanges, ReadSections, SplitSections
from benchmarks import inputs
from benchmarks.measure import against, call, header, row, seconds, take_turns
from benchmarks.peers import run_plain_beam as plain

_PAIRS = []  # `Create` would take ten times as long as the splitting


def current_pairs(_):
    return _PAIRS


def timed(build):
    def work():
        with beam.Pipeline("FnApiRunner") as pipeline:
            build(pipeline) | "Drop" >> beam.Map(bool)

    return partial(call, work)


def contestants(folder):
    def texts(pipeline):
        return pipeline | beam.Impulse() | "Texts" >> beam.FlatMap(current_pairs)

    def both(pipeline):
        documents = pipeline | ReadSections(folder)
        return {"current": documents, "previous": documents} | FindChanges()

    return {
        "SplitSections": timed(lambda p: texts(p) | SplitSections()),
        "plain split": timed(
            lambda p: texts(p) | beam.FlatMap(lambda pair: plain.SPLITTER.split_text(pair[1]))
        ),
        "ReadSections": timed(lambda p: p | ReadSections(folder)),
        "plain read": timed(lambda p: plain.read(p, folder)),
        "FindChanges": timed(both),
    }


def main(scratch):
    header(
        "Input",
        "`SplitSections`",
        "stock",
        "`ReadSections`",
        "stock",
        "`ReadSections` and `FindChanges`",
    )
    for name, files in inputs.sizes().items():
        folder = inputs.write(scratch / name.replace(" ", ""), files)
        _PAIRS[:] = zip(files, inputs.decoded(files), strict=True)
        costs = take_turns(1 if name == inputs.TENFOLD else 3, contestants(folder))
        split, plain_split, read, plain_read, diff = costs.values()
        row(
            name,
            seconds(split),
            against(plain_split, split),
            seconds(read),
            against(plain_read, read),
            seconds(diff),
        )
