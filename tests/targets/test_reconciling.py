"""The conformance suite, part two: a run that exits 0 leaves the index true, whatever befell it."""

import json
import shutil

import pytest

from beam_markdown.indexing import plan
from tests.support.definitions import as_flag, index
from tests.support.deliveries import assert_in_step, sent, verify
from tests.support.folders import DiskFolder
from tests.support.runs import command, run, sections

FILES = {"a.md": "# A\none\n# B\ntwo\n", "b.md": "three", "c.md": "four"}


def test_a_file_is_deleted_between_a_repair_and_the_first_delivery(source, output, target):
    run(source.fill(FILES), output)
    verify(output, target, "--repair")
    source.delete("a.md")
    assert sent(run(source, output, *target.flags)) == {"deleted": 2}
    assert_in_step(output, target)


def test_a_lost_output_costs_no_write_of_what_is_right(source, output, target):
    run(source.fill(FILES), output, *target.flags)
    shutil.rmtree(output.path)
    source.fill({"b.md": "edited", "c.md": "\nfour"}).delete("a.md")
    assert sent(run(source, output, *target.flags)) == {"written": 1, "merged": 1, "deleted": 2}
    assert_in_step(output, target)


def test_an_output_that_is_restored_from_a_backup(source, output, target, tmp_path):
    run(source.fill(FILES), output, *target.flags)
    shutil.copytree(output.path, tmp_path / "backup")
    run(source.fill({"b.md": "edited"}), output, *target.flags)
    shutil.rmtree(output.path)
    shutil.copytree(tmp_path / "backup", output.path)
    assert sent(run(source.fill(FILES), output, *target.flags)) == {"written": 1}
    assert_in_step(output, target)


@pytest.mark.parametrize("accident", ["emptied", "recreated"])
def test_an_index_that_has_lost_its_documents_is_filled(source, output, target, accident):
    run(source.fill(FILES), output, *target.flags)
    if accident == "emptied":
        target.clear()
    else:
        target.drop()
        target.create("id", "content")
    assert sent(run(source, output, *target.flags)) == {"written": 4}
    assert target.documents().keys() == sections(output).keys()


def test_a_row_is_edited_and_its_file_renamed_while_the_target_is_away(
    source, output, target, tmp_path, monkeypatch
):
    monkeypatch.setattr(plan, "FILES_PER_SHARD", 1)
    flags = ["--parsing-mode=delimitedText", as_flag(tmp_path, "index", index("id", t="String"))]
    source.fill({f"{n}.csv": f"id,t\nk{n},old\n" for n in range(4)})
    run(source, output, *flags, *target.flags)
    run(source.fill({f"{n}.csv": f"id,t\nk{n},new\n" for n in range(4)}), output, *flags)
    for n in range(4):
        (source.path / f"{n}.csv").rename(source.path / f"renamed-{n}.csv")
    assert sent(run(source, output, *flags, *target.flags)) == {"written": 4}
    assert target.documents() == sections(output)


def test_an_index_with_no_paths_loses_what_our_own_changes_delete(source, output, target):
    target.create("id", "content")
    run(source.fill(FILES), output, *target.flags)
    target.put({"id": "unknown", "content": "whose?"})
    source.delete("a.md")
    result = run(source, output, *target.flags)
    assert sent(result) == {"deleted": 2}
    assert result.summary["target"]["spared"] == {"unattributed": 1}
    assert "may be stale" in verify(output, target, status=1).err


def test_an_output_inside_anothers_base_url_keeps_its_documents(source, output, target, tmp_path):
    if target.url.startswith("folder:"):
        pytest.skip("it keeps no marks, so its writers cannot know of each other")
    inner = DiskFolder(tmp_path / "inner").fill(FILES), DiskFolder(tmp_path / "out2", create=False)
    outer = source.fill(FILES), output
    run(*outer, "--base-url=https://d.io", *target.flags)
    run(*inner, "--base-url=https://d.io/b", *target.flags)
    target.remove(next(iter(sections(output))))
    result = verify(output, target, "--repair")
    assert result.summary["target"]["spared"] == {"foreign": 4}
    assert "https://d.io/b/a.md" in result.err
    shutil.rmtree(output.path)
    assert sent(run(*outer, "--base-url=https://d.io", *target.flags)) == {}
    assert target.documents() == sections(output) | sections(inner[1])


