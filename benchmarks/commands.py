"""The start-up and speed of the commands that need no Beam."""

import sys
from functools import partial

from benchmarks import inputs
from benchmarks.measure import OURS, against, fresh, header, peer, process, row, seconds, take_turns


def start_up(file):
    (name, beam), *others = take_turns(
        15,
        {
            "`import apache_beam`": partial(process, sys.executable, "-c", "import apache_beam"),
            "`--help`": partial(process, *OURS, "--help"),
            "`split`, 1 file": partial(process, *OURS, "split", file),
        },
    ).items()
    header("Command", "Time (share of importing Beam)")
    row(name, seconds(beam))
    for name, costs in others:
        row(name, against(costs, beam))


def main(scratch):
    folders = {name: inputs.write(scratch / name, files) for name, files in inputs.sizes().items()}
    start_up(next(folders["1 file"].rglob("*.md")))
    header("Input", "`split`", "a LangChain script", "`status`", "`verify`")
    for name, folder in folders.items():
        process(*OURS, "run", folder, output := fresh(scratch / "output"))
        ours, theirs, status, verify = take_turns(
            3 if name == inputs.TENFOLD else 5,
            {
                "split": partial(process, *OURS, "split", folder),
                "script": partial(process, *peer("splitter"), folder),
                "status": partial(process, *OURS, "status", output),
                "verify": partial(process, *OURS, "verify", output),
            },
        ).values()
        row(name, seconds(ours), against(theirs, ours), seconds(status), seconds(verify))
