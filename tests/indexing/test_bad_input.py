"""Guarantees 2, 3, 4 and 6."""

import errno
import json
import os
import shutil

import pytest

from beam_markdown.stores.local import LocalStore
from tests.support.folders import DiskFolder
from tests.support.runs import assert_true_to, command, replayed, run, sections


@pytest.fixture
def indexed(source, output):
    run(source.fill({"a.md": "# A\none\n", "sub/b.md": "# B\ntwo\n"}), output)
    return sections(output)


def test_an_edit_with_its_old_size_and_time_is_seen(source, output, indexed):
    path = source.path / "a.md"
    info = path.stat()
    path.write_text("# A\nuno\n")
    os.utime(path, ns=(info.st_atime_ns, info.st_mtime_ns))
    assert run(source, output).counts("documents") == {"update": 1}


def test_a_touch_changes_nothing_unless_the_time_is_mapped(source, output, indexed):
    os.utime(source.path / "a.md", (1, 1))
    assert run(source, output).counts("files") == {"unchanged": 2}
    run(source, output, "--map=at=metadata_storage_last_modified")
    os.utime(source.path / "a.md", (2, 2))
    assert run(source, output, "--map=at=metadata_storage_last_modified").counts("documents") == {
        "move": 1
    }


def replace_with(make):
    return lambda path: (path.unlink(), make(path))


SPOILERS = {
    "line 2 is not valid utf-8": lambda path: path.write_bytes(b"# A\ncaf\xe9"),
    "binary": lambda path: path.write_bytes(b"PK\x03\x04\0\0"),
    "UTF-16 without a byte-order mark": lambda path: path.write_bytes("# A".encode("utf-16-le")),
    "--max-file-bytes": lambda path: path.write_text("x" * 101),
    "levels of symbolic links": replace_with(lambda path: path.symlink_to(path)),
    "No such file": replace_with(lambda path: path.symlink_to("nowhere.md")),
    "not a regular file": replace_with(os.mkfifo),
}


@pytest.mark.parametrize("cause", SPOILERS)
def test_a_bad_file_keeps_its_documents_and_is_tried_again(source, output, indexed, cause):
    SPOILERS[cause](source.path / "a.md")
    source.write("new.md", "text")
    result = run(source, output, "--max-file-bytes=100", status=1)
    assert f"{source.url}/a.md: " in result.err
    assert cause in result.err
    assert result.counts("documents") == {"add": 1}
    assert indexed.items() <= sections(output).items()
    assert cause in command("status", output.url).out
    assert (
        run(source, output, "--max-file-bytes=100", "--max-failed-items=1").summary["files"][
            "failed"
        ]
        == 1
    )
    source.delete("a.md")
    run(source.fill({"a.md": "mended"}), output, "--new-settings")
    assert_true_to(source, output)


@pytest.mark.parametrize(
    ("method", "name", "error", "message"),
    [
        ("read", "sub/b.md", errno.EACCES, "cannot be read: Permission denied"),
        ("read", "sub/b.md", errno.ENOENT, "vanished"),
        ("scan", "sub/", errno.EACCES, "sub/: cannot be listed: Permission denied"),
    ],
)
def test_what_cannot_be_read_is_not_absent(
    source, output, indexed, monkeypatch, method, name, error, message
):
    real = getattr(LocalStore, method)

    def failing(store, asked, *rest, **options):  # root can read anything, so modes will not do
        if asked == name:
            raise OSError(error, os.strerror(error))
        return real(store, asked, *rest, **options)

    source.write("sub/b.md", "edited")
    with monkeypatch.context() as patch:
        patch.setattr(LocalStore, method, failing)
        assert message in run(source, output, status=1).err
    assert sections(output) == indexed
    run(source, output)
    assert_true_to(source, output)


def test_a_failed_file_outlives_a_change_of_format_and_schema(source, output, indexed):
    source.write("a.md", b"\xff")
    for flags in (
        ["--format=avro", "--submode=oneToOne"],
        ["--format=avro"],
        ["--header-depth=h1"],
    ):
        run(source, output, *flags, "--new-settings", status=1)
        kept = [d for d in sections(output).values() if d["metadata_storage_name"] == "a.md"]
        assert kept == [d for d in indexed.values() if d["metadata_storage_name"] == "a.md"]
        assert sections(output) == replayed(output)
    run(source.fill({"a.md": "# A\none\n"}), output, "--header-depth=h1")
    assert_true_to(source, output, "--header-depth=h1")


def test_names_that_are_not_utf8_or_that_steer_terminals(source, output):
    source.fill({os.fsdecode(b"caf\xe9/a.md"): "text", "\x1b[2J\n.md": b"\xff", "ok.md": "text"})
    result = run(source, output, status=1)
    assert r"caf\xe9/a.md: its name is not valid UTF-8" in result.err
    assert r"\x1b[2J\n.md" in result.err
    assert "\x1b" not in result.err + command("status", output.url).out


