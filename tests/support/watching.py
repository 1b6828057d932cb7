"""A `watch` in a process of its own."""

import json
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.processes import eventually
from tests.support.runs import PROJECT, records, split

# An outage is to outlast the retries of one delivery, without the test waiting that long.
_CHILD = """
import sys
from beam_markdown.cli.main import main
from beam_markdown.targets import retry
retry.BACKOFF_SECONDS = (0.05,)
exec(sys.argv[1])
sys.exit(main(sys.argv[2:]))
"""


class Watch:
    def __init__(self, process, folder):
        self.process, self._folder = process, folder

    @property
    def messages(self):
        return (self._folder / "err").read_text()

    @property
    def runs(self):
        return list(map(json.loads, (self._folder / "out").read_text().split("\n")[:-1]))

    @property
    def megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) / 1024

    def until(self, holds):
        def check():
            assert self.process.poll() is None, self.messages
            return holds()

        return eventually(check, pause=0.05)

    def until_true_to(self, source, output):
        expected = {document["id"]: document for document in split(source.url, *source.flags)}
        self.until(lambda: {d["id"]: d for d in records(output, "sections/")} == expected)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(30)


@contextmanager
def watching(source, output, *flags, prelude=""):
    arguments = ["watch", source.url, output.url, "--json", *source.flags, *flags]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with open(folder / "out", "w") as out, open(folder / "err", "w") as err:
            command = [sys.executable, "-c", _CHILD, prelude, *arguments]
            process = subprocess.Popen(command, stdout=out, stderr=err, cwd=PROJECT)
        with process:
            try:
                watch = Watch(process, folder)
                watch.until(lambda: "Watching" in watch.messages)
                yield watch
            finally:
                process.kill()
