"""What whole commands pay for, as counted by a stand-in for the endpoint."""

import re
import shutil
import threading

import numpy as np
import pytest

from beam_markdown.indexing.progress import PROGRESS
from tests.support.corpus import corpus
from tests.support.embedding import assert_index_has_vectors, openai_endpoint, search_texts
from tests.support.indexes import search_index
from tests.support.processes import eventually, started
from tests.support.runs import COMMAND, command, run, sections

pytestmark = pytest.mark.full

EMBED = "--embed=openai:small"


@pytest.fixture
def endpoint():
    with openai_endpoint() as serving:
        yield serving


@pytest.fixture(params=["sqlite", "postgres"])
def target(request):
    with search_index(request.param) as index:
        yield index


@pytest.fixture
def sqlite():
    with search_index("sqlite") as index:
        yield index


def pages(files, each=10):
    return {
        f"guide/page{n}.md": "".join(f"# H{at}\ntext {n} {at}\n" for at in range(each))
        for n in range(files)
    }


def rename_folder(source, output, target):
    (source.path / "guide").rename(source.path / "manual")
    return ["--max-shrink=1"]


def change_base_url(source, output, target):
    return ["--base-url=https://docs.example.com", "--max-shrink=1"]


def add_column(source, output, target):
    target.sql("ALTER TABLE THE_TABLE ADD COLUMN title TEXT")
    return ["--map=title=/sections/h1"]


def lose_output(source, output, target):
    shutil.rmtree(output.path)
    return []


def lose_index(source, output, target):
    target.drop()
    return []


def change_format(source, output, target):
    return ["--format=avro"]


@pytest.mark.parametrize(
    "event", [rename_folder, change_base_url, add_column, lose_output, lose_index, change_format]
)
def test_what_changes_no_text_embeds_nothing(source, output, target, endpoint, event):
    run(source.fill(pages(3)), output, EMBED, *target.flags)
    assert sorted(endpoint.take()) == sorted(search_texts(output))
    result = run(source, output, EMBED, *target.flags, *event(source, output, target))
    assert endpoint.take() == []
    assert result.summary["embedding"] == {"embedded": 0, "reused": 30}
    assert_index_has_vectors(target, output)


def test_a_lost_output_pays_only_for_what_changed_meanwhile(source, output, target, endpoint):
    run(source.fill(pages(3)), output, EMBED, *target.flags)
    endpoint.take()
    shutil.rmtree(output.path)
    (source.path / "guide").rename(source.path / "manual")
    source.write("manual/page1.md", "# H0\ntext 1 0\n# New\nnew\n")
    run(source, output, EMBED, *target.flags, "--max-shrink=1")
    assert endpoint.take() == ["page1 > New\n\nnew"]
    assert_index_has_vectors(target, output)


def test_vectors_of_another_model_are_not_taken_back(source, output, target, endpoint):
    run(source.fill(pages(2)), output, EMBED, *target.flags)
    endpoint.take()
    shutil.rmtree(output.path)
    run(source, output, "--embed=openai:other", *target.flags)
    assert len(endpoint.take()) == 20


def test_a_second_index_shares_the_vectors(source, output, target, endpoint):
    run(source.fill(pages(2)), output, EMBED)
    assert len(endpoint.take()) == 20
    run(source, output, EMBED, *target.flags)
    assert endpoint.take() == []
    assert_index_has_vectors(target, output)


def test_a_load_that_fails_goes_on_with_the_rest(source, output, target, endpoint):
    def run_out_of_credit(_):
        if len(endpoint.texts) > 200:
            endpoint.faults += [(401, {"error": {"message": "no credit"}})] * 100

    endpoint.on_request = run_out_of_credit
    assert "no credit" in run(source.fill(pages(30)), output, EMBED, *target.flags, status=1).err
    first, endpoint.faults, endpoint.on_request = endpoint.take(), [], lambda _: None
    run(source, output, EMBED, *target.flags)
    assert 200 <= len(first) < 300
    assert sorted(first + endpoint.take()) == sorted(search_texts(output))
    assert_index_has_vectors(target, output)


def test_other_dimensions_are_refused_before_anything_is_paid(source, output, target, endpoint):
    run(source.fill(pages(2)), output, EMBED, *target.flags)
    endpoint.take()
    endpoint.dimensions = 24
    error = run(source, output, "--embed=openai:large", *target.flags, status=1).err
    assert "takes vectors of 16 dimensions, but openai:large gives 24" in error
    assert endpoint.take() == []
    assert_index_has_vectors(target, output)


