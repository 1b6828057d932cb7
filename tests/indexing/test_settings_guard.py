import json
import shlex
import shutil

import apache_beam as beam
import pytest

from beam_markdown import IndexMarkdown
from tests.support.definitions import as_flag, indexer
from tests.support.runs import PROJECT, run


@pytest.fixture(autouse=True)
def one_file(source):
    source.write("a.md", "# A\ntext\n")


def test_a_run_that_leaves_options_out_says_what_to_add(source, output):
    flags = [
        "--format=avro",
        "--exclude=x y",
        "--exclude=z",
        "--keep-empty",
        "--map=t=/sections/h1",
    ]
    run(source, output, *flags, "--base-url=https://d.io")
    before = output.snapshot()
    error = run(source, output, "--exclude=z", "--max-shrink=1", status=2).err
    assert "Nothing was changed" in error
    assert output.snapshot() == before
    advice = shlex.split(error.partition(" Add ")[2].partition(" to keep them")[0])
    assert run(source, output, *advice, "--exclude=z").summary["changed_settings"] == []
    result = run(source, output, "--new-settings", "--max-shrink=1")
    assert "--keep-empty was given" in result.err
    assert run(source, output).err == ""


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["--submode=oneToOne", "--format=avro"], ["--submode=oneToMany", "--format=jsonl"]),
        (["--submode=oneToMany", "--format=jsonl", "--max-failed-items=3"], []),
        (["--exclude=x"], ["--exclude=y", "--keep-empty"]),
        (["--base-url={source}"], []),
    ],
)
def test_another_value_or_a_harmless_omission_needs_no_flag(source, output, first, second):
    run(source, output, *(flag.format(source=source.url) for flag in first))
    assert run(source, output, *second).summary["run"] == 2


def test_an_indexer_may_be_edited_but_not_forgotten(source, output, tmp_path):
    flag = as_flag(tmp_path, "indexer", indexer(markdownHeaderDepth="h2"))
    run(source, output, flag, "--exclude=x")
    assert "Add --indexer FILE to" in run(source, output, "--exclude=x", status=2).err
    assert "Add --exclude x to" in run(source, output, flag, status=2).err
    run(source, output, as_flag(tmp_path, "indexer", indexer()), "--exclude=x")


def test_options_are_inferred_where_a_release_did_not_record_them(source, output):
    shutil.copytree(PROJECT / "tests/data/output-v1-avro", output.path)
    assert "Add --format avro to" in run(source, output, "--base-url=/docs", status=2).err
    result = run(source, output, "--base-url=/docs", "--format=avro")
    assert set(result.summary["changed_settings"]) <= {"base_url"}


def test_the_transform_has_the_same_guard(source, output):
    def index(**options):
        with beam.Pipeline("FnApiRunner") as pipeline:
            pipeline | IndexMarkdown(source.url, output.url, **options)

    index(keep_empty=True)
    with pytest.raises(Exception, match="leaves out"):
        index()
    index(new_settings=True)
    assert json.loads(output.read("runs/000002.json"))["changed_settings"] == ["keep_empty"]
