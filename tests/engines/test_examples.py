"""The examples on Prism itself. In other tests, Beam's default runner falls back to Python's."""

import os
import subprocess
import sys

import pytest

from tests.support.engines import default_runner
from tests.support.examples import run_examples
from tests.support.folders import DiskFolder
from tests.support.runs import PROJECT, records, sections, split

pytestmark = pytest.mark.engines


@pytest.mark.parametrize("page", ["runners.md", "python.md"])
def test_the_docs(page, tmp_path):
    run_examples(PROJECT / "docs" / page, PROJECT, tmp_path)
    assert (tmp_path / ".home/prism-ran").exists()
    assert list(sections(DiskFolder(tmp_path / "out"))) != []


def test_the_pipeline_of_public_parts(source, tmp_path):
    environment = os.environ | default_runner(tmp_path / "home")
    first, second = (DiskFolder(tmp_path / name, create=False) for name in ("first", "second"))
    script = [sys.executable, PROJECT / "pipelines/changes_to_avro.py", "--runner=PrismRunner"]
    source.fill({"a.md": "# Edited\none\n# Cut\ntwo\n"})
    subprocess.run([*script, source.url, first.url], env=environment, check=True, timeout=120)
    source.fill({"a.md": "# Edited\n1\n"})
    last = f"--last={first.url}"
    subprocess.run(
        [*script, source.url, second.url, last], env=environment, check=True, timeout=120
    )
    assert list(sections(second).values()) == split(source.url)
    assert sorted(change["action"] for change in records(second, "changes/")) == [
        "delete",
        "update",
    ]
