"""Read Azure's indexer, index and data source definitions into settings.

Every key is either used, known to leave the documents alone, or refused by name.
"""

import glob
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from beam_markdown.choices import ParsingMode
from beam_markdown.errors import FileError, SettingsError, cause_of
from beam_markdown.mapping.fields import Field, FieldType, Schema, check_field_name
from beam_markdown.parsing.decoding import decode

Definition = str | os.PathLike[str] | Mapping[str, Any]

_TYPES: dict[str, FieldType] = {
    "string": "string",
    **dict.fromkeys(("int", "int32", "int16", "sbyte", "byte"), "int"),
    "int64": "long",
    **dict.fromkeys(("double", "single", "half"), "double"),
    "boolean": "boolean",
    "datetimeoffset": "timestamp",
    "geographypoint": "point",
    "complextype": "record",
}
_TYPE_NAME = re.compile(r"(collection\()?edm\.(\w+)(?(1)\))").fullmatch
_PARSING_MODES = get_args(ParsingMode)
_MODE_SETTINGS = {
    "markdownParsingSubmode": ("submode", ["markdown"]),
    "markdownHeaderDepth": ("header_depth", ["markdown"]),
    "documentRoot": ("document_root", ["json", "jsonArray"]),
    "delimitedTextDelimiter": ("delimiter", ["delimitedText"]),
    "delimitedTextHeaders": ("columns", ["delimitedText"]),
    "firstLineContainsHeaders": ("header_row", ["delimitedText"]),
}


class _Object:
    """A JSON object whose keys are taken one by one, ignoring case, nulls and annotations."""

    def __init__(self, values: Any, where: str) -> None:
        if not isinstance(values, Mapping):
            raise SettingsError(f"{where} must be a JSON object, not {type(values).__name__}.")
        self.where = where
        self.left = {k.lower(): (k, v) for k, v in values.items() if v not in (None, "", [], {})}

    def take(self, name: str, kind: Any = object, default: Any = None) -> Any:
        _, value = self.left.pop(name.lower(), (name, default))
        if value is not default and not isinstance(value, kind):
            raise SettingsError(f"{self.where}: {name} must be of type {kind.__name__}.")
        return value

    def require(self, name: str, kind: type) -> Any:
        if (value := self.take(name, kind)) is None:
            raise SettingsError(f"{self.where} lacks {name}.")
        return value

    def child(self, name: str) -> "_Object":
        return _Object(self.take(name, default={}), f"{self.where}: {name}")

    def finish(self, harmless: Iterable[str] = (), **defaults: Any) -> None:
        for name in harmless:
            self.take(name)
        for name, default in defaults.items():
            if str(self.left.get(name.lower(), ("", ""))[1]).lower() == str(default).lower():
                self.take(name)
        if refused := [name for name, _ in self.left.values() if not name.startswith("@odata.")]:
            raise SettingsError(
                f"{self.where}: {', '.join(refused)} is not supported, and would change the "
                "documents. Remove it; docs/azure.md lists what is supported."
            )


def load_definition(definition: Definition, kind: str) -> tuple[Mapping[str, Any], str]:
    """The parsed definition, and what to call it in messages."""
    if isinstance(definition, Mapping):
        return definition, f"the {kind}"
    import json5  # Azure's own samples have trailing commas and comments

    where = f"the {kind} {os.fspath(definition)}"
    try:
        values = json5.loads(decode(Path(definition).read_bytes(), "utf-8"))
    except OSError as error:
        raise SettingsError(f"cannot read {where}: {cause_of(error)}.") from None
    except (FileError, ValueError, RecursionError) as error:
        reason = str(error).replace("<string>:", "line ")
        raise SettingsError(f"{where} is not valid JSON: {reason}") from None
    return values, where


