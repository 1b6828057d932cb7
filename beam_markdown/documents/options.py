"""Turn users' options and Azure's definitions into checked settings."""

from typing import Any, Literal, get_args, get_origin, get_type_hints

import msgspec

from beam_markdown.documents.settings import Settings
from beam_markdown.errors import SettingsError
from beam_markdown.mapping import definitions


def load_settings(
    *,
    indexer: definitions.Definition | None = None,
    index: definitions.Definition | None = None,
    data_source: definitions.Definition | None = None,
    map: dict[str, str] | None = None,
    **options: Any,
) -> Settings:
    """Options are named as the command's flags, with `_` for `-`, and override the indexer.

    Definitions are paths or parsed JSON. `map` takes target fields to their sources.
    """
    options = {name: value for name, value in options.items() if value is not None}
    if indexer is not None:
        options = definitions.read_indexer(indexer, options.get("parsing_mode")) | options
    if index is not None:
        options["index"] = definitions.read_index(index)
    if data_source is not None:
        options["data_source"] = definitions.read_data_source(data_source)
    if map:
        replaced = {target.lower() for target in map}
        options["mappings"] = [
            *(old for old in options.get("mappings", ()) if old["target"].lower() not in replaced),
            *({"source": source, "target": target} for target, source in map.items()),
        ]
    for name in ("include", "exclude"):
        if isinstance(options.get(name), str):
            options[name] = [options[name]]
    if options.get("delimiter") in ("\\t", "tab"):
        options["delimiter"] = "\t"
    try:
        settings = msgspec.convert(options, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{_explain(error)}. See docs/commands.md for the options.") from None
    settings.check()
    return settings


def _explain(error: msgspec.ValidationError) -> str:
    problem, _, place = str(error).partition(" - at `$.")
    if not place:
        return problem.replace("Object contains unknown field", "no option is named")
    name = place.rstrip("`")
    kind = get_type_hints(Settings).get(name)
    if get_origin(kind) is Literal:
        problem += f". Choose from {', '.join(map(repr, get_args(kind)))}"
    return f"{name}: {problem}"
