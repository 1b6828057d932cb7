"""The conformance suite, part one: changes reach every kind of target as they are."""

import json
import random

import pytest

from beam_markdown.indexing import plan
from tests.support.definitions import as_flag, fields, index
from tests.support.deliveries import assert_in_step, sent
from tests.support.edits import edit_at_random
from tests.support.runs import command, run, sections


@pytest.mark.parametrize("format", ["jsonl", "avro"])
def test_each_kind_of_change_arrives(source, output, target, format):
    flags = [*target.flags, f"--format={format}", "--map=author=/front_matter/by"]
    source.write("a.md", "---\nby: 7\n---\n# A\napple\n# B\nbanana\n# C\ncherry\n")
    assert sent(run(source, output, *flags)) == {"written": 3}
    source.write("a.md", "---\nlang: en\n---\n# N\nnut\n# A\napple\n# B\nberry\n")
    assert sent(run(source, output, *flags)) == {"written": 2, "merged": 1, "deleted": 1}
    assert_in_step(output, target)
    assert [target.search(word) for word in ("nut", "berry", "banana", "cherry")] == [1, 1, 0, 0]
    assert sent(run(source, output, *flags)) == {}


@pytest.mark.parametrize("flags", [[], ["--keys=position"], ["--submode=oneToOne"]], ids=str)
def test_a_target_that_joins_late_and_misses_runs(source, output, target, monkeypatch, flags):
    monkeypatch.setattr(plan, "FILES_PER_SHARD", 4)
    rng = random.Random(6)
    for has_target in (False, True, False, False, False, True, True):
        edit_at_random(rng, source, 15)
        format = f"--format={rng.choice(['jsonl', 'avro'])}"
        run(source, output, *flags, format, "--max-shrink=1", *target.flags * has_target)
        command("prune", output.url, "--keep=0")
    assert_in_step(output, target)
    assert output.names("changes/") == []


def test_a_key_that_moves_between_files_while_the_target_is_away(
    source, output, target, monkeypatch
):
    monkeypatch.setattr(plan, "FILES_PER_SHARD", 1)
    mode = "--parsing-mode=delimitedText"
    run(source.fill({f"{n}.csv": f"id,t\nk{n},x\n" for n in range(6)}), output, mode, *target.flags)
    run(source.fill({f"{n}.csv": "id,t\n" for n in range(6)}), output, mode)
    source.fill({f"{n}.csv": f"id,t\nk{n + 1},y\n" for n in range(6)})
    assert sent(run(source, output, mode, *target.flags)) == {"written": 6, "deleted": 1}
    assert_in_step(output, target)


def test_a_dropped_index_or_document_is_written_again(source, output, target):
    run(source.fill({"a.md": "text"}), output, *target.flags)
    target.drop()
    assert sent(run(source, output, *target.flags)) == {"written": 1}
    target.remove(*sections(output))
    assert sent(run(source.fill({"a.md": "\ntext"}), output, *target.flags)) == {"written": 1}
    assert_in_step(output, target)


def test_an_existing_index_gets_only_its_own_fields(source, output, target):
    target.create("id", "content", "theirs")
    result = run(source.fill({"a.md": "text"}), output, *target.flags)
    assert "has no field for anchor" in result.err
    (key,) = sections(output)
    target.put({"id": key, "content": "text", "theirs": "a vector, say"})
    run(source.fill({"a.md": "\ntext"}), output, *target.flags)
    assert target.documents()[key]["theirs"] == "a vector, say"
    run(source.fill({"a.md": "edited"}), output, *target.flags)
    assert target.documents() == {key: {"id": key, "content": "edited"}}


def test_an_index_that_does_not_fit_is_not_written_to(source, output, target):
    target.create("id", number="content")
    error = run(source.fill({"a.md": "1"}), output, *target.flags, status=1).err
    assert "'content' is of type int" in error or "'content' is of type long" in error
    assert not target.documents()


def test_an_index_is_created_from_a_definition(source, output, target, tmp_path):
    types = {
        "x": "Double",
        "ok": "Boolean",
        "at": "DateTimeOffset",
        "tags": "Collection(Edm.String)",
    }
    definition = index("Key", **types, where="GeographyPoint", info=fields(n="Int64"))
    row = {
        "Key": "k",
        "x": 0.1,
        "ok": False,
        "at": "2024-02-13",
        "tags": ["a", '"b,c}'],
        "info": {"n": 2**40},
    }
    source.write("a.json", json.dumps(row | {"where": {"type": "Point", "coordinates": [1, 2]}}))
    run(
        source, output, "--parsing-mode=json", as_flag(tmp_path, "index", definition), *target.flags
    )
    stored = target.documents("Key")["k"]
    assert stored | {"at": stored["at"][:10]} == row | {"where": stored["where"]}
    command("verify", output.url, *target.flags)


def test_awkward_text_arrives_intact_or_fails_by_name(source, output, target):
    text = "'); DROP TABLE x; -- \"\\ %s $1 {} 茶 🍵"
    source.fill({f"{text}.json": json.dumps({"t": text}), "nul.json": json.dumps({"t": "a\0b"})})
    result = run(source, output, "--parsing-mode=json", *target.flags, status=None)
    refused = {item["key"] for item in result.summary["target"]["refused"]}
    assert result.status == ("nul.json" in result.err) == len(refused)
    assert target.documents() == {k: d for k, d in sections(output).items() if k not in refused}


def test_names_cannot_inject(source, output, target):
    if target.url.startswith("folder:"):
        pytest.skip("it takes a path, not a name")
    harmless = target.name
    target.name = f'{harmless[:9]}"; DROP TABLE x; --%s{{}}/../_all'
    result = run(source.fill({"a.md": "text"}), output, *target.flags, status=None)
    if result.status == 0:
        assert_in_step(output, target)
        target.drop()
    else:
        assert "cannot name" in result.err
    target.name = harmless
