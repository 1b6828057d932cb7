"""Guarantee 7: one suite, on PostgreSQL, OpenSearch and the stand-in for Azure."""

import json
import random
from types import SimpleNamespace

import pytest

from beam_markdown.cli.progress import _Progress
from beam_markdown.delivery import sender
from beam_markdown.indexing import plan
from beam_markdown.indexing.progress import PROGRESS
from tests.support.corpus import corpus
from tests.support.definitions import as_flag, fields, index
from tests.support.edits import edit_at_random
from tests.support.indexes import search_index
from tests.support.processes import eventually, started
from tests.support.runs import COMMAND, command, run, sections
from tests.support.services import POSTGRES_PASSWORD, port_of

pytestmark = pytest.mark.full


def sent(result):
    report = result.summary["target"]
    return {
        name: report[name] for name in ("written", "merged", "deleted", "failed") if report[name]
    }


def assert_in_step(output, target):
    assert target.documents() == sections(output)
    command("verify", output.url, *target.flags)


@pytest.mark.parametrize("format", ["jsonl", "avro"])
def test_each_kind_of_change_arrives(source, output, target, format):
    flags = [*target.flags, f"--format={format}", "--map=author=/front_matter/by"]
    source.write("a.md", "---\nby: 7\n---\n# A\napple\n# B\nbanana\n# C\ncherry\n")
    assert sent(run(source, output, *flags)) == {"written": 3}
    source.write("a.md", "---\nlang: en\n---\n# N\nnut\n# A\napple\n# B\nberry\n")
    assert sent(run(source, output, *flags)) == {"written": 2, "merged": 1, "deleted": 1}
    assert_in_step(output, target)
    assert [target.search(word) for word in ("nut", "berry", "banana", "cherry")] == [1, 1, 0, 0]
    assert target.write_marker in target.wire.sent
    target.wire.sent.clear()
    assert sent(run(source, output, *flags)) == {}
    assert target.write_marker not in target.wire.sent


def test_the_corpus_before_then_after(source, output, target):
    flags = [f"--target={target.direct_url}", target.flags[1]]
    source.path.rmdir()
    for date in ("before", "after"):
        source.path.unlink(missing_ok=True)
        source.path.symlink_to(corpus(date))
        result = run(source, output, *flags)
    counts = result.summary["documents"]
    expected = {
        "written": counts["add"] + counts["update"],
        "merged": counts["move"],
        "deleted": counts["delete"],
    }
    assert sent(result) == expected
    assert target.documents() == sections(output)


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


def test_a_server_that_stops_halfway(source, output, target):
    source.fill({f"{n}.md": "# h\ntext\n" * 100 for n in range(40)})
    target.wire.budget = 900_000
    assert "cannot update" in run(source, output, *target.flags, status=1).err
    assert 0 < len(target.documents()) < 4000
    target.wire.budget = float("inf")
    source.delete("0.md")
    run(source, output, *target.flags)
    assert_in_step(output, target)

    target.wire.budget = 0
    source.delete("1.md")
    run(source, output, *target.flags, status=1)
    assert "still needs" in command("prune", output.url, "--keep=0").err
    target.wire.budget = float("inf")
    assert sent(run(source, output, *target.flags)) == {"deleted": 100}
    assert_in_step(output, target)


def test_a_run_that_is_killed_while_it_sends(source, output, target):
    source.fill({f"{n}.md": "# h\ntext\n" * 100 for n in range(200)})
    with started(*COMMAND, "run", source.url, output.url, *target.flags) as process:
        eventually(lambda: len(target.wire.sent) >= 1_000_000, process)
    assert process.returncode == -9
    run(source, output, *target.flags)
    assert_in_step(output, target)


def test_a_rejected_item_holds_back_nothing_and_is_tried_again(source, output, target):
    run(source.fill({f"{n}.md": "old" for n in range(9)}), output, *target.flags)
    key = next(k for k, d in sections(output).items() if d["metadata_storage_name"] == "3.md")
    source.fill({f"{n}.md": "new" for n in range(9)}).delete("8.md")
    with target.rejecting(key):
        result = run(source, output, *target.flags, status=1)
        assert sent(result) == {"written": 7, "deleted": 1, "failed": 1}
        assert f"{source.url}/3.md, key {key}" in result.err
        assert sent(run(source, output, *target.flags, status=1)) == {"failed": 1}
        assert command("status", output.url, "--json").summary["targets"][0]["acknowledged"] == 1
    assert sent(run(source, output, *target.flags)) == {"written": 1}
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
    assert (
        "'content' is of type int"
        in run(source.fill({"a.md": "1"}), output, *target.flags, status=1).err
    )
    assert target.write_marker not in target.wire.sent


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
    harmless = target.name
    target.name = f'{harmless[:9]}"; DROP TABLE x; --%s{{}}/../_all'
    result = run(source.fill({"a.md": "text"}), output, *target.flags, status=None)
    if result.status == 0:
        assert_in_step(output, target)
        target.drop()
    else:
        assert "cannot name" in result.err
    target.name = harmless


def test_no_password_is_shown_or_stored(source, output, target):
    source.write("a.md", "text")
    said = [
        run(source, output, *target.flags),
        command("status", output.url),
        command("verify", output.url, target.flags[0]),
    ]
    target.wire.budget = 0
    said += [
        run(source, output, *target.flags, "--debug", status=1),
        command("verify", output.url, *target.flags, status=2),
    ]
    everything = str(said) + str(output.snapshot())
    assert not any(
        secret in everything for secret in ("hunter2", POSTGRES_PASSWORD[:4], "test-key")
    )


def test_a_missing_password_is_reported_without_retries(source, output, monkeypatch):
    monkeypatch.delenv("PGPASSWORD", raising=False)
    waits = []
    monkeypatch.setattr(sender, "time", SimpleNamespace(sleep=waits.append))
    url = f"postgresql://test@127.0.0.1:{port_of('postgres')}/postgres"
    flags = [f"--target={url}", "--target-index=sections"]
    result = command("run", source.fill({"a.md": "text"}).url, output.url, *flags, status=1)
    assert "no password supplied" in result.err
    assert "target:    not updated" in result.out
    assert waits == []


def test_progress_counts_what_is_sent(source, output, caplog):
    with search_index("postgres") as target, caplog.at_level("INFO", PROGRESS.name):
        run(source.fill({"a.md": "# A\none\n# B\ntwo\n"}), output, *target.flags)
    progress = _Progress()
    for record in caplog.records:
        progress.emit(record)
    assert progress.line().startswith("Committed; 2 items sent to the target")
