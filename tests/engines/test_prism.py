"""The graph's other branches on Prism, since a plain `beam.Pipeline()` runs there."""

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms.window import FixedWindows, TimestampedValue

from beam_markdown import FindChanges, IndexMarkdown, SplitSections, SyncTarget
from tests.support.embedding import CountingModel, assert_index_has_vectors
from tests.support.engines import prism
from tests.support.folders import DiskFolder
from tests.support.indexes import search_index
from tests.support.runs import run, sections

pytestmark = pytest.mark.engines


@pytest.fixture
def pipeline(tmp_path):
    with prism(tmp_path) as engine:
        yield beam.Pipeline(options=PipelineOptions(engine.flags))


def test_named_paths_and_keys_from_the_data(pipeline, source, output, tmp_path):
    local, mapping = DiskFolder(tmp_path / "local", create=False), "--map=id=/sections/h1"
    source.fill({"a.md": "# A\none", "b.md": "# B\ntwo", "c.md": "# C\nthree"})
    for folder in (local, output):
        run(source, folder, mapping)
    source.fill({"a.md": "# A\nONE", "b.md": "# B\nnot looked at", "d.md": "# C\ntaken"})
    summary = run(source, local, mapping, "--only=a.md", "--only=d.md", status=1).summary
    with pipeline:
        paths = pipeline | beam.Create(["a.md", "d.md"])
        indexed = paths | IndexMarkdown(
            source.url, output.url, only=True, map={"id": "/sections/h1"}
        )
        failed = indexed.failures | beam.Map(lambda failure: failure.path)
        assert_that(failed, equal_to([failure["path"] for failure in summary["failures"]]))
    assert sections(output) == sections(local)
    assert [sections(output)[key]["content"] for key in "ABC"] == ["ONE", "two", "three"]


def test_embedding_and_a_target(pipeline, source, output):
    source.fill({f"{n}.md": f"# A\ntext {n}\n" for n in range(5)})
    with search_index("sqlite") as index:
        with pipeline:
            indexed = pipeline | IndexMarkdown(source.url, output.url, search_text=True)
            sync = SyncTarget(output.url, index.url, index.name, embedder=CountingModel())
            embedded = indexed.summary | sync | beam.Map(lambda report: report.embedding.embedded)
            assert_that(embedded, equal_to([5]))
        assert_index_has_vectors(index, output)


def test_a_failure_spares_a_file_in_its_own_window(pipeline):
    def side(name, *texts):
        files = [(("a.md", text), 20 * at) for at, text in enumerate(texts)]
        return (
            pipeline
            | name >> beam.Create(files)
            | f"Stamp {name}" >> beam.MapTuple(TimestampedValue)
            | f"Window {name}" >> beam.WindowInto(FixedWindows(10))
            | f"Split {name}" >> SplitSections().with_failures()
        )

    with pipeline:
        previous, _ = side("previous", "one", "one")
        current, failures = side("current", b"\xff", "")
        found = (current, previous, failures) | FindChanges()
        found |= beam.Map(
            lambda change, at=beam.DoFn.WindowParam: (change["action"], int(at.start))
        )
        assert_that(found, equal_to([("delete", 20)]))
