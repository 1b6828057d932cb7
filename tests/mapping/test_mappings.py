import io
import json
import os
from datetime import UTC, datetime

import fastavro
import pytest

from tests.support.definitions import as_flag, fields, index, indexer
from tests.support.runs import command, run, sections, split

THREE = "---\ntitle: Guide\ntags: [a, b]\n---\n# One\nfirst\n## Two\nsecond\n# Three\nthird\n"


@pytest.fixture
def define(tmp_path):
    return lambda **given: [as_flag(tmp_path, flag, value) for flag, value in given.items()]


@pytest.fixture
def mapped(source, define):
    def read(content=THREE, *flags, name="a.md", **given):
        source.write(name, content)
        documents = split(source.url, "--base-url=/d", *define(**given), *flags)
        return [{k: v for k, v in d.items() if k != "id"} for d in documents]

    return read


def test_with_no_index_mappings_go_on_top(mapped):
    plain = mapped()
    assert [(d["sections"]["h1"], d["sections"]["h2"], d["content"]) for d in plain] == [
        ("One", "", "first\n"),
        ("One", "Two", "second\n"),
        ("Three", "", "third\n"),
    ]
    flags = [
        "--map=top=/sections/h1",
        "--map=title=/front_matter/Title",
        "--map=no=/front_matter/no",
    ]
    assert mapped(THREE, *flags) == [
        d | {"top": d["sections"]["h1"], "title": "Guide"} for d in plain
    ]


def test_the_index_picks_the_fields_and_mappings_cancel_implicit_ones(mapped):
    found = mapped(
        indexer=indexer(("content", "text"), ("content", "COPY"), ("Sections/H2", "anchor")),
        index=index(
            **dict.fromkeys(("content", "text", "copy", "anchor", "unfed"), "String"),
            Ordinal_Position="Int",
            sections=fields(h1="String"),
        ),
    )
    assert found[1] == {
        "text": "second\n",
        "copy": "second\n",
        "anchor": "Two",
        "Ordinal_Position": 2,
        "sections": {"h1": "One"},
    }


def test_pointers_into_the_tree(mapped):
    (found,) = mapped(
        indexer=indexer(
            ("/sections/1/content", "last"),
            ("/sections/0/sections/header_name", "sub"),
            ("/sections/header_name", "tops"),
            ("/sections/7/content", "none"),
            markdownParsingSubmode="oneToOne",
        ),
        index=index(
            **dict.fromkeys(("last", "sub", "none"), "String"),
            tops="Collection(Edm.String)",
            sections=fields(header_name="String", sections=fields(content="String")),
        ),
    )
    assert found == {
        "last": "third",
        "sub": "Two",
        "tops": ["One", "Three"],
        "sections": [
            {"header_name": "One", "sections": [{"content": "second"}]},
            {"header_name": "Three", "sections": []},
        ],
    }


def test_storage_fields_appear_when_named(source, define):
    source.write("a.md", "text")
    os.utime(source.path / "a.md", (0, 86400.5))
    types = {
        "size": "Int64",
        "last_modified": "DateTimeOffset",
        "content_type": "String",
        "content_md5": "String",
    }
    definition = index(
        "key",
        AzureSearch_DocumentKey="String",
        **{f"metadata_storage_{k}": v for k, v in types.items()},
    )
    assert split(source.url, "--base-url=/d", "--keys=position", *define(index=definition)) == [
        {
            "key": "L2QvYS5tZDsx0",
            "AzureSearch_DocumentKey": "/d/a.md;1",
            "metadata_storage_size": 4,
            "metadata_storage_last_modified": "1970-01-02T00:00:00.500Z",
            "metadata_storage_content_type": "text/markdown",
            "metadata_storage_content_md5": "HLJR7A1WjeapKbUgxK7Y0Q==",
        }
    ]


def test_azures_own_key_mapping_gives_position_keys(source, define):
    source.write("a.md", THREE)
    flags = define(indexer=indexer(("AzureSearch_DocumentKey", "id", "base64Encode")))
    assert split(source.url, *flags) == split(source.url, "--keys=position")


TYPED = index(
    n="Int32",
    x="Double",
    ok="Boolean",
    at="DateTimeOffset",
    tags="Collection(Edm.String)",
    where="GeographyPoint",
)
POINT = {"type": "Point", "coordinates": [1.0, 2.0]}
VALUES = {"n": 1200, "x": 4.5, "ok": True, "at": "2024-02-13T00:00:00.000Z"}