def read_indexer(definition: Definition, parsing_mode: str | None) -> dict[str, Any]:
    """The options that an indexer sets. `parsing_mode`, if given, overrides its own."""
    indexer = _Object(*load_definition(definition, "indexer"))
    parameters = indexer.child("parameters")
    configuration = parameters.child("configuration")
    named = configuration.take("parsingMode", str, "default")
    mode = parsing_mode or {m.lower(): m for m in _PARSING_MODES}.get(named.lower())
    if not mode:
        raise SettingsError(
            f"{indexer.where}: parsingMode {named!r} is not supported. Set it, or --parsing-mode, "
            f"to one of {', '.join(_PARSING_MODES)}."
        )
    options = {
        "parsing_mode": mode,
        "max_failed_items": parameters.take("maxFailedItems"),
        "mappings": [
            _field_mapping(_Object(mapping, f"{indexer.where}: field mapping {number}"))
            for number, mapping in enumerate(indexer.take("fieldMappings", list, []), 1)
        ],
        "include": _extension_patterns(configuration.take("indexedFileNameExtensions", str, "")),
        "exclude": _extension_patterns(configuration.take("excludedFileNameExtensions", str, "")),
    }
    # The portal exports the settings of every mode, whichever is in use.
    for name, (option, modes) in _MODE_SETTINGS.items():
        value = configuration.take(name)
        options[option] = value if mode in modes else None
    if isinstance(options["columns"], str):
        options["columns"] = [name.strip() for name in options["columns"].split(",")]
    configuration.finish(
        (
            "executionEnvironment",
            "failOnUnprocessableDocument",
            "failOnUnsupportedContentType",
            "pdfTextRotationAlgorithm",
            "queryTimeout",
        ),
        dataToExtract="contentAndMetadata",
        imageAction="none",
        allowSkillsetToReadFileData=False,
        indexStorageMetadataOnlyForOversizedDocuments=False,
    )
    parameters.finish(("batchSize", "maxFailedItemsPerBatch"), base64EncodeKeys=False)
    indexer.finish(
        (
            *("name", "description", "dataSourceName", "targetIndexName"),
            *("schedule", "disabled", "encryptionKey", "cache"),
        )
    )
    return {name: value for name, value in options.items() if value is not None}


def _field_mapping(mapping: _Object) -> dict[str, Any]:
    source = mapping.require("sourceFieldName", str)
    result = {"source": source, "target": mapping.take("targetFieldName", str, source.lstrip("/"))}
    function = mapping.child("mappingFunction")
    if function.left:
        result["function"] = function.require("name", str)
        result["parameters"] = dict(function.child("parameters").left.values())
        function.finish()
    mapping.finish()
    return result


def _extension_patterns(extensions: str) -> list[str]:
    names = (name.strip().lstrip("*.") for name in extensions.split(","))
    return [
        "*." + "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else glob.escape(c) for c in name)
        for name in names
        if name
    ]


def read_index(definition: Definition) -> Schema:
    """The fields and the key. Everything else in an index is about searching it."""
    index = _Object(*load_definition(definition, "index"))
    keys: list[Field] = []
    fields = _index_fields(index, keys)
    if len(keys) != 1 or keys[0] not in fields or keys[0].type != "string" or keys[0].repeated:
        raise SettingsError(f'{index.where} needs one top-level Edm.String field with "key": true.')
    return Schema(fields, key=keys[0].name)


def _index_fields(parent: _Object, keys: list[Field]) -> tuple[Field, ...]:
    fields: dict[str, Field] = {}
    for values in parent.require("fields", list):
        spec = _Object(values, f"{parent.where}: a field")
        name = check_field_name(spec.require("name", str))
        spec.where = f"{parent.where}: field {name}"
        type_name = spec.require("type", str)
        parsed = _TYPE_NAME(type_name.lower())
        if not parsed or parsed[2] not in _TYPES:
            raise SettingsError(f"{spec.where} has the unknown type {type_name!r}.")
        if name.lower() in fields:
            raise SettingsError(f"{spec.where} is defined twice.")
        kind = _TYPES[parsed[2]]
        children = _index_fields(spec, keys) if kind == "record" else ()
        fields[name.lower()] = Field(name, kind, children, repeated=bool(parsed[1]), optional=True)
        if str(spec.take("key")).lower() == "true":
            keys.append(fields[name.lower()])
    return tuple(fields.values())


def read_data_source(definition: Definition) -> dict[str, Any]:
    source = _Object(*load_definition(definition, "data source"))
    kind = source.take("type", str, "azureblob")
    if kind.lower() not in ("azureblob", "adlsgen2", "azurefile", "onelake"):
        raise SettingsError(f"{source.where}: type {kind!r} is not supported; it holds no files.")
    container = source.child("container")
    result = {
        "container": container.take("name", str, ""),
        "folder": container.take("query", str, "").strip("/"),
    }
    if ".." in result["folder"].split("/"):
        raise SettingsError(f"{container.where}: query must name a folder inside the container.")
    policy = source.child("dataDeletionDetectionPolicy")
    # A natively soft-deleted blob is not listed, so that policy needs nothing from us.
    if policy.left and "NativeBlobSoftDelete" not in policy.take("@odata.type", str, ""):
        result["soft_delete_field"] = policy.require("softDeleteColumnName", str)
        result["soft_delete_value"] = str(policy.require("softDeleteMarkerValue", object))
    policy.finish()
    container.finish()
    source.finish(
        (
            *("name", "description", "credentials", "identity", "encryptionKey", "subtype"),
            "dataChangeDetectionPolicy",
        )
    )
    return result
