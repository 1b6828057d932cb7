import apache_beam as beam
import pytest
from apache_beam.metrics import MetricsFilter
from apache_beam.metrics.metric import Lineage
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.test_stream import TestStream as Stream
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms.display import DisplayData

from beam_markdown import FindChanges, IndexMarkdown, ReadSections, SplitSections
from beam_markdown.documents.settings import Settings
from beam_markdown.errors import SettingsError
from beam_markdown.transforms.keywords import ReadOptions
from beam_markdown.transforms.write import WriteSections
from tests.support.runs import run, sections, split


@pytest.fixture(params=["FnApiRunner", "BundleBasedDirectRunner"])
def pipeline(request):
    return beam.Pipeline(request.param, PipelineOptions(["--runtime_type_check"]))


def counters(pipeline):
    found = pipeline.run()
    found.wait_until_finish()
    results = found.metrics().query(MetricsFilter().with_namespace("beam_markdown"))["counters"]
    return {result.key.metric.name: result.result for result in results}


def test_split_sections(pipeline, source):
    source.write("a.md", "# A\none\n## B\ntwo\n")
    files = pipeline | beam.Create([(f"{source.url}/a.md", "\ufeff# A\none\n## B\ntwo\n")])
    assert_that(
        files | SplitSections(header_depth="h2"), equal_to(split(source.url, "--header-depth=h2"))
    )
    assert counters(pipeline) == {"files_read": 1, "documents": 2}


def test_split_sections_on_a_stream():
    stream = Stream().add_elements([("a.md", "one")]).advance_watermark_to(10)
    stream = stream.add_elements([("a.md", "two")]).advance_watermark_to_infinity()
    with beam.Pipeline("BundleBasedDirectRunner", PipelineOptions(["--streaming"])) as pipeline:
        documents = pipeline | stream | SplitSections()
        assert_that(documents | beam.Map(lambda d: d["content"]), equal_to(["one", "two"]))


def test_a_bad_file_fails_the_pipeline_unless_failures_are_taken(pipeline):
    files = [("a.md", b"\xff"), ("b.md", b"text")]
    documents, failures = pipeline | beam.Create(files) | SplitSections().with_failures()
    assert_that(documents | beam.Map(lambda d: d["content"]), equal_to(["text"]), "documents")
    assert_that(failures | beam.Map(lambda f: f.path), equal_to(["a.md"]), "failures")
    assert counters(pipeline)["files_failed"] == 1
    with (
        pytest.raises(Exception, match=r"a\.md: line 1 is not valid"),
        beam.Pipeline("FnApiRunner") as strict,
    ):
        strict | beam.Create(files) | SplitSections()


def test_read_sections(pipeline, source):
    source.fill({"a.md": "# A\none\n", "b/[c].md": "two"})
    assert_that(pipeline | ReadSections(source.path), equal_to(split(source.url)))
    assert counters(pipeline)["documents"] == 2


def test_read_sections_of_a_missing_folder(tmp_path):
    with (
        pytest.raises(Exception, match="cannot list the folder"),
        beam.Pipeline("FnApiRunner") as pipeline,
    ):
        pipeline | ReadSections(tmp_path / "missing")


def test_find_changes_spares_failed_files(pipeline, source):
    source.fill(
        {"a.md": "# A\none\n# B\ntwo\n# C\nthree\n", "gone.md": "x", "bad.md": "x", "same.md": "x"}
    )
    previous = pipeline | beam.Create(split(source.url))
    source.fill({"a.md": "# N\nnew\n# A\none\n# B\nTWO\n", "bad.md": b"\xff"}).delete("gone.md")
    current, failures = pipeline | ReadSections(source.url).with_failures()
    changes = {"current": current, "previous": previous, "failures": failures} | FindChanges(run=7)
    found = changes | beam.Map(
        lambda c: (c["run"], c["action"], c["metadata_storage_path"].split("/")[-1])
    )
    in_a = [(7, action, "a.md") for action in ("add", "move", "update", "delete")]
    assert_that(found, equal_to([*in_a, (7, "delete", "gone.md")]))
    assert counters(pipeline)["documents_delete"] == 2


