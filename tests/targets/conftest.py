import pytest

from beam_markdown.delivery import sender
from tests.support.indexes import search_index


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(sender, "BACKOFF_SECONDS", (0.01, 0.02))


@pytest.fixture(params=["postgres", "opensearch", "azure"])
def target(request):
    with search_index(request.param) as index:
        yield index
