"""The command line. Flags default to None, so that an indexer's setting shows through."""

import argparse
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, get_args

from beam_markdown import choices
from beam_markdown.cli.secrets import refuse_misplaced_passwords, without_passwords
from beam_markdown.cli.setting_flags import add_setting_flags
from beam_markdown.cli.target_flags import add_target_flags
from beam_markdown.errors import SettingsError, printable
from beam_markdown.indexing.shrinkage import DEFAULT_MAX_SHRINK
from beam_markdown.stores.options import STORAGE_OPTIONS

_NEEDED = {"source": "SOURCE", "output": "OUTPUT", "paths": "PATH", "keep": "--keep"}
_KEPT_BY_WATCH = 100


class _Parser(argparse.ArgumentParser):
    commands: Mapping[str, argparse.ArgumentParser]

    def error(self, message: str) -> NoReturn:
        """Its messages quote arguments."""
        super().error(printable(without_passwords(message)))


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Flags override the file of --config. What `run` does not know is left in `beam_flags`."""
    has_config = any(argument.partition("=")[0] == "--config" for argument in argv)
    parser = build_parser(has_config)
    beam_flags: list[str] = []
    if has_config and argv[0] == "run":
        argv, beam_flags = _without_beam_flags(argv, parser.commands["run"])
    arguments, unknown = parser.parse_known_args(argv)
    if unknown and (arguments.command != "run"):
        parser.error(f"unrecognized argument: {describe_unknown(unknown[0], arguments)}")
    arguments.beam_flags = beam_flags + unknown
    return _with_config(parser, argv, arguments) if has_config else arguments


def _without_beam_flags(
    argv: Sequence[str], run: argparse.ArgumentParser
) -> tuple[list[str], list[str]]:
    """Or else the value in `--runner NAME`, or a flag that holds a space, would pass for SOURCE."""
    ours: list[str] = []
    theirs: list[str] = []
    wants_value = False
    for argument in argv:
        name, equals, _ = argument.partition("=")
        if wants_value and not argument.startswith("-"):
            theirs[-1] += f"={argument}"
            wants_value = False
        elif name[:2] == "--" and name[2:] and name not in run._option_string_actions:
            theirs.append(argument)
            wants_value = not equals
        else:
            ours.append(argument)
            wants_value = False
    return ours, theirs


def _with_config(
    parser: _Parser, argv: Sequence[str], given: argparse.Namespace
) -> argparse.Namespace:
    from beam_markdown.cli.config import read_config

    refuse_misplaced_passwords(given)
    options = {
        action.dest: action
        for command in parser.commands.values()
        for action in command._actions
        if action.dest not in ("help", "config", "paths", "question")
    }
    values = read_config(given.config, options)
    flags = values.pop("beam_flags", []) + given.beam_flags
    # A repeated flag would add to its default, and not replace it.
    replaced = [name for name in values if isinstance(getattr(given, name, None), list)]
    own = parser.commands[given.command]
    own.set_defaults(**{name: value for name, value in values.items() if name not in replaced})
    arguments = parser.parse_known_args(argv)[0]
    arguments.beam_flags = flags if given.command == "run" else []
    arguments.new_settings = True  # the file is the whole truth
    if given.command == "split" and not arguments.paths and "source" in values:
        arguments.paths = [values["source"]]
    for name, shown in _NEEDED.items():
        if name in vars(given) and getattr(arguments, name) in (None, []):
            key = "source" if name == "paths" else name
            raise SettingsError(f"give {shown}, or set {key!r} in {given.config}.")
    return arguments


def build_parser(has_config: bool = False) -> _Parser:
    """What a file may give is required without one: argparse misreads optional positionals."""
    folder: dict[str, Any] = {"nargs": "?"} if has_config else {}
    parser = _Parser(
        prog="beam-markdown",
        description="Split Markdown into header sections, and keep an index free of stale ones.",
        epilog="Start with: beam-markdown run ./docs ./out. Each command has its own --help.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="store_true", help="show the version, and Beam's")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    parser.commands = commands.choices

    def command(name: str, usage: str, purpose: str) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            usage=f"beam-markdown {name} {usage} [options]",
            allow_abbrev=False,
        )
        added.add_argument("--debug", action="store_true", help="show tracebacks and Beam's log")
        added.add_argument("--config", metavar="FILE", help="a TOML file of paths and options")
        if name == "split":
            added.add_argument(
                "paths",
                nargs="*" if has_config else "+",
                metavar="PATH",
                help="a file, or a folder or its URL",
            )
        if name in ("run", "watch"):
            added.add_argument(
                "source",
                metavar="SOURCE",
                help="a folder: local, gs://, s3:// or azfs://",
                **folder,
            )
        if name == "search":
            added.add_argument("question", metavar="QUESTION", help="words or a question")
            added.add_argument("--json", action="store_true", help="print a list of documents")
        elif name != "split":
            added.add_argument(
                "output", metavar="OUTPUT", help="the folder that runs write to", **folder
            )
        if name in ("run", "status", "verify"):
            added.add_argument("--json", action="store_true", help="print one JSON object")
        if name in ("run", "watch", "verify", "search"):
            add_target_flags(added)
        if name in ("run", "watch", "verify"):
            _add_shrink_flag(added)
        return added

    add_setting_flags(command("split", "PATH...", "print the documents of files as JSON lines"))
    _add_run_flags(command("run", "SOURCE OUTPUT", "bring OUTPUT up to date with SOURCE"))
    _add_watch_flags(command("watch", "SOURCE OUTPUT", "keep OUTPUT up to date as SOURCE changes"))
    search = command("search", "QUESTION --target URL", "print the best sections of a search index")
    search.add_argument("--limit", type=int, default=5, metavar="N", help="how many (default 5)")
    status = command("status", "OUTPUT", "show the settings, runs, counts and failed files")
    status.add_argument(
        "--check", action="store_true", help="exit 1 if a target is behind or a file is failing"
    )
    verify = command("verify", "OUTPUT", "check OUTPUT, and a search index against it")
    verify.add_argument("--repair", action="store_true", help="mend what is found")
    verify.add_argument("--index", metavar="FILE", help="to create a missing Azure index from")
    prune = command("prune", "OUTPUT --keep N", "delete old runs and the litter of dead runs")
    prune.add_argument(
        "--keep", required=not has_config, help="how many runs stay", type=int, metavar="N"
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
    run.add_argument(
        "--dry-run", action="store_true", help="list what would be deleted; write nothing"
    )
    run.add_argument(
        "--only", action="append", metavar="PATH", help="look at this path below SOURCE alone"
    )
    run.add_argument(
        "--only-from", metavar="FILE", help="the same for a list of paths; - reads stdin"
    )
    _add_job_flags(run)


def _add_watch_flags(watch: argparse.ArgumentParser) -> None:
    watch.add_argument("--json", action="store_true", help="print one JSON object for each run")
    watch.add_argument(
        "--interval",
        type=float,
        metavar="SECONDS",
        help="between full runs (default 600 on a disk, 60 on an object store)",
    )
    watch.add_argument(
        "--keep",
        type=int,
        default=_KEPT_BY_WATCH,
        metavar="N",
        help=f"prune all but this many runs (default {_KEPT_BY_WATCH})",
    )
    _add_job_flags(watch)


def _add_job_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=get_args(choices.Format), help="default jsonl")
    parser.add_argument(
        "--new-settings", action="store_true", help="go on without options that the last run had"
    )
    parser.add_argument(
        "--max-failed-items",
        help="exit 1 past this many (default 0; -1: any)",
        type=int,
        metavar="N",
    )
    add_setting_flags(parser)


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
