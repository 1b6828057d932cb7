"""Runs over named paths."""

import io
import json
import os
import shutil
import subprocess
import sys

import pytest

from beam_markdown.cli.paths import read_paths
from beam_markdown.indexing import plan
from beam_markdown.stores.local import LocalStore
from tests.support.folders import object_store
from tests.support.runs import assert_true_to, command, run, sections


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(plan, "FILES_PER_SHARD", 4)


def contents(output):
    return sorted(document["content"] for document in sections(output).values())


def only(*paths):
    return [f"--only={path}" for path in paths]


def test_only_the_named_paths_are_looked_at(source, output):
    run(source.fill({"a.md": "a", "b.md": "b", "c.md": "c", "d/e.md": "e"}), output)
    source.fill({"a.md": "A", "b.md": "B", "new.md": "new", "other.md": "other"})
    source.delete("c.md")
    source.delete("d/e.md")
    result = run(source, output, *only("a.md", "./new.md", source.path / "c.md", "a.md", "no.md"))
    assert result.counts("files") == {"new": 1, "changed": 1, "removed": 1}
    assert (result.summary["partial"], result.summary["documents"]["total"]) == (True, 4)
    assert contents(output) == ["A", "b", "e", "new"]
    assert run(source, output, *only("a.md", "c.md")).counts("documents") == {}
    run(source, output)
    assert_true_to(source, output)


def test_a_folder_stands_for_all_that_is_or_was_below_it(source, output):
    run(source.fill({"a/1.md": "1", "a/b/2.md": "2", "ab/3.md": "3", "x.md": "file"}), output)
    (source.path / "a").rename(source.path / "c")
    source.delete("x.md")
    source.fill({"x.md/4.md": "4", "ab/3.md": "unseen"})
    result = run(source, output, *only("a", "c/", "x.md"))
    assert result.counts("files") == {"new": 3, "removed": 3}
    assert contents(output) == ["1", "2", "3", "4"]
    shutil.rmtree(source.path / "x.md")
    run(source.fill({"x.md": "file again"}), output, *only("x.md", "x.md/"))
    assert contents(output) == ["1", "2", "3", "file again"]
    run(source, output, *only("."))
    assert_true_to(source, output)


def test_a_path_may_start_from_the_current_folder(source, output, monkeypatch):
    run(source.fill({"a.md": "a", "b.md": "b", "c.md": "c", "source/a.md": "inner"}), output)
    source.fill({"a.md": "A", "c.md": "C", "source/a.md": "INNER"}).delete("b.md")
    monkeypatch.chdir(source.path.parent)
    run(source, output, *only("source/a.md", "source/b.md"))
    assert contents(output) == ["A", "INNER", "c"]


def test_other_shards_are_neither_read_nor_written(source, output, monkeypatch):
    run(source.fill({f"{n}.md": "text" for n in range(60)}), output)
    before, opened, real = set(output.names("_state/data/")), [], LocalStore.open
    monkeypatch.setattr(LocalStore, "open", lambda s, name: opened.append(name) or real(s, name))
    run(source.fill({"7.md": "edited"}), output, *only("7.md"))
    assert len(before) > 20
    assert set(opened) == before - set(output.names("_state/data/"))
    assert len(set(opened)) == 2  # one shard's ledger and records


@pytest.mark.parametrize("path", ["../x.md", "/etc/x.md", "a/../../x.md", "s3://b/x.md"])
def test_a_path_outside_source_is_refused(source, output, path):
    run(source.fill({"a.md": "a"}), output)
    before = output.snapshot()
    result = run(source.fill({"a.md": "A"}), output, *only("a.md", path), status=2)
    assert "lies outside SOURCE" in result.err
    assert output.snapshot() == before


def test_what_a_listing_would_skip_is_skipped(source, output, tmp_path):
    run(source.fill({"a.md": "a"}), output, "--exclude=drafts/")
    skipped = {"drafts/x.md": "x", ".hidden.md": "x", "x.txt": "x"}
    (tmp_path / "secret").mkdir()
    (tmp_path / "secret/s.md").write_text("secret")
    (source.path / "link").symlink_to(tmp_path / "secret")
    (source.path / "link.md").symlink_to(tmp_path / "secret/s.md")
    paths = only(*skipped, "drafts", "link", "link/s.md", "link.md")
    run(source.fill(skipped), output, "--exclude=drafts/", *paths)
    assert contents(output) == ["a"]


def test_the_guards_hold(source, output):
    run(source.fill({f"d/{n}.md": "text" for n in range(30)} | {"a.md": "a"}), output, "--hidden")
    assert "Add --hidden" in run(source, output, *only("a.md"), status=2).err
    shutil.rmtree(source.path / "d")
    assert "30 of 31 files" in run(source, output, "--hidden", *only("d"), status=2).err
    source.delete("a.md")  # as a share that is not mounted looks
    assert "found no files" in run(source, output, "--hidden", *only("a.md"), status=2).err
    source.path.rmdir()
    assert "cannot open" in run(source, output, "--hidden", *only("a.md"), status=2).err
    assert len(sections(output)) == 31


