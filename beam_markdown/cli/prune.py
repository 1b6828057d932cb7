"""beam-markdown prune."""

from argparse import Namespace

from beam_markdown.cli.opening import opened_output
from beam_markdown.cli.terminal import counted, say, show
from beam_markdown.errors import SettingsError
from beam_markdown.job.pruning import prune


def main(arguments: Namespace) -> int:
    if arguments.keep < 0:
        raise SettingsError("--keep cannot be negative.")
    with opened_output(arguments) as (output, commit):
        pruned = prune(output, commit, arguments.keep)
    for target in pruned.held_by:
        say(f"Kept the changes that {target} still needs. If it is retired, delete that file.")
    show(
        f"Deleted the changes of {counted(pruned.runs, 'run')} "
        f"and {counted(pruned.litter, 'leftover file')}."
    )
    return 0
