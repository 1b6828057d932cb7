import pytest

from beam_markdown.cli import run
from tests.support.indexes import search_index

SERVERS = [
    pytest.param(kind, marks=pytest.mark.full) for kind in ("postgres", "opensearch", "azure")
]
LOCAL = [
    "sqlite",
    *(pytest.param(kind, marks=pytest.mark.full) for kind in ("folder", "sqlite on Beam")),
]


@pytest.fixture(autouse=True)
def short_waits(monkeypatch, request):
    monkeypatch.setattr("beam_markdown.targets.retry.BACKOFF_SECONDS", (0.01, 0.02))
    if request.node.get_closest_marker("full"):
        monkeypatch.setattr(
            "beam_markdown.targets.azure_search.AzureSearchTarget.lag_seconds", 0.01
        )


@pytest.fixture(params=SERVERS + LOCAL)
def target(request, monkeypatch):
    """Every kind of target. The tests that take it are the conformance suite."""
    kind, _, runner = request.param.partition(" on ")
    if runner:
        monkeypatch.setattr(run, "_in_process", run._on_beam)
    with search_index(kind) as index:
        yield index


@pytest.fixture(params=SERVERS)
def server(request):
    """Those that are reached over a connection, which can break or stall."""
    with search_index(request.param) as index:
        yield index


@pytest.fixture
def postgres():
    with search_index("postgres") as index:
        yield index


@pytest.fixture
def opensearch():
    with search_index("opensearch") as index:
        yield index


@pytest.fixture
def azure():
    with search_index("azure") as index:
        yield index
