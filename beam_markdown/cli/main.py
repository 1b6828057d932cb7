"""Pick the command, and turn its errors into messages and exit statuses."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from beam_markdown.cli.arguments import build_parser, parse_arguments
from beam_markdown.cli.interrupts import repeating_lost_interrupts
from beam_markdown.cli.secrets import refuse_misplaced_passwords
from beam_markdown.cli.terminal import print_failure, print_message, print_result
from beam_markdown.errors import BeamMarkdownError, UnfinishedRunError


def main(argv: Sequence[str] | None = None) -> int:
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    except BeamMarkdownError as error:
        print_failure(error, is_run=False)
        return 2
    if arguments.version:
        from importlib.metadata import version

        print_result(
            f"beam-markdown {version('beam-markdown')}, Apache Beam {version('apache-beam')}"
        )
        return 0
    if not arguments.command:
        build_parser().print_help(sys.stderr)
        return 2
    try:
        refuse_misplaced_passwords(arguments)
        with repeating_lost_interrupts():
            # Each command imports only what it needs, so that it starts at once.
            status: int = import_module(f"beam_markdown.cli.{arguments.command}").main(arguments)
        sys.stdout.flush()
    except BeamMarkdownError as error:
        if arguments.debug:
            raise
        print_failure(error, is_run=arguments.command in ("run", "watch"))
        return 1 if isinstance(error, UnfinishedRunError) else 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's exit complains
        return 141
    except KeyboardInterrupt:
        print_message("Interrupted. It is safe to run the command again.")
        os._exit(130)  # a normal exit would wait for the threads that still work, or trip them up
    return status
