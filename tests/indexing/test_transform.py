"""IndexMarkdown: its input, what it shows of itself, and steps that are computed again."""

from unittest import mock

import apache_beam as beam
import pytest
from apache_beam.metrics.metric import Lineage
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.test_stream import TestStream as Stream
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms.display import DisplayData

from beam_markdown import BeamMarkdownError, IndexMarkdown
from beam_markdown.indexing import plan
from tests.support.runs import assert_true_to, run, sections


def update(source, output, paths, runner="FnApiRunner"):
    with beam.Pipeline(runner) as pipeline:
        pipeline | beam.Create(paths) | IndexMarkdown(source.url, output.url, only=True)


def test_a_pcollection_of_paths(source, output):
    run(source.fill({"a.md": "a", "b.md": "b", "d/c.md": "c"}), output)
    source.fill({"a.md": "A", "b.md": "B"}).delete("d/c.md")
    with beam.Pipeline("FnApiRunner") as pipeline:
        paths = pipeline | beam.Create(["a.md", source.path / "a.md", "d"])
        windowed = paths | beam.WindowInto(beam.window.FixedWindows(10))
        indexed = windowed | IndexMarkdown(source.url, output.url, only=True)
        assert_that(
            indexed.changes | beam.Map(lambda c: c["action"]), equal_to(["update", "delete"])
        )
    assert sorted(document["content"] for document in sections(output).values()) == ["A", "b"]


@pytest.mark.full
@pytest.mark.parametrize("runner", ["FnApiRunner", "BundleBasedDirectRunner"])
def test_a_first_run_is_full_and_no_paths_change_nothing(source, output, runner, monkeypatch):
    update(source.fill({f"{n}.md": "text" for n in range(9)}), output, ["0.md"], runner)
    assert_true_to(source, output)
    before = sections(output)
    monkeypatch.setattr(plan, "FILES_PER_SHARD", 1)  # so that it has to reshard
    update(source.fill({"0.md": "edited"}), output, [], runner)
    assert (sections(output), len(output.names("sections/")) > 1) == (before, True)
    with pytest.raises(Exception, match="lies outside SOURCE"):
        update(source, output, ["0.md", "../x.md"], runner)
    assert sections(output) == before


def test_it_refuses_what_it_would_ignore(source, output):
    def index(**keywords):
        return IndexMarkdown(source.url, output.url, **keywords)

    def pipeline():
        return beam.Pipeline("FnApiRunner")

    def unbounded():
        paths = pipeline() | Stream().add_elements(["a.md"])
        paths.is_bounded = False
        return paths

    for attempt, message in [
        (lambda: pipeline() | beam.Create(["a.md"]) | index(), "add only=True"),
        (lambda: pipeline() | index(only=True), "takes a PCollection of paths"),
        (lambda: unbounded() | index(only=True), "unbounded"),
        (lambda: index(only=["a.md"]), "The paths are the input"),
        (lambda: index(max_failed_items=3), "come out as `failures`"),
        (lambda: index(max_shrink=3), "max_shrink= is a share"),
    ]:
        with pytest.raises(BeamMarkdownError, match=message):
            attempt()


def test_display_data(source, output):
    shown = DisplayData.create_from(IndexMarkdown(source.url, output.url, header_depth="h2")).items
    assert {item.key: item.value for item in shown} == {
        "source": source.url,
        "output": output.url,
        "format": "jsonl",
        "max_shrink": 0.3,
        "only": False,
        "header_depth": "h2",
    }


@pytest.mark.full
def test_lineage_and_errors_that_name_keywords(source, output):
    pipeline = beam.Pipeline("FnApiRunner")
    pipeline | IndexMarkdown(source.url, output.url)
    with pytest.raises(Exception, match="add max_shrink=1"):
        pipeline.run()
    source.write("a.md", "text")
    metrics = pipeline.run().metrics()
    for kind, folder in ((Lineage.SOURCE, source), (Lineage.SINK, output)):
        assert [folder.url in name for name in Lineage.query(metrics, kind)] == [True]


@pytest.mark.full
def test_a_graph_that_is_computed_again_changes_nothing_but_a_new_run_does(source, output):
    pipeline = beam.Pipeline("FnApiRunner")
    indexed = pipeline | IndexMarkdown(source.url, output.url)
    assert_that(indexed.failures | beam.Map(lambda f: f.path), equal_to([f"{source.url}/bad.md"]))
    snapshots, real = [], FnApiRunner.run_via_runner_api

    def twice(runner, graph, options):
        for text in ("one", "two"):
            source.fill({"a.md": text, "bad.md": b"\xff"})
            result = real(runner, type(graph).FromString(graph.SerializeToString()), options)
            snapshots.append(output.snapshot())
        return result

    with mock.patch.object(FnApiRunner, "run_via_runner_api", twice):
        pipeline.run()
    assert snapshots[0] == snapshots[1]
    for text in ("three", "four"):
        source.write("a.md", text)
        pipeline.run()
        assert [document["content"] for document in sections(output).values()] == [text]


@pytest.mark.full
def test_each_launch_of_a_stored_graph_is_a_run(source, output, monkeypatch):
    real = FnApiRunner.run_via_runner_api

    def launch_twice(runner, graph, options):
        for text in ("one", "two"):
            source.write("a.md", text)
            result = real(runner, type(graph).FromString(graph.SerializeToString()), options)
        return result

    monkeypatch.setattr(FnApiRunner, "run_via_runner_api", launch_twice)
    with beam.Pipeline("FnApiRunner", PipelineOptions(["--template_location=unused"])) as pipeline:
        pipeline | IndexMarkdown(source.url, output.url)
    assert [document["content"] for document in sections(output).values()] == ["two"]
