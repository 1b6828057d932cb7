"""The start-up and speed of the commands that need no Beam."""

import sys
from functools import partial

from benchmarks import inputs
from benchmarks.measure import OURS, against, header, process, row, seconds, take_turns


def main(scratch):
    contestants = {
        "`import apache_beam`": partial(process, sys.executable, "-c", "import apache_beam"),
        "`--help`": partial(process, *OURS, "--help"),
    }
    for name, files in inputs.sizes().items():
        folder = inputs.write(scratch / name, files)
        path = folder / next(iter(files)) if len(files) == 1 else folder
        contestants[f"`split`, {name}"] = partial(process, *OURS, "split", path)
    (name, beam), *others = take_turns(7, contestants).items()
    header("Command", "Time (share of importing Beam)")
    row(name, seconds(beam))
    for name, costs in others:
        row(name, against(costs, beam))
