"""The real corpus at its two dates, unpacked once."""

import hashlib
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

from tests.support.runs import REFERENCE


def corpus(date):
    archive = REFERENCE / f"corpus/{date}.tar.xz"
    folder = Path(
        tempfile.gettempdir(), f"corpus-{hashlib.sha256(archive.read_bytes()).hexdigest()[:12]}"
    )
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            unpacked = Path(tempfile.mkdtemp())
            subprocess.run(["tar", "-xf", archive, "-C", unpacked], check=True)
            unpacked.rename(folder)
    return folder / date


def corpus_texts(dates=("before", "after")):
    """Each distinct text once."""
    paths = (path for date in dates for path in sorted(corpus(date).rglob("*.md")))
    return list(dict.fromkeys(path.read_bytes().decode("utf-8-sig") for path in paths))
