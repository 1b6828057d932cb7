"""What `SyncTarget` takes in, and what it moves between its steps."""

import apache_beam as beam
import pytest
from apache_beam.transforms.window import FixedWindows, TimestampedValue

from beam_markdown import EmbedSections, IndexMarkdown, ReadSections, SyncTarget
from beam_markdown.indexing import plan
from tests.support.embedding import CountingModel
from tests.support.indexes import search_index
from tests.support.metering import metered
from tests.support.runs import run, sections


@pytest.fixture
def index():
    with search_index("sqlite") as index:
        yield index


@pytest.mark.parametrize("name", ["SyncTarget", "EmbedSections"])
def test_documents_as_input_are_refused(name, source, output, index):
    run(source.fill({"a.md": "text"}), output)
    before = output.snapshot()
    transform = {
        "SyncTarget": lambda: SyncTarget(output.url, index.url, index.name),
        "EmbedSections": lambda: EmbedSections(output.url, CountingModel()),
    }[name]()
    with (
        pytest.raises(Exception, match=f"{name} reads its documents from OUTPUT"),
        beam.Pipeline("FnApiRunner") as pipeline,
    ):
        pipeline | ReadSections(source.url) | transform
    assert output.snapshot() == before


@pytest.mark.full
def test_the_whole_job_after_paths_in_windows(source, output, index):
    """The steps that wait in the background give their results in the global window."""
    run(source.fill({"a.md": "one", "b.md": "two"}), output)
    source.fill({"a.md": "ONE", "b.md": "TWO"})
    with beam.Pipeline("FnApiRunner") as pipeline:
        paths = (
            pipeline
            | beam.Create([("a.md", 1), ("b.md", 21)])
            | beam.MapTuple(TimestampedValue)
            | beam.WindowInto(FixedWindows(10))
        )
        indexed = paths | IndexMarkdown(source.url, output.url, only=True)
        indexed.summary | SyncTarget(output.url, index.url, index.name)
    assert sorted(document["content"] for document in sections(output).values()) == ["ONE", "TWO"]
    assert index.documents() == sections(output)
    assert len(output.names("runs/")) == 2


@pytest.mark.full
def test_nothing_that_a_delivery_moves_outgrows_the_commit(source, output, index, monkeypatch):
    """A commit has a limit of its own. Here, 256 shards each have writes and deletes."""
    monkeypatch.setattr(plan, "FILES_PER_SHARD", 8)
    names = [f"{n}.md" for n in range(2000)]
    run(source.fill(dict.fromkeys(names, "# A\nold\n# B\ngone\n")), output, *index.flags)
    run(source.fill(dict.fromkeys(names, "# A\nnew\n")), output, "--max-shrink=1", "--new-settings")
    with metered() as (elements, side_inputs), beam.Pipeline("FnApiRunner") as pipeline:
        pipeline | SyncTarget(output.url, index.url, index.name)
    assert index.documents() == sections(output)
    commit = len(output.read("_state/commits/000002.json"))
    assert max(*elements.values(), *side_inputs.values()) < 1.5 * commit