def test_links(source, output, tmp_path):
    outside = DiskFolder(tmp_path / "source-private").fill({"secret.md": "secret"})
    source.write("sub/a.md", "text")
    (source.path / "out.md").symlink_to(outside.path / "secret.md")
    (source.path / "out").symlink_to(outside.path)
    (source.path / "sub/loop").symlink_to(source.path)
    (source.path / "in.md").symlink_to("sub/a.md")
    result = run(source, output)
    assert result.counts("files") == {"new": 2, "skipped": 3}
    assert "out.md: is a link that leads outside" in result.err
    assert {document["content"] for document in sections(output).values()} == {"text"}
    with pytest.raises(PermissionError):  # a file that became such a link after it was listed
        LocalStore(source.url).read("out.md")


def refused(source, output, *flags):
    before = output.snapshot()
    result = run(source, output, *flags, status=2)
    assert output.snapshot() == before
    return result.err


def test_a_missing_source_is_always_an_error(source, output, indexed):
    shutil.rmtree(source.path)
    assert "No such file or directory" in refused(source, output, "--max-shrink=1")


def test_an_empty_source(source, output, indexed):
    for name in source.names():
        source.delete(name)
    assert "found no files" in refused(source, output)
    assert run(source, output, "--max-shrink=1").counts("documents") == {"delete": 2}
    assert output.names("sections/") == []


def test_a_moved_source(source, output, indexed, tmp_path):
    moved = DiskFolder(source.path.rename(tmp_path / "moved"))
    assert f"--base-url {source.url}/" in refused(moved, output)
    assert run(moved, output, f"--base-url={source.url}").counts("documents") == {}
    result = run(moved, output, "--max-shrink=1", "--new-settings")
    assert result.counts("documents") == {"add": 2, "delete": 2}


def test_narrowing_the_source_keeps_the_keys_of_the_same_paths(source, output, indexed):
    result = run(DiskFolder(source.path / "sub"), output, "--max-shrink=1")
    assert result.counts("documents") == {"delete": 1}


def test_losing_many_files(source, output):
    run(source.fill({f"{n}.md": "text" for n in range(60)}), output)
    for n in range(21):
        source.delete(f"{n}.md")
    assert "lose 21 of 60 files" in refused(source, output)
    dry_run_in = run(source, output, "--dry-run", status=2)
    assert len(dry_run_in.summary["would_delete"]) == 21
    run(source.fill({"0.md": "text"}), output)


def test_losing_many_documents(source, output):
    run(source.fill({"a.md": "# h\nt\n" * 200}), output)
    source.write("a.md", "# h\nt\n" * 99)
    assert "lose 101 of 200 documents" in refused(source, output)
    run(source, output, "--max-shrink=0.6")


def test_output_inside_source(source, tmp_path):
    source.write("a.md", "text")
    (tmp_path / "alias").symlink_to(source.path)
    for path in (source.path / "out", tmp_path / "alias/out"):
        assert "one inside the other" in refused(source, DiskFolder(path, create=False))


@pytest.mark.parametrize("name", ["thesis.tex", "sections/part-0.jsonl", "runs/000001.json"])
def test_an_output_with_someone_elses_files(source, output, name):
    assert "did not write" in refused(source.fill({"a.md": "text"}), output.fill({name: "mine"}))


def test_files_that_others_add_later_are_never_deleted(source, output, indexed):
    theirs = dict.fromkeys(("sections/README", "changes/000001/note", "_state/data/x"), b"mine")
    run(source.fill({"a.md": "edited"}), output.fill(theirs))
    command("prune", output.url, "--keep=0")
    assert theirs.items() <= output.snapshot().items()
    assert "Move it elsewhere" in refused(source, output.fill({"sections/mine.jsonl": "{}"}))


@pytest.mark.parametrize("harm", ["delete", "truncate", "alter"])
@pytest.mark.parametrize("pattern", ["format.json", "commits/*", "data/*.ledger", "data/*.jsonl"])
def test_damaged_state_is_an_error(source, output, indexed, pattern, harm):
    (path,) = (output.path / "_state").glob(pattern)
    data = path.read_bytes()
    path.unlink()
    if harm != "delete":
        path.write_bytes(
            data[:-9] if harm == "truncate" else data.replace(b"1", b"2").replace(b"md", b"dm")
        )
    source.write("a.md", "edited")
    result = run(source, output, status=2)
    assert "damaged" in result.err or "format version 2" in result.err
    assert sections(output) == indexed
    assert command("verify", output.url, status=None).status != 0


def test_lost_state_is_not_a_first_run(source, output, indexed):
    shutil.rmtree(output.path / "_state")
    assert "damaged" in refused(source, output)


def test_sections_are_restored_from_the_state(source, output, indexed):
    shutil.rmtree(output.path / "sections")
    assert "is missing" in command("verify", output.url, status=1).out
    run(source, output)
    assert sections(output) == indexed
    (name,) = output.names("sections/")
    output.write(name, output.read(name).replace(b"one", b"eno"))
    problems = json.loads(command("verify", output.url, "--json", status=1).out)["problems"]
    assert problems == [f"{name} has been altered"]
    command("verify", output.url, "--repair")
    assert sections(output) == indexed


@pytest.mark.parametrize("url", ["https://me:hunter2@host/docs", "https://host/docs?sig=hunter2"])
def test_credentials_in_a_url_are_refused_unseen(source, output, url):
    assert "hunter2" not in refused(source, output, f"--base-url={url}")
    assert "hunter2" not in command("run", url.replace("https", "s3"), output.url, status=2).err
