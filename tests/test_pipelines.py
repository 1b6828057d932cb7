"""Every job in pipelines/, run as its users run it."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.engines import default_runner
from tests.support.folders import DiskFolder
from tests.support.indexes import search_index
from tests.support.runs import PROJECT, records, sections, split

SAMPLE = PROJECT / "sample"


@pytest.fixture(autouse=True)
def _offline_runner(tmp_path, monkeypatch):
    for name, value in default_runner(tmp_path / "home").items():
        monkeypatch.setenv(name, value)


def python(*arguments, **details):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=240,
        **{"cwd": PROJECT} | details,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result


def test_read_sections():
    assert f"2 {SAMPLE}/tea.md" in python("pipelines/read_sections.py", SAMPLE).stdout


def test_compare_folders(source):
    shutil.copytree(SAMPLE, source.path, dirs_exist_ok=True)
    source.write("tea.md", "# Tea\nWarm the cups.\n")
    found = python("pipelines/compare_folders.py", SAMPLE, source.url).stdout
    assert found == "update /tea.md\ndelete /tea.md\n"


@pytest.mark.full
def test_changes_to_avro(source, tmp_path):
    first, second = (DiskFolder(tmp_path / name, create=False) for name in ("first", "second"))
    source.fill({"a.md": "# Same\none\n# Edited\ntwo\n# Cut\nthree\n", "gone.md": "four"})
    python("pipelines/changes_to_avro.py", source.url, first.url)
    assert [change["action"] for change in records(first, "changes/")] == ["add"] * 4
    old = {document["content"]: key for key, document in sections(first).items()}

    source.fill({"a.md": "# Same\none\n# Edited\n2\n", "new.md": "five"}).delete("gone.md")
    python("pipelines/changes_to_avro.py", source.url, second.url, "--last", first.url)
    assert sections(second) == {document["id"]: document for document in split(source.url)}
    new = {document["content"]: key for key, document in sections(second).items()}
    assert sorted((c["action"], c["id"]) for c in records(second, "changes/")) == sorted(
        [
            ("add", new["five"]),
            ("update", old["two\n"]),
            ("delete", old["three\n"]),
            ("delete", old["four"]),
        ]
    )


@pytest.mark.full
def test_sections_to_parquet(tmp_path):
    import pyarrow.parquet

    python("pipelines/sections_to_parquet.py", SAMPLE, tmp_path / "table/part")
    rows = pyarrow.parquet.read_table(tmp_path / "table").to_pylist()
    found = {row["id"]: row | {"front_matter": json.loads(row["front_matter"])} for row in rows}
    assert found == {document["id"]: document for document in split(SAMPLE)}


def test_the_backfill_and_its_template_take_the_same_parameters(output):
    flags = [f"--source={SAMPLE}", f"--output={output.url}", "--runner=FnApiRunner"]
    python("pipelines/dataflow/backfill.py", *flags)
    assert list(sections(output).values()) == split(SAMPLE)
    usage = python("pipelines/dataflow/backfill.py", "--help").stdout
    metadata = json.loads((PROJECT / "pipelines/dataflow/metadata.json").read_text())
    assert {p["name"] for p in metadata["parameters"]} == set(re.findall(r"--(\w+) [A-Z]", usage))


@pytest.mark.full
def test_beam_yaml(output):
    variables = json.dumps({"source": str(SAMPLE), "output": output.url})
    flags = ["--yaml_pipeline_file=pipelines/sections.yaml", f"--jinja_variables={variables}"]
    log = python("-m", "apache_beam.yaml.main", *flags).stderr
    assert '{"title": "Tea", "anchor": "green", "line": 5}' in log
    assert '"add": 8' in log
    assert len(sections(output)) == 8


@pytest.mark.full
def test_rag_chunks():
    found = python("pipelines/rag_chunks.py", SAMPLE / "tea.md").stdout
    assert found.splitlines() == [f"{d['id']} 384" for d in split(SAMPLE / "tea.md")]


@pytest.mark.full
def test_pgvector(output):
    with search_index("postgres") as target:
        assert (
            "8 written"
            in python(
                "pipelines/pgvector_index.py", SAMPLE, output.url, target.url, target.name
            ).stdout
        )
        found = python(
            "pipelines/pgvector_query.py",
            target.url,
            target.name,
            "What container keeps tea fresh?",
        )
    assert found.stdout.splitlines()[0] == f"{SAMPLE}/storage.md#containers lines 11-11"


DATAFLOW = [
    *("--runner=DataflowRunner", "--project=p-1", "--region=us-central1", "--job_name=t"),
    *("--no_auth", "--dataflow_endpoint=http://localhost:9"),
]


@pytest.mark.full
def test_the_command_builds_a_dataflow_graph_offline(tmp_path):
    flags = [*DATAFLOW, f"--temp_location={tmp_path}", f"--template_location={tmp_path}/job.json"]
    result = python("-m", "beam_markdown", "run", "gs://b/docs", "gs://b/out", *flags)
    assert "Nothing was run" in result.stderr
    assert json.loads((tmp_path / "job.json").read_text())["name"] == "t"
