"""python -m benchmarks [SUITE...] prints the tables of docs/benchmarks.md."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

from benchmarks.suites import NEED_SERVERS, SUITES
from tests.support.services import OFFLINE

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("suites", nargs="*", help=f"{SUITES} by default; also {NEED_SERVERS}")
parser.add_argument(
    "--trial", action="store_true", help="tiny inputs, only to see that it all runs"
)
os.environ.update(OFFLINE)
for suite in parser.parse_args().suites or SUITES:
    print(f"\n### {suite}\n", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        importlib.import_module(f"benchmarks.{suite}").main(Path(scratch))
