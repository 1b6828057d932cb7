import re
import subprocess
import sys
from graphlib import TopologicalSorter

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


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions count too."""
    texts = {
        ".".join(path.relative_to(PROJECT).with_suffix("").parts): path.read_text()
        for path in PROJECT.glob("beam_markdown/**/*.py")
    }
    graph = {}
    for module, text in texts.items():
        imports = re.findall(r"from (beam_markdown[\w.]*) import (\([^)]*|.*)", text)
        inner = {f"{to}.{name}" for to, names in imports for name in re.findall(r"\w+", names)}
        graph[module] = texts.keys() & (inner | {to for to, _ in imports})
    order = list(TopologicalSorter(graph).static_order())  # raises on a circle
    assert order.index("beam_markdown.output.state") < order.index("beam_markdown.cli.run")


def test_a_plain_run_loads_no_heavy_library(source, output):
    script = "import sys; from beam_markdown.cli.main import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", script, "run", source.fill({"a.md": "a"}).url, output.url]
    words = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    assert {"committed", "msgspec"} <= set(words)
    assert not {"apache_beam", "numpy"} & set(words)
