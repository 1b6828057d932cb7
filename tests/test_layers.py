import re

from tests.support.runs import PROJECT

LAYERS = [
    *("errors", "choices", "parsing", "mapping", "documents", "stores", "source", "formats"),
    *("output", "indexing", "embedding", "targets", "delivery", "search", "transforms", "cli"),
]


def test_imports_run_one_way_and_beam_stays_at_the_top():
    paths = list(PROJECT.glob("beam_markdown/*/*.py"))
    assert paths
    for path in paths:
        text, own = path.read_text(), LAYERS.index(path.parent.name)
        imported = re.findall(r"from beam_markdown(?:\.| import )(\w+)", text)
        assert all(LAYERS.index(name) <= own for name in imported), path
        assert not re.search(r"(from|import) apache_beam", text) or own >= LAYERS.index(
            "transforms"
        ), path