def test_another_source_under_the_same_base_url_deletes_nothing(source, output, target, tmp_path):
    if target.url.startswith("folder:"):
        pytest.skip("it keeps no marks, so its writers cannot know of each other")
    flags = ["--base-url=https://d.io", *target.flags]
    other = DiskFolder(tmp_path / "other").fill({"z.md": "z"}), DiskFolder(tmp_path / "out2", False)
    run(source.fill(FILES), output, *flags)
    for _ in range(2):
        assert f"read from {source.url}" in run(*other, *flags, status=1).err
    assert sent(run(source, output, *flags)) == {}
    # The same files in another folder, as in a new checkout, do take over.
    moved = DiskFolder(tmp_path / "moved").fill(FILES), DiskFolder(tmp_path / "out3", False)
    moved[0].delete("c.md")
    assert sent(run(*moved, *flags)) == {"deleted": 1}
    assert sent(run(*other, *flags, "--max-shrink=1")) == {"written": 1, "deleted": 3}


def test_documents_of_files_that_we_do_not_read_are_spared(source, output, target):
    run(source.fill(FILES), output, "--exclude=drafts/", *target.flags)
    for number, name in enumerate(["notes.txt", "manual.pdf", ".github/g.md", "drafts/d.md"]):
        target.put({"id": f"k{number}", "metadata_storage_path": f"{source.url}/{name}"})
    result = run(source, output, "--exclude=drafts/", *target.flags)
    assert (sent(result), result.summary["target"]["spared"]) == ({}, {"unread": 4})
    assert "manual.pdf" in verify(output, target, "--repair").err
    assert len(target.documents()) == 8


def test_what_was_spared_for_a_failed_file_goes_once_that_is_mended(source, output, target):
    run(source.fill(FILES), output, *target.flags)
    shutil.rmtree(output.path)
    result = run(source.fill({"a.md": b"\xff"}), output, *target.flags, status=1)
    assert result.summary["target"]["spared"] == {"failed": 2}
    command("status", output.url, "--check", status=1)
    source.delete("a.md")
    assert sent(run(source, output, *target.flags)) == {"deleted": 2}


def test_a_lost_output_and_a_wrong_folder_cannot_empty_the_index(source, output, target):
    run(source.fill({f"{n}.md": "text" for n in range(30)}), output, *target.flags)
    shutil.rmtree(output.path)
    for n in range(1, 30):
        source.delete(f"{n}.md")
    for _ in range(2):
        assert "lose 29 of 30 files" in run(source, output, *target.flags, status=1).err
    assert len(target.documents()) == 30
    assert sent(run(source, output, *target.flags, "--max-shrink=1")) == {"deleted": 29}


def test_a_field_that_the_settings_no_longer_fill_is_cleared(source, output, target):
    source.write("a.md", "---\nby: Ada\n---\ntext")
    run(source, output, "--map=author=/front_matter/by", *target.flags)
    assert sent(run(source, output, "--new-settings", *target.flags)) == {"merged": 1}
    assert_in_step(output, target)


def test_a_key_that_another_writer_holds_is_not_taken_from_it(source, output, target):
    target.create("id", "t", "metadata_storage_path")
    theirs = {"id": "k", "t": "theirs", "metadata_storage_path": "/elsewhere/rows.csv"}
    target.put(theirs)
    source.write("rows.csv", "id,t\nk,ours\n")
    for _ in range(2):
        result = run(source, output, "--parsing-mode=delimitedText", *target.flags, status=1)
        assert "another writer's document has this key" in result.err
    assert target.documents() == {"k": theirs}


def test_values_compare_exactly_however_the_index_spells_them(source, output, target):
    values = {"avogadro": 6.02e23, "tiny": 1.5e-30, "one": 1.0, "id": 2**55 + 1, "tags": []}
    for edit in ({}, {"id": 2**55}, {"tags": None}):
        source.write("a.md", f"---\n{json.dumps(values | edit)}\n---\ntext")
        shutil.rmtree(output.path, ignore_errors=True)
        assert sum(sent(run(source, output, *target.flags)).values()) == 1
        verify(output, target)


def test_status_checks_that_no_target_is_behind(source, output, target):
    run(source.fill(FILES), output, *target.flags)
    run(source, output)
    command("status", output.url, "--check")
    run(source.fill({"b.md": "edited"}), output)
    assert "is behind" in command("status", output.url, "--check", status=1).out
    command("status", output.url)
    run(source, output, *target.flags)
    command("status", output.url, "--check")
