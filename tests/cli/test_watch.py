"""watch."""

import os
import shutil
import signal
import time

import pytest
from filelock import FileLock

from beam_markdown.embedding.packs import shape
from beam_markdown.embedding.vectors import VectorStore
from beam_markdown.stores.location import Location
from tests.support.embedding import openai_endpoint
from tests.support.folders import DiskFolder, object_store
from tests.support.runs import assert_true_to, command, run, sections
from tests.support.soak import soak
from tests.support.watching import watching


def test_edits_reach_the_index_through_partial_runs(source, output, tmp_path):
    target = f"--target=sqlite:///{tmp_path}/docs.db"
    with watching(source.fill({"a.md": "kettle", "d/b.md": "cup"}), output, target) as watch:
        source.fill({"a.md": "teapot", "new/deep/c.md": "saucer"})
        (source.path / "d").rename(source.path / "e")
        watch.until_true_to(source, output)
        source.fill({"e/b.md": "mug", "new/deep/c.md": "spoon"})  # both folders are watched now
        watch.until_true_to(source, output)
        assert watch.stop() == 0
        assert watch.messages.endswith("Stopped.\n")
        assert {summary["partial"] for summary in watch.runs[1:]} == {True}
    found = command("search", "kettle teapot cup mug", target, "--json").summary
    assert sorted(document["content"] for document in found) == ["mug", "teapot"]
    assert_true_to(source, output)


def test_a_run_that_is_refused_at_the_start_ends_it(source, output):
    assert "found no files" in command("watch", source.url, output.url, status=2).err
    run(source.fill({"a.md": "text"}), output, "--hidden")
    assert "Add --hidden" in command("watch", source.url, output.url, status=2).err
    for flag in ("--interval=0", "--keep=-1", "--runner=FnApiRunner", "--dry-run"):
        error = command("watch", source.url, output.url, flag, status=2).err
        assert flag.partition("=")[0] in error


@pytest.mark.full
def test_a_quiet_source_makes_no_runs(source, output, tmp_path):
    source.fill({"a.md": "text", "failing.md": b"\xff"})
    flags = ["--interval=0.05", f"--target=sqlite:///{tmp_path}/docs.db"]
    with watching(source, output, *flags) as watch:
        source.fill({".git/index": "x", "notes.txt": "x", "gone~": "x"}).delete("gone~")
        time.sleep(1)
        assert watch.stop() == 0
        assert len(watch.runs) == 1
    assert [len(output.names(name)) for name in ("_state/commits/", "_state/data/")] == [1, 2]


@pytest.mark.full
def test_a_burst_is_one_run(source, output):
    with watching(source.fill({f"{n}.md": "old" for n in range(60)}), output) as watch:
        watch.process.send_signal(signal.SIGSTOP)  # on a busy machine, we may be slow to begin
        for number in range(60):  # in its middle, the shrink guard would refuse
            source.delete(f"{number}.md")
        watch.process.send_signal(signal.SIGCONT)
        time.sleep(0.1)
        source.fill({f"{n}.md": "new" for n in range(60)})
        watch.until(lambda: watch.runs[1:])
        assert [summary["documents"]["update"] for summary in watch.runs] == [0, 60]


@pytest.mark.full
def test_it_outlives_a_refused_run_and_a_missing_source(source, output, tmp_path):
    source.fill({f"d/{n}.md": "text" for n in range(30)} | {"a.md": "old"})
    with watching(source, output) as watch:
        (source.path / "d").rename(tmp_path / "away")
        watch.until(lambda: "30 of 31 files" in watch.messages)
        source.write("a.md", "new")
        assert len(sections(output)) == 31
        (tmp_path / "away").rename(source.path / "d")
        watch.until_true_to(source, output)
        source.path.rename(tmp_path / "whole")
        watch.until(lambda: "cannot list the folder" in watch.messages)
        shutil.copytree(tmp_path / "whole", tmp_path / "copy")
        (tmp_path / "copy").rename(source.path)
        for text in ("found by a full run", "found by an event"):
            watch.until_true_to(source.fill({"a.md": text}), output)
        assert "Nothing was changed.\nStill watching" in watch.messages


