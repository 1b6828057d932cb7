"""An OUTPUT and an index that the first release wrote go on working."""

import re
import subprocess
import sys

import pytest

from tests.support.deliveries import assert_in_step, sent
from tests.support.released import released_command, released_python
from tests.support.runs import run, sections

pytestmark = pytest.mark.full

FILES = {"a.md": "# A\none\n## B\ntwo\n", "b.md": "# C\nthree\n", "c.md": "four\n"}
# It prints each text that it embeds, and uses only what the first release documented.
PIPELINE = """
import sys
import apache_beam as beam
from apache_beam.ml.rag.types import Embedding
from beam_markdown import Embedder, IndexMarkdown, SyncTarget

def embed(chunk):
    print("embedded", chunk.content.text.split()[-1])
    chunk.embedding = Embedding(dense_embedding=[1.0, 2.0, float(len(chunk.content.text))])
    return chunk

source, output, url, name = sys.argv[1:]
embedder = Embedder(beam.Map(embed), dimensions=3, model="lengths")
with beam.Pipeline("FnApiRunner") as pipeline:
    indexed = pipeline | IndexMarkdown(source, output, header_path=True)
    report = indexed.summary | SyncTarget(output, url, name, embedder=embedder)
    report | beam.Map(lambda done: done.require_complete())
"""


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    assert result.returncode == 0, (command, result.stderr[-3000:])
    return result.stdout


def test_right_documents_are_not_sent_again(source, output, server):
    output_of(*released_command(), "run", source.fill(FILES).url, output.url, *server.flags)
    assert sent(run(source, output, *server.flags)) == {}
    source.fill({"b.md": "# C\nedited\n"}).delete("c.md")
    result = run(source, output, *server.flags)
    assert sent(result) == {"written": 1, "deleted": 1}
    assert not result.summary["target"]["reconciled"]
    assert len([name for name in output.names("_state/") if "targets/" in name]) == 1
    assert_in_step(output, server)


def test_rows_that_the_release_left_behind_are_deleted(source, output, postgres):
    old = released_command()
    output_of(*old, "run", source.fill(FILES).url, output.url)
    output_of(*old, "verify", output.url, "--repair", *postgres.flags)
    source.delete("c.md")
    output_of(*old, "run", source.url, output.url, *postgres.flags)
    assert len(postgres.documents()) == len(sections(output)) + 1
    assert sent(run(source, output, *postgres.flags)) == {"deleted": 1}


@pytest.mark.parametrize("kind", ["postgres", "azure"])
def test_nothing_is_embedded_again(source, output, kind, request):
    index = request.getfixturevalue(kind)

    def embedded(*python):
        printed = output_of(*python, "-c", PIPELINE, source.url, output.url, index.url, index.name)
        return sorted(re.findall(r"embedded (\w+)", printed))

    source.fill(FILES)
    assert embedded(*released_python()) == ["four", "one", "three", "two"]
    vectors = {key: document["embedding"] for key, document in index.documents().items()}
    assert embedded(sys.executable) == []
    assert {key: document["embedding"] for key, document in index.documents().items()} == vectors
    source.fill({"b.md": "# C\nedited\n", "renamed.md": FILES["a.md"]}).delete("a.md")
    assert embedded(sys.executable) == ["edited"]
    assert index.documents().keys() == sections(output).keys()
