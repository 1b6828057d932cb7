"""Real documentation sites and questions, unpacked once."""

import hashlib
import json
import subprocess
import tempfile
from difflib import SequenceMatcher
from pathlib import Path

from filelock import FileLock

from beam_markdown import split_sections
from tests.support.runs import REFERENCE

# Each site, and the --anchors that fits it.
SITES = {
    "jekyll": "github",
    "mkdocs-material": "mkdocs",
    "redux-toolkit": "github",
    "vitepress": "vitepress",
}


def unpacked(name):
    archive = REFERENCE / name
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()[:12]
    folder = Path(tempfile.gettempdir(), f"reference-{digest}")
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            partial = Path(tempfile.mkdtemp())
            subprocess.run(["tar", "-xf", archive, "-C", partial], check=True)
            partial.rename(folder)
    return folder


def site(name):
    return unpacked("sites/sites.tar.xz") / "sites" / name


def pages(folder):
    """The text of each Markdown file, by its path below the folder."""
    paths = sorted(p for p in folder.rglob("*") if p.suffix in (".md", ".mdx", ".markdown"))
    return {str(path.relative_to(folder)): path.read_bytes().decode("utf-8-sig") for path in paths}


def compare_headings(name):
    """How many of a site's headings we find with its own anchor, those missed, those invented.

    The site's list also has the headings in quotes, lists and HTML, which are not ours to find.
    """
    found, missed, invented = 0, [], []
    answers = json.loads(site(f"{name}.json").read_text())
    for file, text in pages(site(name)).items():
        sections = split_sections(text, file_name=file, keep_empty=True, anchors=SITES[name])
        ours = [section for section in sections if section.headers]
        theirs = answers[file]
        matcher = SequenceMatcher(
            None,
            [(len(section.headers), section.anchor) for section in ours],
            [(heading["level"], heading["id"]) for heading in theirs],
            autojunk=False,
        )
        for action, a, b, c, d in matcher.get_opcodes():
            if action == "equal":
                found += b - a
            else:
                missed += [(file, heading) for heading in theirs[c:d]]
                invented += [(file, s.headers[-1], s.anchor) for s in ours[a:b]]
    return found, missed, invented
