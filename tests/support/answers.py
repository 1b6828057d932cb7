"""Install the wheel with its extra, and question a real site: python -m tests.support.answers.

A model wrote the questions and labelled their pages.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.embedding import EXPORT
from tests.support.runs import PROJECT
from tests.support.sites import site

HOME = "https://squidfunk.github.io/mkdocs-material/"
QUESTIONS = {
    "How do I let readers switch to a dark theme?": "setup/changing-the-colors",
    "How can I put my docs online with GitHub?": "publishing-your-site",
    "How do I show a button that copies a snippet?": "reference/code-blocks",
    "Can I draw a flowchart?": "reference/diagrams",
    "How do I ask visitors before setting cookies?": "setup/ensuring-data-privacy",
    "How do I write equations?": "reference/math",
    "Can people read the docs without an internet connection?": "setup/building-for-offline-usage",
    "How do I use my own image as the logo?": "setup/changing-the-logo-and-icons",
    "How do I keep several releases of the docs side by side?": "setup/setting-up-versioning",
    "How do I make a table sortable?": "reference/data-tables",
}


def page_of(link):
    return link.removeprefix(HOME).partition("/#")[0]


def check(folder):
    def call(*command):
        options = {"cwd": folder, "check": True, "stdout": subprocess.PIPE, "text": True}
        return subprocess.run(command, **options).stdout

    call("git", "clone", "--quiet", PROJECT, "clone")
    call("uv", "build", "--quiet", "--wheel", "--out-dir", "dist", "clone")
    call("uv", "venv", "--quiet", "--python", sys.executable, "clean")
    (wheel,) = folder.glob("dist/*.whl")
    call("uv", "pip", "install", "--quiet", "--python", "clean", f"{wheel}[embed]")
    program = ["clean/bin/python", "-I", "clean/bin/beam-markdown"]
    target = "--target=sqlite:///docs.db"
    links = ["--anchors=mkdocs", f"--link={HOME}{{page}}/#{{anchor}}"]
    print(call(*program, "run", site("mkdocs-material"), "out", "--embed", EXPORT, target, *links))
    answered = 0
    for question, page in QUESTIONS.items():
        found = [
            each["url"] for each in json.loads(call(*program, "search", question, target, "--json"))
        ]
        rank = next((at for at, link in enumerate(found, 1) if page_of(link) == page), None)
        print(f"{question} Rank {rank}: {found[(rank or 1) - 1]}")
        answered += bool(rank)
    print(f"{answered} of {len(QUESTIONS)} have their page among the five results.")
    return answered >= len(QUESTIONS) - 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not check(Path(scratch)))
