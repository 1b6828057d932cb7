"""The command line. Flags default to None, so that an indexer's setting shows through."""

import argparse
from typing import Any, get_args

from beam_markdown.documents import choices
from beam_markdown.errors import SettingsError
from beam_markdown.job.shrinkage import DEFAULT_MAX_SHRINK
from beam_markdown.storage.options import STORAGE_OPTIONS

_ON: dict[str, Any] = {"action": "store_true", "default": None}
_NUMBER: dict[str, Any] = {"type": int, "metavar": "N"}
_PATTERN: dict[str, Any] = {"action": "append", "metavar": "PATTERN"}
_MODES = get_args(choices.ParsingMode)

# Each flag is the option of `load_settings` with the same name.
_SETTINGS: dict[str, dict[str, tuple[str, dict[str, Any]]]] = {
    "sections": {
        "--submode": (
            "a document per section (default), or one per file with a section tree",
            {"choices": get_args(choices.Submode)},
        ),
        "--header-depth": (
            "the deepest header that splits (default h6)",
            {"choices": get_args(choices.HeaderDepth), "metavar": "h1..h6"},
        ),
        "--keep-empty": ("give a header with no text under it a document too", _ON),
        "--keys": (
            "hash the header path (default), or use Azure's keys by position",
            {"choices": get_args(choices.Keys)},
        ),
        "--base-url": ("what paths start with (default: the source folder)", {"metavar": "URL"}),
    },
    "files": {
        "--include": ("read only files that match this gitignore-style pattern", _PATTERN),
        "--exclude": ("leave out files and folders that match", _PATTERN),
        "--hidden": ("also read names that start with a dot", _ON),
        "--encoding": ("of files with no byte-order mark (default UTF-8)", {"metavar": "NAME"}),
        "--max-file-bytes": ("fail larger files (default 256 MB)", _NUMBER),
    },
    "size cap": {
        "--max-chars": ("cut longer sections into pieces", _NUMBER),
        "--max-tokens": ("the same, by the tokens of --tokenizer", _NUMBER),
        "--tokenizer": ("a Hugging Face name, or a tokenizer.json", {"metavar": "NAME"}),
        "--overlap": ("characters or tokens that pieces may share", _NUMBER),
        "--header-path": (
            "add header_path, which leads the embedded text and counts in the cap",
            _ON,
        ),
    },
    "fields and Azure definitions": {
        "--map": (
            "fill a field, as in title=/sections/h1",
            {"action": "append", "metavar": "FIELD=SOURCE"},
        ),
        "--indexer": ("an Azure indexer; flags override it", {"metavar": "FILE"}),
        "--index": (
            "an Azure index: picks the fields, their types and the key",
            {"metavar": "FILE"},
        ),
        "--data-source": (
            "an Azure data source: folder, metadata, soft delete",
            {"metavar": "FILE"},
        ),
        "--on-duplicate-key": (
            "when data repeats a key: fail the files (default), or keep the last",
            {"choices": get_args(choices.OnDuplicateKey)},
        ),
    },
    "JSON and CSV": {
        "--parsing-mode": (
            f"{', '.join(_MODES)} (default markdown)",
            {"choices": _MODES, "metavar": "MODE"},
        ),
        "--document-root": ("where the documents are in a JSON file", {"metavar": "POINTER"}),
        "--delimiter": ("one character, or 'tab' (default: detected)", {"metavar": "CHAR"}),
        "--columns": ("the columns of files with no header row", {"metavar": "A,B,..."}),
        "--header-row": ("with --columns: the files do have a header row, to skip", _ON),
        "--decimal-mark": (
            "settles numbers such as 1,234",
            {"choices": get_args(choices.DecimalMark), "metavar": "MARK"},
        ),
        "--date-order": (
            "settles dates such as 01/02/2024",
            {"choices": get_args(choices.DateOrder)},
        ),
    },
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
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
        if name != "split":
            added.add_argument("output", metavar="OUTPUT", help="the folder that runs write to")
        if name in ("run", "status", "verify"):
            added.add_argument("--json", action="store_true", help="print one JSON object")
        if name in ("run", "verify"):
            _add_target_flags(added)
        return added

    _add_settings(command("split", "PATH...", "print the documents of files as JSON lines"))
    _add_run_flags(command("run", "SOURCE OUTPUT", "bring OUTPUT up to date with SOURCE"))
    command("status", "OUTPUT", "show the settings, runs, counts and failed files")
    verify = command("verify", "OUTPUT", "check OUTPUT, and a search index against it")
    verify.add_argument("--repair", action="store_true", help="mend what is found")
    verify.add_argument("--index", metavar="FILE", help="to create a missing Azure index from")
    prune = command("prune", "OUTPUT --keep N", "delete old changes and the litter of dead runs")
    prune.add_argument("--keep", required=True, help="runs whose changes stay", **_NUMBER)
    for added in commands.choices.values():
        group = added.add_argument_group("object stores (default: each store's usual credentials)")
        for name in STORAGE_OPTIONS:
            group.add_argument(f"--{name}", metavar=name.rpartition("_")[2].upper())
    return parser


def _add_target_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        metavar="URL",
        help="postgresql://..., opensearch+https://... or https://NAME.search.windows.net",
    )
    parser.add_argument("--target-index", metavar="NAME", help="the index or table")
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
        "--format", choices=get_args(choices.Format), default="jsonl", help="default jsonl"
    )
    run.add_argument(
        "--dry-run", action="store_true", help="list what would be deleted; write nothing"
    )
    run.add_argument(
        "--max-failed-items", help="exit 1 past this many (default 0; -1: any)", **_NUMBER
    )
    _add_settings(run)


def _add_settings(parser: argparse.ArgumentParser) -> None:
    for title, flags in _SETTINGS.items():
        group = parser.add_argument_group(title)
        for flag, (purpose, details) in flags.items():
            group.add_argument(flag, help=purpose, **details)


def describe_unknown(argument: str, arguments: argparse.Namespace) -> str:
    """Its name, and the flag that may have been meant. Never its value, which could be a secret."""
    from difflib import get_close_matches

    name = argument.partition("=")[0]
    names = vars(arguments).keys() - {
        "version",
        "command",
        "paths",
        "source",
        "output",
        "beam_flags",
    }
    flags = [f"--{n}" if n in STORAGE_OPTIONS else f"--{n.replace('_', '-')}" for n in names]
    close = get_close_matches(name, flags, 1, 0.75) if name.startswith("-") else []
    return f"{name} (did you mean {close[0]}?)" if close else name


def settings_options(arguments: argparse.Namespace) -> dict[str, Any]:
    names = [flag[2:].replace("-", "_") for flags in _SETTINGS.values() for flag in flags]
    options = {name: getattr(arguments, name, None) for name in (*names, "max_failed_items")}
    if options["columns"]:
        options["columns"] = [name.strip() for name in options["columns"].split(",")]
    if pairs := options["map"]:
        options["map"] = dict(pair.partition("=")[::2] for pair in pairs)
        if not all(options["map"].values()) or len(options["map"]) < len(pairs):
            raise SettingsError(
                "--map takes FIELD=SOURCE, such as title=/sections/h1, once a field."
            )
    return options
