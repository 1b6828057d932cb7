"""The extras can be installed beside the oldest Beam that they claim."""

import re
import subprocess
import tomllib

import pytest

from tests.support.runs import PROJECT


@pytest.mark.full
@pytest.mark.parametrize("with_dataflow", [False, True])
def test_the_extras_resolve_with_their_oldest_beam(with_dataflow, tmp_path):
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    if not with_dataflow:
        del extras["dataflow"]
    wanted = [*project["dependencies"], *(line for lines in extras.values() for line in lines)]
    wanted = "\n".join(line for line in wanted if not line.startswith("beam-markdown"))
    oldest = max(map(int, re.findall(r"apache-beam\S*?>=2\.(\d+)", wanted)))
    (tmp_path / "in.txt").write_text(f"{wanted}\napache-beam==2.{oldest}.0\n")
    result = subprocess.run(
        ["uv", "pip", "compile", "--quiet", tmp_path / "in.txt"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert f"apache-beam==2.{oldest}.0" in result.stdout