def test_a_second_output_cannot_mix_its_model_in(source, output, target, endpoint, tmp_path):
    run(source.fill(pages(2)), output, EMBED, *target.flags)
    endpoint.take()
    (other := tmp_path / "other").mkdir()
    (other / "a.md").write_text("theirs")
    theirs = ["run", other, tmp_path / "their-output", *target.flags]
    assert "vectors of openai:small" in command(*theirs, "--embed=openai:other", status=1).err
    assert endpoint.take() == []
    command(*theirs, EMBED)
    assert len(target.documents()) == 21


def test_a_deleted_file_leaves_while_the_model_is_down(source, output, sqlite, endpoint):
    run(source.fill(pages(4)), output, EMBED, *sqlite.flags)
    source.fill({"new.md": "new"}).delete("guide/page0.md")
    endpoint.faults += [(401, {})] * 10
    run(source, output, EMBED, *sqlite.flags, status=1)
    assert len(sqlite.documents()) == 30


def kill_after(texts, endpoint, *arguments):
    """At the worst moment: each connection's batch has been paid for, and none has arrived."""
    stalled, is_dead = [], threading.Event()

    def stall(batch):
        if len(endpoint.texts) >= texts:
            stalled.append(batch)
            is_dead.wait(60)

    endpoint.on_request = stall
    with started(*COMMAND, *arguments) as process:
        eventually(lambda: len(stalled) == 4, process)
    is_dead.set()
    assert process.returncode == -9


def test_a_load_killed_ten_times_wastes_under_five_percent(source, output, sqlite, endpoint):
    source.fill(pages(300))
    for texts in range(270, 2701, 270):
        kill_after(texts, endpoint, "run", source.url, output.url, EMBED, *sqlite.flags)
    endpoint.on_request = lambda _: None
    run(source, output, EMBED, *sqlite.flags)
    paid = endpoint.take()
    print(f"{len(paid)} texts embedded, of 3000")
    assert set(paid) == search_texts(output)
    assert 3000 < len(paid) <= 3150
    assert_index_has_vectors(sqlite, output)


def test_the_corpus_pays_for_exactly_its_new_texts(source, output):
    known = set()
    source.path.rmdir()
    with openai_endpoint(dimensions=4) as endpoint:
        endpoint.refuses = lambda _: False
        for date in ("before", "after"):
            source.path.unlink(missing_ok=True)
            source.path.symlink_to(corpus(date))
            report = run(source, output, EMBED).summary["embedding"]
            texts, paid = search_texts(output), endpoint.take()
            print(f"{date}: {len(sections(output))} documents, {len(paid)} texts embedded")
            assert sorted(paid) == sorted(texts - known)
            assert report["embedded"] == len(paid) > 1000
            known = texts


def test_a_dry_run_tells_the_cost_and_pays_nothing(source, output, sqlite, endpoint):
    for files, new in ((2, 20), (3, 10), (3, 0)):
        source.fill(pages(files))
        estimate = run(source, output, EMBED, *sqlite.flags, "--dry-run").summary["would_embed"]
        assert endpoint.take() == []
        assert sqlite.path.exists() == output.path.exists() == (files > 2)
        run(source, output, EMBED, *sqlite.flags)
        paid = endpoint.take()
        assert estimate["texts"] == len(paid) == new
        assert estimate["tokens"] == sum(np.ceil(len(text) / 4) for text in paid)
    source.write("new.md", "new")
    assert "Would embed 1 text of" in command("run", source.url, output.url, EMBED, "--dry-run").out


def test_a_long_load_tells_the_time_left(source, output, endpoint, monkeypatch, caplog):
    monkeypatch.setattr("beam_markdown.embedding.running._PROGRESS_SECONDS", 0)
    with caplog.at_level("INFO", PROGRESS.name):
        run(source.fill(pages(10)), output, EMBED)
    done = list(map(int, re.findall(r"Embedded (\d+) of 100 texts, about \d+ s left", caplog.text)))
    assert len(done) > 2 and done == sorted(done) and done[-1] == 100


def test_prune_drops_the_vectors_that_are_not_used(source, output, endpoint):
    run(source.fill({"a.md": "one", "b.md": "two"}), output, EMBED)
    for text, paid in (("three", 1), ("one", 0)):
        endpoint.take()
        run(source.fill({"a.md": text}), output, EMBED)
        assert len(endpoint.take()) == paid
    assert "Dropped 1 vector " in command("prune", output.url, "--keep=0").out
    assert run(source, output, EMBED).summary["embedding"]["embedded"] == 0
    assert run(source.fill({"a.md": "three"}), output, EMBED).summary["embedding"]["embedded"] == 1
    command("verify", output.url)
