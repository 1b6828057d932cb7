"""Azure definitions, as flags."""

import json
import uuid


def as_flag(folder, flag, definition):
    path = folder / f"{uuid.uuid4().hex}.json"
    path.write_text(definition if isinstance(definition, str) else json.dumps(definition))
    return f"--{flag}={path}"


def indexer(*mappings, mode="markdown", **configuration):
    """Each mapping is a source, a target and perhaps a function's name."""
    return {
        "parameters": {"configuration": {"parsingMode": mode, **configuration}},
        "fieldMappings": [
            {
                "sourceFieldName": source,
                "targetFieldName": target,
                "mappingFunction": {"name": function[0]} if function else None,
            }
            for source, target, *function in mappings
        ],
    }


def fields(**types):
    return [
        {"name": name, "type": "Edm.ComplexType", "fields": kind}
        if isinstance(kind, list)
        else {"name": name, "type": kind if "(" in kind else f"Edm.{kind}"}
        for name, kind in types.items()
    ]


def index(key="id", **types):
    return {"fields": [{"name": key, "type": "Edm.String", "key": True}, *fields(**types)]}


def soft_delete(column="IsDeleted", **container):
    return {
        "type": "azureblob",
        "credentials": {"connectionString": "AccountKey=hunter2"},
        "container": container,
        "dataDeletionDetectionPolicy": {
            "@odata.type": "#Microsoft.Azure.Search.SoftDeleteColumnDeletionDetectionPolicy",
            "softDeleteColumnName": column,
            "softDeleteMarkerValue": "true",
        },
    }
