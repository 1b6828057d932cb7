"""Guarantee 5."""

import errno
import itertools
import os
import threading
from contextlib import contextmanager

import apache_beam as beam
import pytest

from beam_markdown import IndexMarkdown
from beam_markdown.indexing import plan
from beam_markdown.output import publish
from beam_markdown.output.folder import Output
from beam_markdown.stores.location import locate
from tests.support.folders import DiskFolder, object_store
from tests.support.kills import kill_runs
from tests.support.runs import assert_true_to, command, records, run, sections

STORES = ["disk", *(pytest.param(n, marks=pytest.mark.full) for n in ("s3", "gcs", "azurite"))]
_OPERATIONS = ("scan", "read", "open", "writing", "sync", "put", "create", "copy", "move", "delete")


@pytest.fixture(params=STORES)
def make_output(request, tmp_path):
    if request.param == "disk":
        numbers = itertools.count()
        yield lambda: DiskFolder(tmp_path / f"output{next(numbers)}")
        return
    with object_store(request.param) as (make_folder, _):
        yield make_folder


def store_of(folder):
    return (
        locate(folder.url, "").with_options(dict(f[2:].split("=", 1) for f in folder.flags)).store
    )


@contextmanager
def dying_at(step, output, when):
    """From its `step`th operation on, the store is a full disk. That one may take effect first."""
    kind, root = type(store_of(output)), vars(store_of(output))
    steps = itertools.count()
    faults = []

    def failing(real):
        def operation(store, *arguments, **options):
            if vars(store) != root or (number := next(steps)) < step:
                return real(store, *arguments, **options)
            faults.append(number)
            if number == step and when == "after":
                result = real(store, *arguments, **options)
                if hasattr(result, "gen"):
                    with result as file:
                        file.write(b"half a fi")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        return operation

    with pytest.MonkeyPatch.context() as patch:
        for name in _OPERATIONS:
            if when == "before" or name not in ("scan", "read", "open"):
                patch.setattr(kind, name, failing(getattr(kind, name)))
        yield faults


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("is_first", [True, False], ids=["first run", "later run"])
def test_a_fault_at_every_storage_step(source, make_output, is_first, when):
    for step in itertools.count():
        output = make_output()
        source.fill({"a.md": "# A\none\n# B\ntwo\n", "b.md": "old"})
        if not is_first:
            run(source, output, "--format=avro")
        source.fill({"a.md": "# B\nTWO\n# C\nthree\n"}).delete("b.md")
        with dying_at(step, output, when) as faults:
            result = run(source, output, "--new-settings", status=None)
        if not faults:
            break
        assert result.status != 0
        assert "No space left on device" in result.err
        has_committed = len(output.names("_state/commits/")) == 2 - is_first
        if "may have committed" not in result.err:
            assert ("The run is committed" in result.err) == has_committed
            assert ("Nothing was changed" in result.err) != has_committed
        list(records(output, "sections/"))  # raises on half a file
        run(source.fill({"a.md": "# A\none\n# C\nthree\n"}), output, "--new-settings")
        assert_true_to(source, output)
        assert len(output.names("_state/data/")) == 2
    assert (step > 5, result.status) == (True, 0)


def test_real_kills(tmp_path):
    assert kill_runs(tmp_path, 4, seed=1).total() == 4


def index(source, output, *flags):
    options = beam.options.pipeline_options.PipelineOptions([*output.flags, *flags])
    with beam.Pipeline("FnApiRunner", options) as pipeline:
        pipeline | IndexMarkdown(source.url, output.url)


@pytest.mark.parametrize("is_first", [True, False], ids=["first run", "later run"])
def test_of_two_racing_runs_one_fails(source, make_output, monkeypatch, is_first):
    output = make_output()
    if not is_first:
        run(source.fill({"a.md": "old"}), output)
    source.write("a.md", "new")
    # Both pass every check but the store's own exclusive creation.
    together, kind = threading.Barrier(2, timeout=60), type(store_of(output))
    create, errors = kind.create, []

    def racing_create(store, name, data):
        if "commits" in name:
            together.wait()
        return create(store, name, data)

    def racer():
        try:
            index(source, output)
        except Exception as error:
            errors.append(str(error))

    monkeypatch.setattr(kind, "create", racing_create)
    racers = [threading.Thread(target=racer) for _ in range(2)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, racers))
    assert ["another run committed" in error for error in errors] == [True]
    assert_true_to(source, output)


def test_a_slow_run_cannot_commit_a_number_that_was_pruned(source, output, monkeypatch):
    run(source.fill({"a.md": "one"}), output)
    real = Output.commit

    def overtaken(self, slow):
        monkeypatch.undo()
        for text in ("two", "three"):
            run(source.fill({"a.md": text}), output)
        command("prune", output.url, "--keep=1")
        return real(self, slow)

    monkeypatch.setattr(Output, "commit", overtaken)
    assert "another run committed" in run(source, output, status=2).err
    assert [document["content"] for document in sections(output).values()] == ["three"]


def test_a_slow_worker_does_not_undo_a_later_run(source, output, monkeypatch):
    kind = type(store_of(output))
    real = kind.move

    def delayed(store, name, to):
        if to.startswith("sections/"):
            monkeypatch.undo()
            run(source.fill({"a.md": "two"}), output)
        real(store, name, to)

    monkeypatch.setattr(kind, "move", delayed)
    run(source.fill({"a.md": "one"}), output)
    assert_true_to(source, output)


def test_bundles_that_run_twice_commit_once(source, make_output, monkeypatch):
    monkeypatch.setattr(plan, "FILES_PER_SHARD", 2)
    output, found, real = make_output(), [], Output.commit_by
    monkeypatch.setattr(Output, "commit_by", lambda *all: found.append(real(*all)) or found[-1])
    for text in ("one", "two"):
        index(
            source.fill({f"{n}.md": text for n in range(5)}),
            output,
            "--direct_runner_bundle_repeat=1",
        )
        assert_true_to(source, output)
    assert [commit.run for commit in found if commit] == [1, 2]  # each repeat found its own
    assert len(output.names("runs/")) == 2


def test_status_and_prune_after_a_run_that_died_before_publishing(source, output, monkeypatch):
    source.write("a.md", "text")
    with monkeypatch.context() as patch:
        patch.setattr(publish, "transfer", lambda *_: 1 / 0)
        assert "The run is committed" in run(source, output, status=1).err
    assert "not yet published" in command("status", output.url).out
    assert "runs/000001.json is missing" in command("verify", output.url, status=1).out
    litter = {"_state/data/000001-dead-000000-0.jsonl": "x", "_state/drafts/1-dead": "x"}
    live = {"_state/data/000002-live-000000-0.jsonl": b"x"}
    command("prune", output.fill(litter | live).url, "--keep=5")
    assert output.snapshot().keys() & (litter | live).keys() == live.keys()
    assert_true_to(source, output)


def test_sections_share_no_bytes_with_the_state(source, output):
    run(source.fill({"a.md": "text"}), output)
    with (output.path / "sections/shard-000000.jsonl").open("r+b") as file:
        file.write(b"altered")
    command("verify", output.url, "--repair")
    assert_true_to(source, output)
