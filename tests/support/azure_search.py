"""A stand-in for Azure AI Search, which has no emulator. It enforces the documented limits."""

import json
import re
import uuid

from tests.support.loopback import json_response

MARKS_INDEX = "beam-markdown-marks"
_KEY = re.compile(r"(?!_)[A-Za-z0-9_=-]{1,1024}").fullmatch
_ROUTE = re.compile(
    r"/indexes(?:\('([a-z0-9_-]+)'\)(/docs/search\.(?:index|post\.search)|/docs\('.*'\))?)?"
).fullmatch
_SCALARS = {
    "String": str,
    "DateTimeOffset": str,
    "Boolean": bool,
    "GeographyPoint": dict,
    **dict.fromkeys(("Int32", "Int64"), int),
    **dict.fromkeys(("Double", "Single"), int | float),
}


def error(status, message):
    return json_response(status, {"error": {"code": "", "message": message}})


class AzureSearch:
    """`item_status` may give a key a status of its own, as the service does in a 207.

    `faults` has answers to give first, by the kind of request. While `searchable` holds an index's
    earlier documents, searches see those, as the service's do for some seconds after a write.
    """

    def __init__(self):
        self.definitions, self.documents = {}, {}
        self.item_status = lambda key: None
        self.faults = {"definition": [], "index": []}
        self.searchable = {}
        self.most_indexes = 15

    def __call__(self, request):
        if {k.lower(): v for k, v in request.headers.items()}.get("api-key") != "test-key":
            return error(403, "bad key")
        name, operation = _ROUTE(request.path).groups()
        if "api-version" not in request.query:
            return error(400, "api-version is required")
        if len(request.body) > 16_000_000:
            return error(413, "request too large")
        body = json.loads(request.body or "{}")
        if name is None:
            return self._create(body)
        if name not in self.definitions:
            return error(404, f"No index with the name '{name}' was found")
        kind = "definition" if not operation else operation.rpartition(".")[2]
        if name != MARKS_INDEX and self.faults.get(kind):
            return self.faults[kind].pop()
        if operation and operation.endswith(")"):
            found = self.documents[name].get(operation[7:-2])
            return json_response(200, found) if found else error(404, "no such document")
        if not operation:
            return json_response(200, self.definitions[name])
        return (self._index if operation.endswith("index") else self._search)(name, body)

    def _create(self, definition):
        if definition["name"] in self.definitions:
            return error(409, "already exists")
        if len(self.definitions) >= self.most_indexes:
            return error(429, "Your indexes quota has been exceeded")
        definition["@odata.etag"] = uuid.uuid4().hex
        if not all(re.fullmatch(r"[A-Za-z]\w*", field["name"]) for field in definition["fields"]):
            return error(400, "invalid field name")
        self.definitions[definition["name"]], self.documents[definition["name"]] = definition, {}
        return json_response(201, definition)

    def _key_field(self, name):
        return next(field for field in self.definitions[name]["fields"] if field.get("key"))

    def _index(self, name, body):
        fields, stored, key_field = (
            self.definitions[name]["fields"],
            self.documents[name],
            self._key_field(name)["name"],
        )
        actions = [(document.pop("@search.action"), document) for document in body["value"]]
        if not 0 < len(actions) <= 1000:
            return error(400, "a batch holds 1 to 1000 actions")
        if not all(
            _KEY(document[key_field]) and _fits(document, fields) for _, document in actions
        ):
            return error(400, "The request is invalid.")
        results = []
        for action, document in reversed(actions):  # a batch has no order
            key = document[key_field]
            status = (name != MARKS_INDEX and self.item_status(key)) or (
                404 if action == "merge" and key not in stored else 200
            )
            if status == 200 and action == "delete":
                stored.pop(key, None)
            elif status == 200:
                stored[key] = (stored[key] if action == "merge" else {}) | document
            message = None if status == 200 else "refused"
            results.append(
                {"key": key, "status": status == 200, "statusCode": status, "errorMessage": message}
            )
        return json_response(200 if all(r["status"] for r in results) else 207, {"value": results})

    def _search(self, name, query):
        key, found = (
            self._key_field(name),
            list(self.searchable.get(name, self.documents[name]).values()),
        )
        if query.get("count"):
            return json_response(200, {"@odata.count": len(found), "value": []})
        if query.get("skip", 0) > 100_000:
            return error(400, "skip is at most 100000")
        if "orderby" in query:
            if key.get("sortable") is False:
                return error(400, "not sortable")
            found.sort(key=lambda document: document[key["name"]])
        if "filter" in query:
            after = re.fullmatch(rf"{key['name']} gt '(.*)'", query["filter"])[1]
            found = [document for document in found if document[key["name"]] > after]
        page = found[query.get("skip", 0) :][: min(query["top"], 1000)]
        chosen = query["select"].split(",")
        fields = self.definitions[name]["fields"]
        if any(f["name"] in chosen and f.get("retrievable") is False for f in fields):
            return error(400, "a selected field is not retrievable")
        return json_response(
            200, {"value": [{"@search.score": 1} | {n: d.get(n) for n in chosen} for d in page]}
        )


def _fits(document, fields):
    by_name = {field["name"]: field for field in fields}
    return isinstance(document, dict) and all(
        name in by_name and _value_fits(value, by_name[name], by_name[name]["type"])
        for name, value in document.items()
    )


def _value_fits(value, field, kind):
    if kind.startswith("Collection("):
        return isinstance(value, list) and all(
            _value_fits(item, field, kind[11:-1]) for item in value
        )
    if value is None:  # which a collection cannot be
        return True
    if kind == "Edm.ComplexType":
        return _fits(value, field["fields"])
    if isinstance(value, str) and field.get("filterable", True) and len(value.encode()) > 32766:
        return False
    return isinstance(value, _SCALARS[kind.removeprefix("Edm.")])
