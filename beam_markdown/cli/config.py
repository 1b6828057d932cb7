"""Read --config: a TOML file whose keys are the commands' options."""

import argparse
import os
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from beam_markdown.cli.secrets import has_password
from beam_markdown.errors import FileError, SettingsError, cause_of
from beam_markdown.parsing.decoding import decode

_PATHS = ("source", "output", "indexer", "index", "data_source", "only_from")
_PATHS_OR_NAMES = ("tokenizer", "embed")
_SQLITE = "sqlite:///"
_SECRETS = {
    "s3_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "s3_session_token": "AWS_SESSION_TOKEN",
    "azure_connection_string": "AZURE_STORAGE_CONNECTION_STRING",
}


def read_config(file: str, options: Mapping[str, argparse.Action]) -> dict[str, Any]:
    """The values as the flags would give them. `options` has those of every command, by name."""
    folder = os.path.dirname(os.path.abspath(file))
    values: dict[str, Any] = {}
    for key, value in _parse(file).items():
        try:
            _refuse_secret(key, value)
            if key == "beam" and isinstance(value, dict):
                values["beam_flags"] = _beam_flags(value)
            elif key not in options:
                raise SettingsError(f"is not an option. {_advice(key, value, options)}")
            elif (found := _as_flag_value(key, value, options[key])) is not None:
                values[key] = _from_folder(folder, key, found)
        except SettingsError as error:
            raise SettingsError(f"in {file}, {key!r} {error}") from None
    return values


def _parse(file: str) -> dict[str, Any]:
    try:
        return tomllib.loads(decode(Path(file).read_bytes(), "utf-8"))
    except OSError as error:
        raise SettingsError(f"cannot read --config {file}: {cause_of(error)}.") from None
    except FileError:
        raise SettingsError(f"--config {file} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        is_escape = "Unescaped" in str(error) or "hex value" in str(error)
        hint = " Put a path with backslashes in single quotes." * is_escape
        raise SettingsError(f"--config {file} is not valid TOML: {error}.{hint}") from None


def _refuse_secret(key: str, value: Any) -> None:
    if key in _SECRETS:
        raise SettingsError(f"is a secret. Set {_SECRETS[key]} in the environment instead.")
    if isinstance(value, str) and has_password(value):
        raise SettingsError(
            "holds a password. Leave it out, and set PGPASSWORD, or OPENSEARCH_USERNAME and "
            "OPENSEARCH_PASSWORD, in the environment."
        )


def _advice(key: str, value: Any, options: Mapping[str, argparse.Action]) -> str:
    if close := get_close_matches(key.lower().strip("-").replace("-", "_"), options, 1):
        return f"Did you mean {close[0]!r}?"
    if isinstance(value, dict):
        return "Put the options at the top of the file, under no [heading]."
    return "See `beam-markdown run --help`. Beam's own options go under [beam]."


def _as_flag_value(key: str, value: Any, option: argparse.Action) -> Any:
    """None stands for a flag that is not given."""
    if option.nargs == 0:
        return _checked(value, bool, "true or false") or None
    if key in ("map", "skip") and isinstance(value, dict):
        value = [f"{field}={_as_text(item)}" for field in value for item in _as_list(value[field])]
    if isinstance(option, argparse._AppendAction):
        texts = [_checked(item, str, "a list of strings") for item in _as_list(value)]
        return texts if texts or key == "only" else None
    if key == "columns" and isinstance(value, list):
        value = ",".join(_checked(item, str, "a list of strings") for item in value)
    if option.type is int:
        return _checked(value, int, "a whole number")
    if option.type is float:
        return _checked(float(value) if type(value) is int else value, float, "a number")
    if option.choices and value not in list(option.choices):
        raise SettingsError(f"must be one of {', '.join(map(repr, option.choices))}.")
    return _checked(value, str, "a string")


def _checked(value: Any, kind: type, wanted: str) -> Any:
    if type(value) is not kind:
        raise SettingsError(f"must be {wanted}.")
    if isinstance(value, str) and "\0" in value:
        raise SettingsError("holds a NUL character.")
    return value


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _as_text(value: Any) -> str:
    if isinstance(value, dict | list):
        raise SettingsError("cannot hold a nested table or list. Quote a name that has a dot.")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _beam_flags(table: dict[str, Any]) -> list[str]:
    return [
        f"--{name}" if item is True else f"--{name}={_as_text(item)}"
        for name, value in table.items()
        for item in _as_list(value)
        if item is not False
    ]


def _from_folder(folder: str, key: str, value: Any) -> Any:
    """Paths are relative to the file, wherever the command is run."""

    def resolved(path: str) -> str:
        return os.path.normpath(os.path.join(folder, os.path.expanduser(path)))

    if key == "target" and value.startswith(_SQLITE) and value != _SQLITE:
        return _SQLITE + resolved(value.removeprefix(_SQLITE))
    if key in _PATHS and value not in ("", "-") and "://" not in value:
        return resolved(value)
    if key in _PATHS_OR_NAMES and value:
        is_path = value.startswith((".", "~")) or os.path.exists(resolved(value))
        return resolved(value) if is_path else value
    return value
