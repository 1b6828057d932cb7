"""The docs' examples run, their links lead somewhere, and they name every flag."""

import re

import pytest

from beam_markdown import split_sections
from beam_markdown.cli.arguments import build_parser
from tests.support.examples import blocks, run_examples
from tests.support.released import released_project
from tests.support.runs import PROJECT

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
FULL_PAGES = ("README.md", "rag.md", "targets.md", "recipes.md")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.full] * (page.name in FULL_PAGES))
        for page in PAGES
        # .ci/check-package follows the tutorial, from the wheel, and .ci/check-engines the other.
        if blocks(page) and page.name not in ("tutorial.md", "runners.md")
    ],
)
def test_the_examples_run(page, tmp_path):
    run_examples(page, PROJECT, tmp_path)


@pytest.mark.full
def test_the_examples_of_the_first_release_still_run(tmp_path):
    release = released_project()
    pages = [page for page in (release / "README.md", *release.glob("docs/*.md")) if blocks(page)]
    assert len(pages) > 5
    for page in pages:
        run_examples(page, release, tmp_path / page.stem)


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
