"""The first release's code, taken from this repository's history."""

import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from tests.support.runs import PROJECT

RELEASE = "d96960b"


def released_project():
    folder = Path(tempfile.gettempdir(), f"beam-markdown-{RELEASE}")
    with FileLock(f"{folder}.lock"):
        if not (folder / "setup.py").exists():
            folder.mkdir(exist_ok=True)
            archive = subprocess.check_output(["git", "archive", RELEASE], cwd=PROJECT)
            subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def released_python():
    """Starts a Python that imports the released package, and runs the code that follows."""
    return ["env", f"PYTHONPATH={released_project()}", sys.executable, "-P"]


def released_command():
    return [*released_python(), "-m", "beam_markdown"]
