"""Whole runs on ten times the corpus, against the fastest peer that keeps state."""

from benchmarks import inputs
from benchmarks.runs import LLAMAINDEX, OUR_RUNS, compare


def main(scratch):
    before, after = (inputs.copies(inputs.corpus_files(date), 10) for date in ("before", "after"))
    compare(scratch, inputs.TENFOLD, before, after, {"`run`": OUR_RUNS["`run`"]} | LLAMAINDEX, 1)
