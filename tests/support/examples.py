"""Run the commands and snippets of a docs page, but not `text` or `sql`: those need a cloud."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import uuid
from contextlib import nullcontext
from pathlib import Path

from tests.support.engines import default_runner
from tests.support.indexes import search_index
from tests.support.runs import PROJECT
from tests.support.services import running

# These set up environments, or are CI and the benchmarks themselves.
RUN_BY_CI = ("make ", "pip ", ".ci/", "python -m tests.support", "python -m benchmarks", "source ")


def blocks(page):
    found = re.findall(r"(?ms)^```(sh|console|python)\n(.*?)^```", page.read_text())
    return [(kind, code) for kind, code in found if not code.startswith(RUN_BY_CI)]


def run_examples(page, project, folder, programs=Path(sys.executable).parent):
    """In `folder`, on copies of the project's sample and pipelines."""
    for name in ("sample", "pipelines"):
        shutil.copytree(project / name, folder / name)
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    environment |= default_runner(folder / ".home")
    needs_server = any("DATABASE_URL" in code for _, code in blocks(page))
    with search_index("postgres") if needs_server else nullcontext() as server:
        if server:
            server.sql(f"CREATE DATABASE {(database := f'd{uuid.uuid4().hex}')}")
            environment["DATABASE_URL"] = server.direct_url.removesuffix("postgres") + database
        for kind, code in blocks(page):
            shown = None
            if kind == "console":
                code, shown = code.removeprefix("$ ").split("\n", 1)
            command = ["python", "-c", code] if kind == "python" else ["bash", "-ec", code]
            result = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True, timeout=400
            )
            assert result.returncode == 0, (code, result.stderr[-2000:])
            if shown:
                _assert_as_shown(result.stdout, shown)


def _assert_as_shown(printed, shown):
    """JSON may be laid out otherwise. In other text, `...` stands for anything."""
    if shown.startswith("{"):
        assert list(_json_values(printed)) == list(_json_values(shown))
    else:
        pattern = ".*".join(map(re.escape, shown.strip().split("...")))
        assert re.fullmatch(pattern, printed.strip(), re.DOTALL), (printed, shown)


def _json_values(text):
    text = text.strip()
    while text:
        value, end = json.JSONDecoder().raw_decode(text)
        yield value
        text = text[end:].lstrip()


if __name__ == "__main__":  # PAGE PROGRAMS, where the second is an environment's bin folder
    with running("postgres"), tempfile.TemporaryDirectory() as scratch:
        run_examples(Path(sys.argv[1]), PROJECT, Path(scratch), sys.argv[2])
