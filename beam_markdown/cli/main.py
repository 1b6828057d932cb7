"""Pick the command, and turn its errors into messages and exit statuses."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from beam_markdown.cli.arguments import build_parser
from beam_markdown.cli.terminal import say
from beam_markdown.errors import BeamMarkdownError, UnfinishedRunError


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    arguments, arguments_left = parser.parse_known_args(argv)
    if arguments_left and arguments.command != "run":
        # Not the value: it could be a secret.
        parser.error(f"unrecognized argument: {arguments_left[0].partition('=')[0]}")
    arguments.beam_flags = arguments_left
    try:
        # Each command imports only what it needs, so that all but `run` start at once.
        status: int = import_module(f"beam_markdown.cli.{arguments.command}").main(arguments)
        sys.stdout.flush()
    except BeamMarkdownError as error:
        if arguments.debug:
            raise
        say(f"error: {error}")
        if isinstance(error, UnfinishedRunError):
            say("The run is committed, and the next one will finish it.")
            return 1
        if arguments.command == "run":
            say("Nothing was changed.")
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's exit complains
        return 141
    except KeyboardInterrupt:
        say("Interrupted. It is safe to run the command again.")
        return 130
    return status
