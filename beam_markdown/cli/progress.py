"""One line of progress, on a terminal only."""

import logging
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from beam_markdown.indexing.progress import BATCH_SENT, PROGRESS, SHARD_DONE

# The second relays, as text, what worker processes log.
_LOGGERS = (PROGRESS, logging.getLogger("apache_beam.runners.portability.local_job_service"))
_FIND_SHARD, _FIND_BATCH = (
    re.compile(message.replace("%d", r"(\d+)")).search for message in (SHARD_DONE, BATCH_SENT)
)
_FIND_EMBEDDED = re.compile(r'(?:^|(?<=message: "))Embedded [^"\n]*').search
_CLEAR_LINE = b"\r\x1b[K"


class _Progress(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._began = time.monotonic()
        self._done = self._total = self._sent = 0
        self._step = ""

    def emit(self, record: logging.LogRecord) -> None:
        if line := getattr(record, "line", None):
            self._step = line
        elif embedded := _FIND_EMBEDDED(record.getMessage()):
            self._step = embedded[0]
        elif counts := _FIND_SHARD(record.getMessage()):
            self._done += int(counts[1])
            self._total = int(counts[2])
        elif counts := _FIND_BATCH(record.getMessage()):
            self._sent += int(counts[1])
            self._step = f"Committed; {self._sent:,} items sent to the target"

    def line(self) -> str:
        step = self._step or "Working"
        if self._done and not self._step:
            share = self._done / max(self._total, self._done)
            step = f"{self._done:,} of {self._total:,} files ({share:.0%})"
            step += ", committing" * (self._done >= self._total)
        return f"{step}, {time.monotonic() - self._began:.0f} s"


@contextmanager
def showing_progress(debug: bool) -> Iterator[None]:
    """Files are counted from the job's log, so only where it runs on this machine."""
    if debug or not sys.stderr.isatty():
        yield
        return
    progress, stop = _Progress(), threading.Event()
    terminal = os.dup(sys.stderr.fileno())  # stderr itself may be closed to the workers' chatter
    for logger in _LOGGERS:
        logger.addHandler(progress)
        logger.setLevel(logging.INFO)
        logger.propagate = False

    def redraw() -> None:
        while not stop.wait(0.2):
            os.write(terminal, _CLEAR_LINE + progress.line().encode())

    painter = threading.Thread(target=redraw, daemon=True)
    painter.start()
    try:
        yield
    finally:
        stop.set()
        painter.join()
        for logger in _LOGGERS:
            logger.removeHandler(progress)
        os.write(terminal, _CLEAR_LINE)
        os.close(terminal)
