"""The guard against rewriting an index because an option was forgotten."""

import shlex
from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from beam_markdown.documents.settings import Settings
from beam_markdown.errors import RunError
from beam_markdown.output.summary import Summary

_DEFINITIONS = ("indexer", "index", "data_source")
_REPEATED = ("include", "exclude", "skip", "mappings")


def previous_settings(before: Summary, settings: Settings, format: str) -> dict[str, Any]:
    """The settings of the run before that differ now."""
    # An earlier release stored fewer settings, and the conversion fills in their defaults.
    then = msgspec.convert(before.settings, Settings).to_dict() | {"format": before.format}
    now = settings.to_dict() | {"format": format}
    return {name: then[name] for name, value in now.items() if then[name] != value}


def refuse_forgotten_options(
    before: Summary, settings: Settings, format: str, base_url: str, given: Collection[str]
) -> None:
    """`given` names this run's options. Leaving one out matters only if a setting changes by it."""
    differing = previous_settings(before, settings, format)
    differing.pop("max_failed_items", None)  # it decides the exit status alone
    if before.base_url == base_url:
        differing.pop("base_url", None)
    now = settings.to_dict() | {"format": format}
    flags = [
        flag
        for name, then in differing.items()
        for flag in _left_out(name, then, now[name], before.options, given)
    ]
    if flags:
        hint = " If it had --embed, that implied the search text and the cap: add it instead."
        missing = " ".join(dict.fromkeys(flags))
        raise RunError(
            f"the last run had options that this one leaves out. Add {missing}"
            f" to keep them, or --new-settings to go on without.{hint * ('--search-text' in flags)}"
        )


def flag_of(setting: str) -> str:
    return f"--{_option_of(setting).replace('_', '-')}"


def _option_of(setting: str) -> str:
    return "map" if setting == "mappings" else setting


def _left_out(
    name: str, then: Any, now: Any, given_then: list[str] | None, given: Collection[str]
) -> Iterator[str]:
    """The flags that would bring back a setting's former value, if it was lost by an omission."""
    if _option_of(name) in given:
        is_shorter = name in _REPEATED and now and all(item in (then or ()) for item in now)
        if is_shorter and "indexer" not in given:
            yield from _as_flags(name, [item for item in then if item not in now])
    elif (
        given_then is None
    ):  # not recorded, but only an option gives a value other than the default
        if now == (Settings().to_dict() | {"format": "jsonl"})[name]:
            yield from _as_flags(name, then)
    elif _option_of(name) in given_then:
        yield from _as_flags(name, then)
    elif "indexer" in given_then and "indexer" not in given:
        yield from _as_flags("indexer", None)


def _as_flags(name: str, value: Any) -> list[str]:
    flag = flag_of(name)
    if name in _DEFINITIONS:
        return [f"{flag} FILE"]
    if isinstance(value, bool):
        return [flag]
    if name == "mappings":
        value = [f"{mapping['target']}={mapping['source']}" for mapping in value]
    elif name == "columns":
        value = ",".join(value)
    values = value if isinstance(value, list) else [value]
    return [f"{flag} {shlex.quote(str(item))}" for item in values]