@pytest.mark.parametrize("format", ["jsonl", "avro"])
def test_index_markdown(pipeline, source, output, format):
    run(source.fill({"a.md": "one"}), output)
    (old_key,) = sections(output)
    source.fill({"b.md": "---\na: 1\n---\ntwo", "bad.md": b"\xff"}).delete("a.md")
    (document,) = split(source.path / "b.md")
    changes, failures, summary = pipeline | IndexMarkdown(source.url, output.url, format=format)
    found = changes | beam.Map(lambda c: (c["run"], c["action"], c["id"], c["document"]))
    assert_that(
        found,
        equal_to([(2, "add", document["id"], document), (2, "delete", old_key, None)]),
        "changes",
    )
    assert_that(
        failures | beam.Map(lambda f: f.path), equal_to([f"{source.url}/bad.md"]), "failures"
    )
    assert_that(
        summary | beam.Map(lambda s: s.to_dict()["documents"]["total"]), equal_to([1]), "summary"
    )
    assert counters(pipeline)["files_removed"] == 1


def test_nothing_is_touched_until_the_pipeline_runs(source, output):
    beam.Pipeline("FnApiRunner") | IndexMarkdown(source.path / "missing", output.url)
    assert not output.path.exists()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SplitSections(header_dept="h2"), "no keyword 'header_dept'. Did you mean"),
        (lambda: SplitSections(exclude="a"), "no keyword 'exclude'"),
        (lambda: SplitSections(max_file_bytes=1), "no keyword 'max_file_bytes'"),
        (lambda: ReadSections("a", max_failed_items=1), "no keyword 'max_failed_items'"),
        (lambda: FindChanges(hidden=True), "no keyword 'hidden'"),
        (lambda: WriteSections("a", include="b"), "no keyword 'include'"),
        (lambda: WriteSections("a", "csv"), "jsonl or avro"),
        (lambda: SplitSections(overlap=5), "overlap= needs a larger max_chars= or max_tokens="),
        (lambda: ReadSections("a", include="a\\"), "include= or exclude= has a bad pattern"),
    ],
)
def test_keywords_are_checked_at_once(make, message):
    with pytest.raises(SettingsError, match=message):
        make()


def test_every_setting_is_a_documented_keyword():
    set_by_others = {"mappings", "max_failed_items"}
    assert set(Settings.__struct_fields__) - set_by_others <= ReadOptions.__annotations__.keys()


def test_failures_name_keywords(source):
    source.write("a.md", "text")
    with beam.Pipeline("FnApiRunner") as pipeline:
        _, failures = pipeline | ReadSections(source.url, max_file_bytes=1).with_failures()
        cause = "is larger than 1 bytes. Raise max_file_bytes=, or use exclude=."
        assert_that(failures | beam.Map(lambda failure: failure.cause), equal_to([cause]))


def test_an_input_that_would_be_ignored_or_misread_is_refused(source):
    pipeline = beam.Pipeline("FnApiRunner")
    paths = pipeline | beam.Create(["a.md"])
    with pytest.raises(SettingsError, match="ReadSections takes no input"):
        paths | ReadSections(source.url)
    with pytest.raises(SettingsError, match="SplitSections takes a PCollection"):
        pipeline | SplitSections()
    with pytest.raises(SettingsError, match="FindChanges takes"):
        (paths, paths, paths, paths) | FindChanges()
    with (
        pytest.raises(Exception, match="this str is not one"),
        beam.Pipeline("FnApiRunner") as other,
    ):
        other | beam.Create(["a.md"]) | SplitSections()


def test_display_data_and_lineage(source, output):
    source.write("a.md", "text")
    read = ReadSections(source.url, header_depth="h2", exclude=["x"])
    shown = {item.key: item.value for item in DisplayData.create_from(read).items}
    assert shown == {"source": source.url, "header_depth": "h2", "exclude": '["x"]'}
    pipeline = beam.Pipeline("FnApiRunner")
    pipeline | read | WriteSections(output.url, header_depth="h2")
    metrics = pipeline.run().metrics()
    assert Lineage.query(metrics, Lineage.SOURCE) == {f"filesystem:localhost.{source.url}"}
    assert Lineage.query(metrics, Lineage.SINK) == {f"filesystem:localhost.{output.url}"}
