"""One suite of scenarios, on disk and on each object store."""

import pytest

from beam_markdown.indexing import plan
from beam_markdown.source import folder as source_module
from beam_markdown.stores.object_store import ObjectStore
from tests.support.definitions import as_flag, soft_delete
from tests.support.folders import DiskFolder, object_store
from tests.support.runs import assert_true_to, changes, command, run, sections

STORES = [pytest.param(name, marks=pytest.mark.full) for name in ("s3", "gcs", "azurite")]
NAMES = ["[id].md", "i.md", "a #1/100%25?.md", "c++ & d/x y.MD", "茶/чай.markdown", "*.mdx"]


@pytest.fixture(params=["disk", *STORES])
def folders(request, source, output):
    if request.param == "disk":
        yield source, output
        return
    with object_store(request.param) as (make_folder, _):
        yield make_folder(), make_folder()


@pytest.mark.parametrize("format", ["jsonl", "avro"])
def test_each_kind_of_change(folders, format):
    source, output = folders
    source.fill({"a.md": "# A\none\n# B\ntwo\n# C\nthree\n", "b.md": "gone\n", "c.md": "same\n"})
    assert run(source, output, f"--format={format}").counts("documents") == {"add": 5}
    before = {key: document["content"] for key, document in sections(output).items()}

    source.fill({"a.md": "# New\nzero\n# A\none\n# B\nTWO\n", "c.md": "same\n"}).delete("b.md")
    result = run(source, output, f"--format={format}")
    assert result.counts("files") == {"changed": 1, "unchanged": 1, "removed": 1}
    found = [
        (c["action"], (c["document"] or {}).get("content") or before[c["id"]])
        for c in changes(output, 2)
    ]
    assert sorted(found) == [
        ("add", "zero\n"),
        ("delete", "gone\n"),
        ("delete", "three\n"),
        ("move", "one\n"),
        ("update", "TWO\n"),
    ]

    result = run(source, output, f"--format={format}")
    assert (result.summary["files"]["read"], result.counts("documents")) == (0, {})
    assert_true_to(source, output)


def test_names_are_never_patterns(folders):
    source, output = folders
    source.fill({name: f"# {name}\ntext\n" for name in NAMES})
    run(source, output)
    paths = {document["metadata_storage_path"] for document in sections(output).values()}
    assert paths == {f"{source.url}/{name}" for name in NAMES}
    source.delete("[id].md")
    source.delete("*.mdx")
    assert run(source, output).counts("files") == {"removed": 2, "unchanged": 4}
    assert_true_to(source, output)


def test_edits_of_equal_size_in_quick_succession(folders):
    source, output = folders
    for text in ("one", "two", "one"):
        source.write("a.md", text)
        run(source, output)
        assert [document["content"] for document in sections(output).values()] == [text]


def test_many_pages_folders_and_shards(folders, monkeypatch):
    monkeypatch.setattr(ObjectStore, "page_size", 4)
    monkeypatch.setattr(source_module, "_DISK_BUDGETS", (10, 10))
    monkeypatch.setattr(source_module, "_OBJECT_BUDGETS", (10, 10))
    monkeypatch.setattr(plan, "FILES_PER_SHARD", 6)
    source, output = folders
    source.fill({f"{n}.md": f"top {n}" for n in range(3)})
    run(source, output)
    source.fill(
        {f"{folder}/{n}.md": f"text {n}" for folder in ("a", "a/b", "c") for n in range(11)}
    )
    source.fill({".git/x.md": "hidden", "c/.x.md": "hidden", "c/x.txt": "other"})
    result = run(source, output, "--runner=FnApiRunner")
    assert (result.counts("files"), result.summary["files"]["read"]) == (
        {"new": 33, "unchanged": 3},
        33,
    )
    assert len(output.names("sections/")) > 4
    assert_true_to(source, output)


def test_pruning_keeps_the_last_changes(folders):
    source, output = folders
    for number in range(3):
        source.write("a.md", f"text {number}")
        run(source, output)
    command("prune", output.url, "--keep=1", *output.flags)
    assert output.names("changes/") == ["changes/000003/shard-000000.jsonl"]
    assert len(output.names("_state/data/")) == 2
    command("verify", output.url, *output.flags)
    assert run(source, output).summary["run"] == 4


def test_soft_delete_by_front_matter(folders, tmp_path):
    source, output = folders
    flag = as_flag(tmp_path, "data-source", soft_delete(query="docs"))
    source.fill({"docs/b.md": "stays", "docs2/c.md": "outside the folder"})
    for value, counts in (("false", {"add": 2}), ("True", {"delete": 1}), ("no", {"add": 1})):
        source.write("docs/a.md", f"---\nisdeleted: {value}\n---\ntext")
        assert run(source, output, flag).counts("documents") == counts
    assert b"hunter2" not in b"".join(output.snapshot().values())


@pytest.mark.parametrize("service", STORES)
def test_blob_metadata(service, output, tmp_path):
    flags = [as_flag(tmp_path, "data-source", soft_delete()), "--map=team=Owner", "--format=avro"]
    with object_store(service) as (make_folder, _):
        source = make_folder()
        for metadata, action in (
            ({"owner": "docs"}, "add"),
            ({"IsDeleted": "true"}, "delete"),
            ({"owner": "web", "IsDeleted": "false"}, "add"),
            ({"AzureSearch_Skip": "true"}, "delete"),
            ({"owner": "docs"}, "add"),
            ({"owner": "help", "stage": "draft"}, "move"),
        ):
            source.write("a.md", "text", **metadata)
            assert run(source, output, *flags).counts("documents") == {action: 1}
    (document,) = sections(output).values()
    assert (document["team"], document["stage"]) == ("help", "draft")


@pytest.mark.full
def test_a_mix_of_stores(tmp_path):
    with object_store("azurite") as (make_source, _), object_store("s3") as (make_output, _):
        source, output = make_source().fill({"a.md": "text"}), make_output()
        run(source, output)
        assert_true_to(source, output)
        disk = DiskFolder(tmp_path / "disk").fill({"b.md": "text"})
        assert "--base-url" in run(disk, output, status=2).err
