"""The conformance suite, part three: `verify` finds what is wrong, and a repair mends it."""

import pytest

from tests.support.deliveries import verify
from tests.support.runs import run, sections, split


def test_missing_stale_and_differing_documents_are_found_and_mended(source, output, target):
    source.fill({"a.md": "# A\none\n# B\ntwo\n# C\nthree\n", "bad.md": b"\xff"})
    run(source, output, *target.flags, status=1)
    missing, differing, _ = sections(output)
    target.remove(missing)
    target.put(
        {"id": differing, "content": "tampered", "metadata_storage_path": f"{source.url}/a.md"}
    )
    target.put({"id": "stale", "metadata_storage_path": f"{source.url}/gone.md"})
    spared = {
        "theirs": {"id": "theirs", "metadata_storage_path": f"{source.url}-other/a.md"},
        "pathless": {"id": "pathless"},
        "unread": {"id": "unread", "metadata_storage_path": f"{source.url}/bad.md"},
    }
    for document in spared.values():
        target.put(document)
    assert verify(output, target, status=1).summary["target"]["paths"] == {
        f"{source.url}/a.md": {"missing": [missing], "differing": [differing]},
        f"{source.url}/gone.md": {"stale": ["stale"]},
    }
    verify(output, target, "--repair", status=0)
    assert target.documents() == sections(output) | spared
    verify(output, target, status=0)


@pytest.mark.parametrize("keys", ["stable", "position"])
@pytest.mark.parametrize("columns", [["content", "metadata_storage_path"], ["content"]], ids=str)
def test_cleaning_up_after_azures_indexer(source, output, target, keys, columns):
    base = "--base-url=https://account.blob.core.windows.net/docs"
    target.create("id", *columns)
    source.fill({"a.md": "# A\none\n# B\ntwo\n", "gone.md": "old"})
    for document in split(source.url, base, "--keys=position"):
        target.put({name: document[name] for name in ("id", *columns)})
    source.fill({"a.md": "# B\ntwo\n"}).delete("gone.md")
    run(source, output, base, f"--keys={keys}")
    verify(output, target, "--repair", status=0)
    assert {key: d["content"] for key, d in target.documents().items()} == dict.fromkeys(
        sections(output), "two\n"
    )


def test_a_repair_stops_at_the_shrink_guard(source, output, target):
    run(source.fill({"a.md": "# h\ntext\n" * 1100}), output, *target.flags)
    run(source.fill({"a.md": "# h\ntext\n"}), output, "--max-shrink=1")
    assert "lose 1,099 of 1,100 documents" in verify(output, target, "--repair", status=2).err
    assert len(target.documents()) == 1100
    verify(output, target, "--repair", "--max-shrink=1", status=0)
    assert target.documents() == sections(output)


def test_a_repair_creates_a_missing_index(source, output, target):
    run(source.fill({"a.md": "text"}), output)
    assert verify(output, target, status=1).summary["target"]["missing"] == 1
    verify(output, target, "--repair", status=0)
    assert target.documents() == sections(output)
