"""What is SQLite's own. tests/targets has what it shares with every target."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.deliveries import assert_in_step
from tests.support.indexes import search_index
from tests.support.runs import command, run

TEA = {"a.md": "# Brewing\nRotate the kettle.\n# Storing\n007\n"}


@pytest.fixture
def target():
    with search_index("sqlite") as index:
        yield index


def hits(question, *flags):
    return [
        each["anchor"] for each in json.loads(command("search", question, "--json", *flags).out)
    ]


def test_any_path_and_any_name_stay_text(source, output, tmp_path):
    path = tmp_path / "new folder" / "a?mode=ro#%41 茶.db"
    flags = [f"--target=sqlite:///{path}", "--target-index=x\"; DROP TABLE 'y"]
    run(source.fill(TEA), output, *flags)
    assert list(path.parent.iterdir()) == [path]
    assert hits("rotating", *flags) == ["brewing"]


def test_a_relative_path_is_below_the_working_folder(source, output, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(source.fill(TEA), output, "--target=sqlite:///docs.db")
    assert hits("007", f"--target=sqlite:///{tmp_path}/docs.db") == ["storing"]


def test_the_keyword_index_follows_other_writers_and_a_vacuum(source, output, target):
    run(source.fill(TEA), output, *target.flags)
    target.sql("DELETE FROM THE_TABLE WHERE anchor = 'brewing'")
    target.sql("UPDATE THE_TABLE SET content = 'samovar'")
    target.sql("VACUUM")
    assert (hits("kettle 007", *target.flags), hits("samovar", *target.flags)) == ([], ["storing"])
    run(source, output, *target.flags)
    assert_in_step(output, target)
    assert (len(hits("kettle 007", *target.flags)), hits("samovar", *target.flags)) == (2, [])


def test_a_batch_may_hold_more_values_than_one_statement(source, output, target, monkeypatch):
    connect = sqlite3.connect

    def with_a_low_limit(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 30)
        return connection

    monkeypatch.setattr(sqlite3, "connect", with_a_low_limit)
    for count, word in ((75, "kettle"), (5, "urn")):
        source.write("a.md", "".join(f"# Part {n}\n{word}\n" for n in range(count)))
        run(source, output, *target.flags, "--max-shrink=1")
        assert_in_step(output, target)
        assert len(hits("kettle urn", *target.flags, "--limit=99")) == count


def test_a_dropped_table_leaves_no_words_behind(source, output, target):
    run(source.fill(TEA), output, *target.flags)
    target.drop()
    run(source.fill({"a.md": "# One\nsamovar\n# Two\nurn\n"}), output, *target.flags)
    assert (hits("kettle", *target.flags), hits("urn", *target.flags)) == ([], ["two"])


def test_a_locked_file_can_be_searched_and_is_written_later(source, output, target, monkeypatch):
    monkeypatch.setattr("beam_markdown.targets.sqlite.LOCK_SECONDS", 0.01)
    monkeypatch.setattr("beam_markdown.targets.retry.BACKOFF_SECONDS", (0.01,))
    run(source.fill(TEA), output, *target.flags)
    source.write("b.md", "samovar")
    with closing(sqlite3.connect(target.path)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert hits("kettle", *target.flags) == ["brewing"]
        assert "locked" in run(source, output, *target.flags, status=1).err
    run(source, output, *target.flags)
    assert_in_step(output, target)


def test_a_file_that_is_no_database_is_left_alone(source, output, tmp_path):
    (path := tmp_path / "notes.txt").write_text(text := "my notes, " * 100)
    error = run(source.fill(TEA), output, f"--target=sqlite:///{path}", status=1).err
    assert "not a database" in error
    assert path.read_text() == text
