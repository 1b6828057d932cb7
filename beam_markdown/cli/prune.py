"""beam-markdown prune."""

from argparse import Namespace

from beam_markdown.cli.opening import opened_output
from beam_markdown.cli.terminal import counted, print_message, print_result
from beam_markdown.embedding.pruning import prune_vectors
from beam_markdown.errors import SettingsError
from beam_markdown.output.pruning import prune


def main(arguments: Namespace) -> int:
    if arguments.keep < 0:
        raise SettingsError("--keep cannot be negative.")
    with opened_output(arguments) as (output, commit):
        pruned = prune(output, commit, arguments.keep)
        vectors = prune_vectors(output, commit)
    for target in pruned.held_by:
        print_message(
            f"Kept the changes that {target} still needs. If it is retired, delete that file."
        )
    print_result(
        f"Deleted {counted(pruned.runs, 'run')}, {counted(vectors, 'unused vector')} "
        f"and {counted(pruned.litter, 'leftover file')}."
    )
    if vectors:
        print_result(f"Dropped {counted(vectors, 'vector')} that no document uses.")
    return 0
