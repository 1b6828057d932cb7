"""The makers' client, against a stand-in on loopback."""

import subprocess

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions

from beam_markdown import SyncTarget
from beam_markdown.embedding.models import load_model
from tests.support.embedding import (
    KEY,
    assert_index_has_vectors,
    openai_endpoint,
    search_texts,
    vector_of,
)
from tests.support.folders import object_store
from tests.support.indexes import search_index
from tests.support.runs import COMMAND, run

pytestmark = pytest.mark.full

EMBED = "--embed=openai:small"
LIMITED = (429, {"error": {"message": "slow down", "code": "rate_limit_exceeded"}})


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setattr("beam_markdown.embedding.openai_model._FIRST_PAUSE_SECONDS", 0.001)
    with openai_endpoint() as serving:
        yield serving


@pytest.mark.parametrize("sends_floats", [False, True])
def test_each_text_gets_its_own_vector(endpoint, sends_floats):
    endpoint.sends_floats = sends_floats
    texts = ["green tea", "緑茶", "black tea"]
    assert load_model("openai:small").embed_documents(texts) == list(map(vector_of, texts))
    ((path, headers, request),) = endpoint.requests
    assert (path, request["model"]) == ("/v1/embeddings", "small")
    assert headers["Authorization"] == f"Bearer {KEY}"


def test_azure_is_asked_for_the_deployment(endpoint, monkeypatch):
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", endpoint.url)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    assert load_model("openai:mine").embed_question("tea") == vector_of("tea")
    ((path, headers, _),) = endpoint.requests
    assert path.startswith("/openai/deployments/mine/embeddings?api-version=")
    assert headers["api-key"] == "azure-key"


def test_a_server_of_ones_own_needs_no_key(endpoint, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert load_model("openai:nomic-embed-text").dimensions == 16


def test_stored_vectors_are_found_with_the_pipelines_storage_options(source, endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")  # where a client without them goes
    with object_store("s3") as (new_folder, _), search_index("sqlite") as target:
        run(source.fill({"a.md": "one"}), output := new_folder(), EMBED)
        endpoint.requests.clear()
        with beam.Pipeline("FnApiRunner", PipelineOptions(output.flags)) as pipeline:
            pipeline | SyncTarget(output.url, target.url, target.name, embedder="openai:small")
        assert not endpoint.requests
        assert_index_has_vectors(target, output)


def test_requests_stay_within_the_limits_in_any_script(endpoint):
    texts = [f"{n} {'𠀀' * 1990}" for n in range(100)] + list(map(str, range(5000)))
    batches = load_model("openai:small").batches(texts, 10**6)
    assert sorted(text for batch in batches for text in batch) == sorted(texts)
    assert max(map(len, batches)) <= 2048
    assert max(len("".join(batch).encode()) for batch in batches) <= 300_000


def test_a_long_section_is_cut_to_fit(source, output, endpoint):
    run(source.fill({"a.md": " ".join(map(str, range(5000)))}), output, EMBED)
    assert len(texts := endpoint.take()) > 10
    assert max(map(len, texts)) <= 2000


def test_rate_limits_are_waited_out(source, output, endpoint):
    run(source.fill({"a.md": "one"}), output, EMBED)
    endpoint.faults += [LIMITED] * 15 + [(503, {})]
    assert run(source.fill({"a.md": "two"}), output, EMBED).summary["embedding"]["embedded"] == 1
    assert not endpoint.faults


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((429, {"error": {"message": "no quota", "code": "insufficient_quota"}}), "no quota"),
        ((404, {"error": {"message": "no such model"}}), "no such model"),
        ((400, {"error": {"message": "no such model"}}), "refuses every text"),
        ((503, {"error": {"message": "overloaded"}}), "overloaded"),
        ((200, b"<html>"), "did not answer with a vector for each text"),
        ((200, {"data": []}), "did not answer with a vector for each text"),
    ],
)
def test_an_endpoint_that_cannot_work_is_soon_given_up(source, output, endpoint, answer, message):
    run(source.fill({"a.md": "one"}), output, EMBED)
    endpoint.faults += [answer] * 1000
    source.fill({f"{n}.md": f"text {n}" for n in range(300)})
    assert message in run(source, output, EMBED, status=1).err
    assert len(endpoint.faults) > 960


def test_a_refused_text_holds_back_no_other(source, output, endpoint):
    source.fill({f"{n}.md": f"text {n}" for n in range(50)} | {"bad.md": "poison"})
    with search_index("sqlite") as target:
        error = run(source, output, EMBED, *target.flags, status=1).err
        assert "bad.md: a text was not embedded" in error and "too long" in error
        assert sorted(endpoint.take()) == sorted(search_texts(output) - {"bad\n\npoison"})
        assert len(target.documents()) == 50
        run(source.fill({"bad.md": "cured"}), output, EMBED, *target.flags)
        assert endpoint.take() == ["bad\n\ncured"]
        assert_index_has_vectors(target, output)


@pytest.mark.parametrize("flags", [[], ["--runner=FnApiRunner"]])
def test_the_key_reaches_no_log_and_no_file(source, output, endpoint, tmp_path, flags):
    def printed(text):
        arguments = ["run", source.fill({"a.md": text}).url, output.url, EMBED, "--debug", *flags]
        target = f"--target=sqlite:///{tmp_path}/docs.db"
        result = subprocess.run([*COMMAND, *arguments, target], capture_output=True, text=True)
        return result.stdout + result.stderr

    log = printed("one")
    assert "1 text embedded" in log
    endpoint.faults += [(401, {"error": {"message": f"Incorrect API key provided: {KEY}"}})] * 9
    log += printed("two")
    assert "Incorrect API key provided: ***" in log
    assert KEY not in log
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in files if KEY.encode() in path.read_bytes()]
