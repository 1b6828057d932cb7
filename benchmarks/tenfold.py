"""Whole runs on ten times the corpus. The slow peers take most of its time."""

from benchmarks import inputs
from benchmarks.runs import OUR_RUNS, PEERS, compare


def main(scratch):
    before, after = (inputs.copies(inputs.corpus_files(date), 10) for date in ("before", "after"))
    compare(scratch, inputs.TENFOLD, before, after, OUR_RUNS | PEERS, 1)