@pytest.mark.full
def test_a_source_that_is_a_link_may_be_switched(output, tmp_path):
    for name in ("one", "two"):
        DiskFolder(tmp_path / name).fill({"d/a.md": name})
        (tmp_path / name / "z").symlink_to("d")
    (tmp_path / "current").symlink_to("one")
    with watching(source := DiskFolder(tmp_path / "current"), output) as watch:
        watch.until_true_to(source.fill({"d/a.md": "edited"}), output)
        (tmp_path / "next").symlink_to("two")
        (tmp_path / "next").rename(source.path)
        watch.until_true_to(source, output)


@pytest.mark.full
def test_a_name_that_is_not_utf8_stops_nothing(source, output):
    with watching(source.fill({"a.md": "old"}), output) as watch:
        source.write(os.fsdecode(b"\xff.txt"), "text")
        for text in ("one", "two"):
            watch.until_true_to(source.fill({"a.md": text}), output)


@pytest.mark.full
def test_without_events_it_polls_and_says_so(source, output):
    prelude = (
        "import watchfiles\n"
        "def refuse(*_, **__): yield (_ for _ in ()).throw(OSError('watch limit reached'))\n"
        "watchfiles.watch = refuse"
    )
    source.write("a.md", "old")
    with watching(source, output, "--interval=0.1", prelude=prelude) as watch:
        watch.until_true_to(source.fill({"a.md": "new"}), output)
        assert watch.messages.count("cannot hear of file changes (watch limit reached)") == 1


@pytest.mark.full
def test_it_polls_an_object_store(output):
    with object_store("s3") as (make_folder, _):
        source = make_folder().fill({"a.md": "old", "b.md": "old"})
        with watching(source, output, "--interval=0.2") as watch:
            source.fill({"a.md": "new"}).delete("b.md")
            watch.until_true_to(source, output)
            assert watch.stop() == 0


@pytest.mark.full
def test_it_embeds_each_edit_and_drops_the_vectors_of_old_ones(source, output):
    def stored():
        return sum(len(output.read(name)) for name in output.names("_state/vectors/"))

    source.fill({"a.md": "first", "b.md": "still"})
    with (
        openai_endpoint() as model,
        watching(source, output, "--embed=openai:stand-in", "--interval=0.3") as watch,
    ):
        at_first = stored()
        for number in range(4):
            source.write("a.md", f"edit {number}")
            watch.until(lambda: any(f"edit {number}" in t for t in model.texts))  # noqa: B023
        store = VectorStore(Location(output.url), "openai:stand-in")
        watch.until(lambda: all(store.get(model.texts[-1:])))
        watch.until(lambda: sum(shape(pack)[0] for pack in store.packs.names()) == 2)
        assert watch.stop() == 0
        assert sum("still" in text for text in model.texts) == 1
    assert stored() < 2 * at_first
    assert "0 unused vectors" in command("prune", output.url, "--keep=9").out


@pytest.mark.full
def test_sigterm_does_not_wait_for_a_run_that_hangs(source, output):
    prelude = "from beam_markdown.cli import watch; watch._GRACE_SECONDS = 0.2"
    with watching(source.fill({"a.md": "old"}), output, prelude=prelude) as watch:
        with FileLock(output.path / "_state/lock"):
            source.write("a.md", "new")
            watch.until(lambda: any((output.path / "_state/data").glob("000002-*")))
            assert watch.stop() == 0
        assert "in the middle of a run" in watch.messages
    run(source, output)
    assert_true_to(source, output)


@pytest.mark.full
def test_a_short_soak(tmp_path):
    figures = soak(tmp_path, 100, seed=1)
    assert (figures["outages"], figures["full"]) == (2, 1)
    assert max(figures["files"]) < 80  # twenty runs of three files each, and the state
