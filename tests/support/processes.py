"""Act on a command while it runs."""

import signal
import subprocess
import time
from contextlib import contextmanager

INTERRUPTED = "Interrupted. It is safe to run the command again.\n"


@contextmanager
def started(*command):
    # A shell's background jobs ignore SIGINT, which children inherit unless we handle it.
    # `preexec_fn` cannot do this: it forks, and gRPC's fork handlers may abort the child.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    finally:
        signal.signal(signal.SIGINT, inherited)
    with process:
        try:
            yield process
        finally:
            process.kill()


def eventually(find, process=None, pause=0.002):
    """What `find` returns once that is true. Fails with the process's last words if it ends."""
    deadline = time.monotonic() + 60
    while True:
        status = process and process.poll()
        if found := find():
            return found
        assert status is None, f"it ended with status {status}: {process.stderr.read()}"
        assert time.monotonic() < deadline, "it did not happen within a minute"
        time.sleep(pause)
