"""The flags that decide which files are read and which documents they give."""

import argparse
from typing import Any, get_args

from beam_markdown import choices
from beam_markdown.errors import SettingsError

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
    "documentation sites": {
        "--search-text": (
            "add search_text: what a reader sees, led by the page's title and headers; "
            "it is what is embedded, and what a size cap binds",
            _ON,
        ),
        "--anchors": (
            "whose slugs the anchors are (default github)",
            {"choices": get_args(choices.Anchors)},
        ),
        "--link": (
            "add url, as in https://docs.example.com/{page}/#{anchor}",
            {"metavar": "TEMPLATE"},
        ),
        "--skip": (
            "give no documents for files with this front matter, as in draft=true",
            {"action": "append", "metavar": "FIELD=VALUE"},
        ),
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


def add_setting_flags(parser: argparse.ArgumentParser) -> None:
    for title, flags in _SETTINGS.items():
        group = parser.add_argument_group(title)
        for flag, (purpose, details) in flags.items():
            group.add_argument(flag, help=purpose, **details)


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
