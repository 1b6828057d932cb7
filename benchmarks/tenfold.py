"""Whole runs on ten times the corpus."""

from benchmarks import inputs
from benchmarks.runs import LLAMAINDEX, OUR_RUNS, STATELESS, compare


def main(scratch):
    before, after = (inputs.copies(inputs.corpus_files(date), 10) for date in ("before", "after"))
    ours = dict(list(OUR_RUNS.items())[:2])
    compare(scratch, "ten times the corpus", before, after, ours | LLAMAINDEX | STATELESS, 1)
