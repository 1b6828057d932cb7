import apache_beam as beam
import pytest
from apache_beam.metrics import MetricsFilter
from apache_beam.ml.rag.types import Embedding

from beam_markdown import Embedder, IndexMarkdown, SyncTarget
from tests.support.embedding import vector_in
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
    return sorted(vector_in(document)[0] for document in target.documents().values())


@pytest.mark.parametrize("runner", ["FnApiRunner", "BundleBasedDirectRunner"])
def test_only_new_text_is_embedded(source, output, runner):
    def step(text, model="one"):
        return sync(
            source.fill({"a.md": text}), output, target, by_length(model), runner, header_path=True
        )

    with search_index("sqlite") as target:
        assert step("# A\n1\n# B\n22\n") == 2
        assert step("# N\n333\n# B\n4444\n") == 2
        assert step("# A\n1\n# N\n333\n# B\n4444\n") == 0
        assert lengths(target) == [5, 7, 8]
        assert step("# A\n1\n# N\n333\n# B\n4444\n", model="two") == 3
        command("verify", output.url, *target.flags)


def test_every_target_takes_vectors_and_repair_restores_them(source, output, target):
    files = {"a.md": "1", "b.md": "22", "copy.md": "22"}
    assert sync(source.fill(files), output, target, by_length()) == 2
    assert "would wipe" in run(source, output, *target.flags, status=1).err
    target.remove(next(iter(sections(output))))
    command("verify", output.url, *target.flags, status=1)
    command("verify", output.url, *target.flags, "--repair")
    assert lengths(target) == [1, 2, 2]
    assert sync(source.fill({"a.md": "333"}), output, target, by_length()) == 1
    assert lengths(target) == [2, 2, 3]


def test_repair_writes_no_document_without_its_vector(source, output):
    with search_index("sqlite") as target:
        sync(source.fill({"a.md": "1"}), output, target, by_length())
        run(source.fill({"b.md": "22"}), output)
        error = command("verify", output.url, *target.flags, "--repair", status=1).err
        assert "has no vector yet" in error
        assert lengths(target) == [1]
        assert sync(source, output, target, by_length()) == 1
        assert lengths(target) == [1, 2]


def test_no_side_input_is_also_a_main_input(output):
    """FnApiRunner now and then runs the steps of such a graph before their side inputs are in."""
    pipeline = beam.Pipeline("FnApiRunner")
    pipeline | SyncTarget(output.url, "sqlite:///unused.db", embedder=by_length())
    steps = pipeline.to_runner_api().components.transforms.values()
    inputs = [pair for step in steps if not step.subtransforms for pair in step.inputs.items()]
    sides = {name for tag, name in inputs if tag.startswith("python_side_input")}
    mains = {name for tag, name in inputs if not tag.startswith("python_side_input")}
    assert sides and sides.isdisjoint(mains)


def test_an_embedder_that_drops_texts_loses_nothing(source, output):
    source.fill({"a.md": "1", "b.md": "22"})
    with search_index("sqlite") as target:
        sync(source, output, target, by_length(keep=lambda text: text == "1"))
        assert lengths(target) == [1]
        assert sync(source, output, target, by_length()) == 1
        assert lengths(target) == [1, 2]


def test_an_embedder_that_dies_is_not_asked_again_for_what_it_gave(source, output):
    given = []
    source.fill({"a.md": "".join(f"# H\n{n}\n" for n in range(100))})
    dying = by_length(keep=lambda text: given.append(text) or 1 / (61 - len(given)))
    with search_index("sqlite") as target:
        with pytest.raises(Exception, match="division by zero"):
            sync(source, output, target, dying)
        assert 40 <= sync(source, output, target, by_length()) < 44
        assert len(lengths(target)) == 100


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
