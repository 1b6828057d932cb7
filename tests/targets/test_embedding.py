import apache_beam as beam
import pytest
from apache_beam.metrics import MetricsFilter
from apache_beam.ml.rag.types import Embedding

from beam_markdown import Embedder, IndexMarkdown, SyncTarget
from tests.support.indexes import search_index
from tests.support.runs import command, run, sections

pytestmark = pytest.mark.full

TEA = "# Brewing\nSteep green tea for two minutes.\n# Storing\nKeep leaves in a dark, dry tin.\n"


def sync(source, output, target, embedder, runner="FnApiRunner", **options):
    """How many texts were embedded."""
    pipeline = beam.Pipeline(runner)
    summary = (pipeline | IndexMarkdown(source.url, output.url, **options)).summary
    summary | SyncTarget(output.url, target.url, target.name, embedder=embedder)
    result = pipeline.run()
    result.wait_until_finish()
    counters = result.metrics().query(MetricsFilter().with_name("texts_embedded"))["counters"]
    return sum(counter.result for counter in counters)


def by_length(model="one", keep=lambda text: True):
    def embed(chunk):
        if keep(chunk.content.text):
            chunk.embedding = Embedding(dense_embedding=[len(chunk.content.text), 1])
            yield chunk

    return Embedder(beam.FlatMap(embed), 2, model=model)


def lengths(target):
    vectors = (document["embedding"] for document in target.documents().values())
    return sorted(int(v[1:].split(",")[0]) if isinstance(v, str) else v[0] for v in vectors)


@pytest.mark.parametrize("runner", ["FnApiRunner", "BundleBasedDirectRunner"])
def test_only_changed_text_is_embedded(source, output, target, runner):
    def step(text, model="one"):
        return sync(
            source.fill({"a.md": text}), output, target, by_length(model), runner, header_path=True
        )

    assert step("# A\n1\n# B\n22\n") == 2
    assert step("# N\n333\n# A\n1\n# B\n22\n") == 1
    assert lengths(target) == [5, 6, 7]
    assert step("# N\n333\n# B\n4444\n") == 1
    assert step("# N\n333\n# B\n4444\n") == 0
    assert step("# N\n333\n# B\n4444\n", model="two") == 2
    assert lengths(target) == [7, 8]
    command("verify", output.url, *target.flags)


def test_vectors_are_never_lost_to_other_writers(source, output, target):
    sync(source.fill({"a.md": "1", "b.md": "22"}), output, target, by_length())
    assert "would wipe" in run(source, output, *target.flags, status=1).err
    target.remove(next(iter(sections(output))))
    assert (
        "to the next run" in command("verify", output.url, *target.flags, "--repair", status=1).err
    )
    assert sync(source, output, target, by_length()) == 1
    assert lengths(target) == [1, 2]


def test_an_embedder_that_drops_texts_loses_nothing(source, output, target):
    sync(
        source.fill({"a.md": "1", "b.md": "22"}),
        output,
        target,
        by_length(keep=lambda text: text == "1"),
    )
    sync(source, output, target, by_length())
    assert lengths(target) == [1, 2]


@pytest.mark.parametrize("family", ["ml.transforms", "ml.rag"])
def test_the_real_model_on_pgvector(source, output, family):
    from apache_beam.ml.rag.embeddings.huggingface import HuggingfaceTextEmbeddings
    from apache_beam.ml.transforms.embeddings.huggingface import SentenceTransformerEmbeddings
    from sentence_transformers import SentenceTransformer

    from tests.support.model import MODEL

    model = (
        HuggingfaceTextEmbeddings(MODEL)
        if family == "ml.rag"
        else SentenceTransformerEmbeddings(MODEL, ["text"])
    )
    question = str(
        SentenceTransformer(MODEL).encode("Should the leaves be kept in a dry tin?").tolist()
    )
    with search_index("postgres") as target:

        def step(text, transform=model):
            return sync(
                source.fill({"a.md": text}), output, target, Embedder(transform, 384, model=MODEL)
            )

        def answers():
            return [
                row
                for (row,) in target.sql(
                    "SELECT anchor FROM THE_TABLE ORDER BY embedding <=> $1::vector", question
                )
            ]

        assert step(TEA) == 2
        assert step(f"# Bicycles\nOil the chain.\n{TEA}") == 1
        assert answers()[0] == "storing"
        without_storing = "# Trains\nMind the gap.\n" + TEA.partition("# Storing")[0]
        with pytest.raises(Exception, match="division by zero"):
            step(without_storing, beam.Map(lambda _: 1 / 0))
        assert step(without_storing) == 1
        assert sorted(answers()) == ["brewing", "trains"]