@pytest.mark.parametrize(
    "content",
    ["n,x,ok,at\n1200,4.5,true,2024-02-13\n", "N;X;OK;AT\n1 200;4,5;TRUE;13.02.2024\n"],
)
def test_cells_take_the_types_of_the_index(mapped, content):
    assert mapped(content, name="a.csv", indexer=indexer(mode="delimitedText"), index=TYPED) == [
        VALUES
    ]


def test_the_index_gives_the_avro_schema(source, output, define):
    source.write("a.jsonl", json.dumps(VALUES | {"tags": "one", "where": POINT}) + '\n{"n": ""}\n')
    flags = ["--format=avro", *define(indexer=indexer(mode="jsonLines"), index=TYPED)]
    run(source, output, *flags)
    full, empty = fastavro.reader(io.BytesIO(output.read("sections/shard-000000.avro")))
    at = datetime(2024, 2, 13, tzinfo=UTC)
    assert full == VALUES | {"id": full["id"], "at": at, "tags": ["one"], "where": POINT}
    assert set(empty.values()) == {empty["id"], None}
    assert run(source, output, *flags[1:], "--format=jsonl").counts("documents") == {}
    assert sections(output)[full["id"]]["at"] == VALUES["at"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n", "many"),
        ("n", 2**31),
        ("n", 1.5),
        ("n", True),
        ("x", "1,234"),
        ("ok", 2),
        ("at", "01/02/2024"),
        ("tags", [{}]),
        ("tags", '["a"]'),
        ("where", {}),
        ("id", "a b"),
    ],
)
def test_a_value_that_does_not_fit_fails_its_file(source, define, name, value):
    source.write("a.jsonl", "{}\n" + json.dumps({name: value}))
    result = command(
        "split", source.url, *define(indexer=indexer(mode="jsonLines"), index=TYPED), status=1
    )
    assert f"a.jsonl: line 2: {value!r} does not fit the field '{name}'" in result.err
    assert result.out == ""


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"indexer": indexer(("/sections/h3", "t"), markdownHeaderDepth="h2")}, "can never match"),
        ({"indexer": indexer(("document_content", "t"))}, "can never match"),
        ({"indexer": indexer(("/content/0", "t"))}, "can never match"),
        (
            {"indexer": indexer(("c", "t"), mode="delimitedText", delimitedTextHeaders="a,b")},
            "can never match",
        ),
        ({"indexer": indexer(("content", "t")), "index": index()}, "which the index lacks"),
        ({"indexer": indexer(("content", "t"), ("anchor", "T"))}, "two mappings"),
        ({"indexer": indexer(("content", "a/b"))}, "top-level name"),
        ({"indexer": indexer() | {"skillsetName": "s"}}, "skillsetName is not supported"),
        (
            {"indexer": indexer(imageAction="generateNormalizedImages")},
            "imageAction is not supported",
        ),
        ({"indexer": indexer(mode="text")}, "parsingMode 'text'"),
        ({"indexer": '{\n"a": oops}'}, "not valid JSON: line 2"),
        ({"index": {"fields": fields(a="String")}}, '"key": true'),
        ({"index": index(a="Money")}, "unknown type 'Edm.Money'"),
        ({"data-source": {"type": "azuresql"}}, "'azuresql' is not supported"),
    ],
)
def test_bad_definitions_are_reported_before_the_run(source, output, define, given, message):
    source.write("a.md", THREE)
    assert message in run(source, output, *define(**given), status=2).err
    assert not output.path.exists()


def test_pasted_and_exported_definitions_load_and_flags_override_them(source, define):
    source.fill({"a.TXT": THREE, "b.md": THREE, "c.log": THREE})
    flags = define(
        indexer="""{"@odata.etag": "x", "skillsetName": null, "outputFieldMappings": [],
        "parameters": {"batchSize": null, "base64EncodeKeys": false, "configuration": {
            "dataToExtract": "contentAndMetadata", "parsingMode": "markdown", "documentRoot": "",
            "firstLineContainsHeaders": true, "markdownHeaderDepth": "h1",
            "indexedFileNameExtensions": ".txt, .log", "excludedFileNameExtensions": ".log",},},
        "fieldMappings": [{"sourceFieldName": "/sections/h1", "targetFieldName": "title",},],}"""
    )
    assert [(d["metadata_storage_name"], d["title"]) for d in split(source.url, *flags)] == [
        ("a.TXT", "One"),
        ("a.TXT", "Three"),
    ]
    overridden = split(source.url, *flags, "--header-depth=h2", "--map=title=anchor")
    assert [d["title"] for d in overridden] == ["one", "two", "three"]
