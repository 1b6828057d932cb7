"""The command line. Flags default to None, so that an indexer's setting shows through."""

import argparse
from typing import NoReturn, get_args

from beam_markdown import choices
from beam_markdown.cli.secrets import without_passwords
from beam_markdown.cli.setting_flags import add_setting_flags
from beam_markdown.cli.target_flags import add_target_flags
from beam_markdown.errors import printable
from beam_markdown.indexing.shrinkage import DEFAULT_MAX_SHRINK
from beam_markdown.stores.options import STORAGE_OPTIONS


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Its messages quote arguments."""
        super().error(printable(without_passwords(message)))


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="beam-markdown",
        description="Split Markdown into header sections, and keep an index free of stale ones.",
        epilog="Start with: beam-markdown run ./docs ./out. Each command has its own --help.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="store_true", help="show the version, and Beam's")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, usage: str, purpose: str) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            usage=f"beam-markdown {name} {usage} [options]",
            allow_abbrev=False,
        )
        added.add_argument("--debug", action="store_true", help="show tracebacks and Beam's log")
        if name == "split":
            added.add_argument(
                "paths", nargs="+", metavar="PATH", help="a file, or a folder or its URL"
            )
        if name == "run":
            added.add_argument(
                "source", metavar="SOURCE", help="a folder: local, gs://, s3:// or azfs://"
            )
        if name == "search":
            added.add_argument("question", metavar="QUESTION", help="words or a question")
            added.add_argument("--json", action="store_true", help="print a list of documents")
        elif name != "split":
            added.add_argument("output", metavar="OUTPUT", help="the folder that runs write to")
        if name in ("run", "status", "verify"):
            added.add_argument("--json", action="store_true", help="print one JSON object")
        if name in ("run", "verify", "search"):
            add_target_flags(added)
        if name in ("run", "verify"):
            _add_shrink_flag(added)
        return added

    add_setting_flags(command("split", "PATH...", "print the documents of files as JSON lines"))
    _add_run_flags(command("run", "SOURCE OUTPUT", "bring OUTPUT up to date with SOURCE"))
    search = command("search", "QUESTION --target URL", "print the best sections of a search index")
    search.add_argument("--limit", type=int, default=5, metavar="N", help="how many (default 5)")
    status = command("status", "OUTPUT", "show the settings, runs, counts and failed files")
    status.add_argument(
        "--check", action="store_true", help="exit 1 if a target is behind or a file is failing"
    )
    verify = command("verify", "OUTPUT", "check OUTPUT, and a search index against it")
    verify.add_argument("--repair", action="store_true", help="mend what is found")
    verify.add_argument("--index", metavar="FILE", help="to create a missing Azure index from")
    prune = command("prune", "OUTPUT --keep N", "delete old changes and the litter of dead runs")
    prune.add_argument(
        "--keep", required=True, help="runs whose changes stay", type=int, metavar="N"
    )
    for added in commands.choices.values():
        group = added.add_argument_group("object stores (default: each store's usual credentials)")
        for name in STORAGE_OPTIONS:
            group.add_argument(f"--{name}", metavar=name.rpartition("_")[2].upper())
    return parser


def _add_shrink_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-shrink",
        type=float,
        default=DEFAULT_MAX_SHRINK,
        metavar="SHARE",
        help="refuse to lose more of the files or documents (default 0.3; 1 allows anything)",
    )


def _add_run_flags(run: argparse.ArgumentParser) -> None:
    run.epilog = (
        "Beam's own options, such as --runner, pass through. Exit status: 0 all done; "
        "1 committed, but files or a target failed; 2 nothing changed."
    )
    run.add_argument("--format", choices=get_args(choices.Format), help="default jsonl")
    run.add_argument(
        "--new-settings", action="store_true", help="go on without options that the last run had"
    )
    run.add_argument(
        "--dry-run", action="store_true", help="list what would be deleted; write nothing"
    )
    run.add_argument(
        "--max-failed-items",
        help="exit 1 past this many (default 0; -1: any)",
        type=int,
        metavar="N",
    )
    add_setting_flags(run)


def describe_unknown(argument: str, arguments: argparse.Namespace) -> str:
    """Its name, and the flag that may have been meant. Never its value, which could be a secret."""
    from difflib import get_close_matches

    name = without_passwords(argument).partition("=")[0]
    names = vars(arguments).keys() - {
        "version",
        "command",
        "paths",
        "question",
        "source",
        "output",
        "beam_flags",
    }
    flags = [f"--{n}" if n in STORAGE_OPTIONS else f"--{n.replace('_', '-')}" for n in names]
    close = get_close_matches(name, flags, 1, 0.75) if name.startswith("-") else []
    return f"{name} (did you mean {close[0]}?)" if close else name
