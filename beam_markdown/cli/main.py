"""Pick the command, and turn its errors into messages and exit statuses."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from beam_markdown.cli.arguments import build_parser, describe_unknown
from beam_markdown.cli.interrupts import repeating_lost_interrupts
from beam_markdown.cli.secrets import refuse_misplaced_passwords
from beam_markdown.cli.terminal import print_message, print_result
from beam_markdown.errors import BeamMarkdownError, UnfinishedRunError
from beam_markdown.indexing.progress import MAY_HAVE_COMMITTED


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    arguments, arguments_left = parser.parse_known_args(argv)
    if arguments_left and arguments.command != "run":
        parser.error(f"unrecognized argument: {describe_unknown(arguments_left[0], arguments)}")
    if arguments.version:
        from importlib.metadata import version

        print_result(
            f"beam-markdown {version('beam-markdown')}, Apache Beam {version('apache-beam')}"
        )
        return 0
    if not arguments.command:
        parser.print_help(sys.stderr)
        return 2
    arguments.beam_flags = arguments_left
    try:
        refuse_misplaced_passwords(arguments)
        with repeating_lost_interrupts():
            # Each command imports only what it needs, so that all but `run` start at once.
            status: int = import_module(f"beam_markdown.cli.{arguments.command}").main(arguments)
        sys.stdout.flush()
    except BeamMarkdownError as error:
        if arguments.debug:
            raise
        print_message(f"error: {error}")
        if isinstance(error, UnfinishedRunError):
            print_message("The run is committed, and the next one will finish it.")
            return 1
        if arguments.command == "run" and MAY_HAVE_COMMITTED not in str(error):
            print_message("Nothing was changed.")
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's exit complains
        return 141
    except KeyboardInterrupt:
        print_message("Interrupted. It is safe to run the command again.")
        os._exit(130)  # a normal exit would wait for the threads that still work, or trip them up
    return status
