"""Runs the commands and snippets of the docs, but not `text` or `sql`: those need a cloud."""

import json
import os
import re
import shutil
import subprocess
import sys
import uuid
from contextlib import nullcontext
from pathlib import Path

import pytest

from beam_markdown import split_sections
from beam_markdown.cli.arguments import build_parser
from tests.support.indexes import search_index
from tests.support.runs import PROJECT

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
NEED_SERVERS = ("rag.md", "targets.md")
# These set up environments, or are CI and the benchmarks themselves.
RUN_BY_CI = ("make ", "pip ", ".ci/", "python -m tests.support", "python -m benchmarks", "source ")


def blocks(page):
    found = re.findall(r"(?ms)^```(sh|console|python)\n(.*?)^```", page.read_text())
    return [(kind, code) for kind, code in found if not code.startswith(RUN_BY_CI)]


def json_values(text):
    text = text.strip()
    while text:
        value, end = json.JSONDecoder().raw_decode(text)
        yield value
        text = text[end:].lstrip()


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.full] * (page.name in NEED_SERVERS))
        for page in PAGES
        if blocks(page)
    ],
)
def test_the_examples_run(page, tmp_path):
    for folder in ("sample", "pipelines"):
        shutil.copytree(PROJECT / folder, tmp_path / folder)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with search_index("postgres") if page.name in NEED_SERVERS else nullcontext() as server:
        if server:
            server.sql(f"CREATE DATABASE {(database := f'd{uuid.uuid4().hex}')}")
            environment["DATABASE_URL"] = server.direct_url.removesuffix("postgres") + database
        for kind, code in blocks(page):
            shown = None
            if kind == "console":
                code, shown = code.removeprefix("$ ").split("\n", 1)
            command = [sys.executable, "-c", code] if kind == "python" else ["bash", "-ec", code]
            result = subprocess.run(
                command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=240
            )
            assert result.returncode == 0, (code, result.stderr[-2000:])
            if shown:
                assert list(json_values(result.stdout)) == list(json_values(shown))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        assert not anchor or anchor in [
            s.anchor for s in split_sections(path.read_text(), keep_empty=True)
        ]


def test_every_flag_is_documented():
    commands = build_parser()._subparsers._group_actions[0].choices.values()
    flags = set(re.findall(r"--[\w-]+", "".join(command.format_help() for command in commands)))
    documented = set(re.findall(r"--[\w-]+", "".join(page.read_text() for page in PAGES)))
    assert flags - documented <= {"--help"}
