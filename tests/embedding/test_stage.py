import pickle
import random
import shutil
from unittest import mock

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.testing.util import assert_that, equal_to

from beam_markdown.embedding.packs import read_record
from beam_markdown.embedding.pruning import prune_vectors
from beam_markdown.embedding.report import EmbeddingReport
from beam_markdown.embedding.stage import embed_output
from beam_markdown.embedding.vectors import VectorStore
from beam_markdown.output.folder import Output
from beam_markdown.stores.location import locate
from beam_markdown.transforms.embedding import Embedder, EmbedSections
from tests.support.embedding import CountingModel, openai_endpoint, vector_in, vector_of
from tests.support.folders import object_store
from tests.support.runs import command, records, run, sections


def location(output):
    return locate(output.url, "OUTPUT")


def embed(output, **options):
    model = CountingModel(**options)
    report = embed_output(location(output), model)
    assert report.embedded == len(model.texts)
    return report


def prune(output):
    folder = Output(location(output))
    return prune_vectors(folder, folder.require_latest())


def pages(files, each=10):
    return {
        f"d/{n}.md": "".join(f"# H{at}\ntext {n} {at}\n" for at in range(each))
        for n in range(files)
    }


def assert_vectors_true(output, model="counting", but=()):
    texts = {
        key: d["content"] for key, d in sections(output).items() if d["content"].strip() not in but
    }
    expected = {key: vector_of(text) for key, text in texts.items() if text}
    store = VectorStore(location(output), model)
    rows = list(records(output, f"vectors/{store.folder}"))
    assert len(rows) == len(expected)
    assert {row["id"]: np.array(row["embedding"], "<f4").tobytes() for row in rows} == expected
    assert store.get([texts[key] for key in expected]) == list(expected.values())


@pytest.mark.parametrize("format", ["jsonl", "avro"])
def test_each_text_is_embedded_once_and_published(source, output, format):
    source.fill({"a.md": "# A\none\n# B\ntwo\n# C\n", "b.md": "# D\none\n"})
    run(source, output, "--format", format, "--keep-empty")
    assert embed(output) == EmbeddingReport(embedded=2, reused=1)
    assert_vectors_true(output)
    assert all(name.endswith(format) for name in output.names("vectors/"))
    before = output.snapshot()
    assert embed(output, lasts=0) == EmbeddingReport(embedded=0, reused=3)
    assert output.snapshot() == before
    assert embed(output, name="other").embedded == 2
    assert embed(output).embedded == 0


def test_renames_and_new_keys_embed_nothing(source, output):
    run(source.fill(pages(5)), output)
    embed(output)
    (source.path / "d").rename(source.path / "e")
    run(source, output, "--max-shrink", 1, "--base-url", "https://d.io", "--format", "avro")
    assert embed(output) == EmbeddingReport(embedded=0, reused=50)
    assert_vectors_true(output)


@pytest.fixture(params=["s3", "gcs", "azurite"])
def bucket(request):
    with object_store(request.param) as (make_folder, _):
        yield make_folder()


@pytest.mark.full
def test_the_vectors_can_live_in_an_object_store(source, bucket):
    for text, embedded in (("one", 21), ("two", 1)):
        with openai_endpoint() as endpoint:
            run(source.fill(pages(2) | {"a.md": text}), bucket, "--embed=openai:small")
            assert len(endpoint.take()) == embedded
    assert "Dropped 1 vector " in command("prune", bucket.url, *bucket.flags, "--keep=0").out
    found = {row["id"]: vector_in(row).tobytes() for row in records(bucket, "vectors/")}
    assert found == {key: vector_of(d["search_text"]) for key, d in sections(bucket).items()}


def test_an_edit_reads_few_vectors_and_rewrites_few_files(source, output, monkeypatch):
    # Paths decide how large the groups are, so the temporary folder's name must be no part of them.
    base_url = "--base-url=https://docs.example/"
    run(source.fill(pages(300)), output, base_url)
    embed(output)
    before = set(output.names("vectors/"))
    run(source.fill({"d/7.md": "# New\nnew\n"}), output, base_url)
    reads = mock.Mock(wraps=read_record)
    for module in ("packs", "vectors"):
        monkeypatch.setattr(f"beam_markdown.embedding.{module}.read_record", reads)
    assert embed(output).embedded == 1
    assert 0 < reads.call_count < 750
    after = set(output.names("vectors/"))
    assert len(after - before) <= 2 < len(after) // 2
    assert_vectors_true(output)


