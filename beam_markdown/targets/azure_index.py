"""The definition from which a missing Azure index is created."""

from collections.abc import Mapping
from typing import Any

from beam_markdown.mapping.fields import Field, Schema
from beam_markdown.targets.target import Vector

_EDM_TYPES = {
    "string": "String",
    "json": "String",
    "int": "Int32",
    "long": "Int64",
    "double": "Double",
    "boolean": "Boolean",
    "timestamp": "DateTimeOffset",
    "point": "GeographyPoint",
    "record": "ComplexType",
}


def index_definition(
    name: str, schema: Schema, vector: Vector | None, given: Mapping[str, Any] | None
) -> dict[str, Any]:
    """The user's own definition, if there is one, with the attributes that we depend on."""
    definition = {k: v for k, v in (given or {}).items() if v is not None and k[:1] != "@"}
    fields = _fields(schema.fields, definition.get("fields"))
    by_name = {field["name"]: field for field in fields}
    by_name[schema.key] |= {"key": True, "filterable": True, "sortable": True}
    if schema.path:
        by_name[schema.path]["filterable"] = True
    for text in filter(None, (schema.content, schema.search_text)):
        by_name[text]["searchable"] = True
    if vector and vector.field not in by_name:
        search = definition["vectorSearch"] = dict(definition.get("vectorSearch", {}))
        for kind, entry in (
            ("algorithms", {"name": vector.field, "kind": "hnsw"}),
            ("profiles", {"name": vector.field, "algorithm": vector.field}),
        ):
            search[kind] = [*(search.get(kind) or ()), entry]
        fields.append(
            {
                "name": vector.field,
                "type": "Collection(Edm.Single)",
                "searchable": True,
                "retrievable": True,
                "dimensions": vector.dimensions,
                "vectorSearchProfile": vector.field,
            }
        )
    return definition | {"name": name, "fields": fields}


def _fields(fields: tuple[Field, ...], given: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    specs = {spec["name"]: spec for spec in given or ()}
    return [_field(field, specs.get(field.name)) for field in fields]


def _field(field: Field, given: dict[str, Any] | None) -> dict[str, Any]:
    kind = f"Edm.{_EDM_TYPES[field.type]}"
    kind = f"Collection({kind})" if field.repeated else kind
    if field.fields:
        children = _fields(field.fields, given.get("fields") if given else None)
        return {"name": field.name, "type": kind, "fields": children}
    if given:
        return given | ({"type": kind} if given["type"] == "Edm.Int" else {})
    # These three default to true, and then refuse any text over 32 KB.
    spec = {
        "filterable": field.type not in ("string", "json"),
        "sortable": False,
        "facetable": False,
    }
    return {"name": field.name, "type": kind, "searchable": field.type == "string", **spec}