def test_a_run_that_cannot_be_partial_is_full_and_says_so(source, output, monkeypatch):
    source.fill({"a.md": "# A\n## B\na", "b.md": "# A\n## B\nb"})
    assert "full run, because OUTPUT has had no run" in run(source, output, *only("a.md")).err
    result = run(source, output, "--header-depth=h1", *only("a.md"))
    assert "because the settings have changed" in result.err
    assert_true_to(source, output, "--header-depth=h1")
    monkeypatch.setattr(plan, "RULES_VERSION", plan.RULES_VERSION + 1)
    summary = run(source, output, "--header-depth=h1", *only("a.md")).summary
    assert (summary["partial"], summary["files"]["read"]) == (False, 2)


def test_a_failing_file_that_is_not_named_stays_failing(source, output):
    run(source.fill({"a.md": "a", "b.md": "b"}), output)
    run(source.fill({"b.md": b"\xff"}), output, *only("b.md"), status=1)
    run(source.fill({"a.md": "A"}), output, *only("a.md"))
    assert "b.md" in command("status", output.url, "--check", status=1).out
    assert contents(output) == ["A", "b"]
    run(source.fill({"b.md": "B"}), output, *only("b.md"))
    command("status", output.url, "--check")


def test_a_dry_run_lists_what_the_named_paths_would_lose(source, output):
    run(source.fill({"a.md": "a", "b.md": "b", "c.md": "c"}), output)
    before = output.snapshot()
    source.delete("a.md")
    source.delete("b.md")
    lost = run(source, output, "--dry-run", *only("a.md")).summary["would_delete"]
    assert [item["metadata_storage_path"] for item in lost] == [f"{source.url}/a.md"]
    assert output.snapshot() == before


def test_a_key_that_a_named_file_gives_up_returns_to_another(source, output):
    flags = ["--parsing-mode=jsonLines", "--on-duplicate-key=last"]
    files = {f"{name}.jsonl": json.dumps({"id": "k", "content": name}) for name in "ab"}
    others = {f"z{n}.jsonl": json.dumps({"id": n, "content": "z"}) for n in range(20)}
    run(source.fill(files | others), output, *flags)
    assert sections(output)["k"]["content"] == "b"
    source.delete("b.jsonl")
    run(source, output, *flags, *only("b.jsonl"))
    assert_true_to(source, output, *flags)


NAMES = ["a b.md", "茶/[id].md", 'say "hi".md']


@pytest.mark.parametrize(
    "data",
    [
        "\n".join(NAMES).encode(),
        ("\r\n".join(NAMES) + "\r\n\r\n").encode("utf-8-sig"),
        ("\r\n".join(NAMES) + "\r\n").encode("utf-16"),
        ("\r".join(NAMES) + "\r \r").encode(),
        ("\0".join(NAMES) + "\0").encode(),
    ],
    ids=["plain", "BOM and CRLF", "UTF-16", "CR", "NUL"],
)
def test_a_list_of_paths_as_people_save_it(data):
    assert read_paths(data) == NAMES


def test_spaces_around_a_listed_path_hide_no_file():
    assert read_paths(b"a.md \n b.md\n") == ["a.md", "a.md ", "b.md", " b.md"]


def test_what_git_prints_can_be_piped_in(source, output, monkeypatch):
    def git(*arguments):
        private = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.check_output(["git", "-C", source.url, *arguments], env=private)

    run(source.fill(dict.fromkeys(NAMES, "old")), output)
    git("init", "-q")
    git("add", ".")
    source.fill(dict.fromkeys(NAMES, "new"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(git("diff", "--name-only"))))
    assert run(source, output, "--only-from=-").counts("files") == {"changed": 3}
    assert run(source.fill({"a b.md": "x"}), output, "--only-from=-").counts("files") == {}
    assert "cannot read --only-from" in run(source, output, "--only-from=none", status=2).err


@pytest.mark.full
@pytest.mark.parametrize("service", ["s3", "gcs", "azurite"])
def test_on_an_object_store_nothing_of_source_is_listed(service, output):
    with object_store(service) as (make_folder, proxy):
        source = make_folder().fill({f"d/{n} 茶.md": "old" for n in range(9)})
        run(source, output)
        source.fill({"d/0 茶.md": "new", "d/new.md": "new"}).delete("d/1 茶.md")
        proxy.requests.clear()
        result = run(source, output, *only("d/0 茶.md", f"{source.url}/d/new.md", "d/1 茶.md"))
        assert result.counts("files") == {"new": 1, "changed": 1, "removed": 1}
        assert [request for request in proxy.requests if "prefix" in str(request)] == []
        proxy.requests.clear()
        run(source, output, *only("d"))
        assert any("prefix" in str(request) for request in proxy.requests)
        assert_true_to(source, output)