def test_a_load_goes_on_where_the_model_failed(source, output):
    run(source.fill(pages(30)), output)
    first = embed(output, lasts=200)
    assert not first.is_complete and not first.refused
    assert "the model is down" in str(first)
    assert first.missing == 300 - first.embedded > 0
    assert embed(output) == EmbeddingReport(embedded=first.missing, reused=first.embedded)
    assert_vectors_true(output)


def test_a_refused_text_holds_back_no_other(source, output):
    run(source.fill(pages(5) | {"d/3.md": "# A\npoison\n# B\nfine\n"}), output)
    for embedded in (41, 0):
        report = embed(output)
        assert (report.embedded, report.missing, report.is_complete) == (embedded, 1, False)
        assert "d/3.md: a text was not embedded: it is poison" in str(report)
        assert_vectors_true(output, but=["poison"])


@pytest.mark.parametrize("damage", ["packs", "indexes", "checkpoint", "published", "a byte"])
def test_damage_costs_only_what_was_lost(source, output, damage):
    run(source.fill(pages(3)), output)
    embed(output)
    store = VectorStore(location(output), "counting")
    state = output.path / "_state/vectors" / store.folder
    if damage == "published":
        shutil.rmtree(output.path / "vectors")
    elif damage == "checkpoint":
        (state / "checkpoint.json").write_text("{")
    elif damage == "a byte":
        (pack,) = (state / "packs").iterdir()
        pack.write_bytes(pack.read_bytes()[:-1] + b"\xff")
        assert store.get([d["content"] for d in sections(output).values()]).count(None) == 1
    else:
        shutil.rmtree(state / damage, ignore_errors=True)
    assert embed(output).embedded == {"packs": 30, "a byte": 1}.get(damage, 0)
    assert_vectors_true(output)


def test_random_edits_embed_exactly_the_new_texts(source, output):
    rng, known = random.Random(1), set()
    for _ in range(8):
        for name in rng.sample("abcdef", 3):
            words = [rng.randrange(60) for _ in range(rng.randrange(1, 9))]
            source.write(f"{name}.md", "".join(f"# H\ntext {word}\n" for word in words))
        run(source, output, "--max-shrink", 1)
        texts = {document["content"] for document in sections(output).values()}
        assert embed(output).embedded == len(texts - known)
        known |= texts
        if rng.random() < 0.5:
            assert prune(output) == len(known - texts)
            known = texts
        assert_vectors_true(output)


def test_prune_spares_the_vectors_of_a_newer_run(source, output):
    run(source.fill({"a.md": "one"}), output)
    folder = Output(location(output))
    older = folder.require_latest()
    run(source.fill({"b.md": "two"}), output)
    embed(output)
    assert prune_vectors(Output(location(output)), older) == 0
    assert_vectors_true(output)


def test_pickling_does_not_rename_a_layout(source, output):
    """Else `prune` would take the files that Beam's workers published for stale ones."""
    run(source.fill(pages(1)), output)
    ((name, layout),) = Output(location(output)).require_latest().layouts.items()
    assert pickle.loads(pickle.dumps(layout)).id == layout.id == name


def beam_embedder():
    from apache_beam.ml.rag.types import Embedding

    def embed_chunk(chunk):
        if "poison" not in chunk.content.text:
            values = np.frombuffer(vector_of(chunk.content.text), "<f4").tolist()
            chunk.embedding = Embedding(dense_embedding=values)
            yield chunk

    return Embedder(beam.FlatMap(embed_chunk), 16, model="beam")


@pytest.mark.full
@pytest.mark.parametrize("runner", ["FnApiRunner", "BundleBasedDirectRunner"])
@pytest.mark.parametrize("make", [CountingModel, beam_embedder])
def test_the_transform_embeds_each_text_once(source, output, runner, make):
    run(source.fill(pages(4) | {"copy.md": "text 1 1\n", "bad.md": "poison"}), output)
    embedder = make()
    with beam.Pipeline(runner) as pipeline:
        reports = pipeline | EmbedSections(output.url, embedder)
        counts = reports | beam.Map(lambda r: (r.embedded, r.reused, r.refused[0].path[-6:]))
        assert_that(counts, equal_to([(40, 1, "bad.md")]))
    assert_vectors_true(output, getattr(embedder, "model", "counting"), but=["poison"])


@pytest.mark.full
@pytest.mark.parametrize("runner", ["FnApiRunner", "BundleBasedDirectRunner"])
def test_the_transform_does_nothing_without_an_element(output, runner):
    with beam.Pipeline(runner) as pipeline:
        reports = pipeline | beam.Create([]) | EmbedSections(output.url, CountingModel())
        assert_that(reports, equal_to([]))
    assert not output.path.exists()
