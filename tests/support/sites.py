"""Real documentation sites and questions, unpacked once."""

import hashlib
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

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
