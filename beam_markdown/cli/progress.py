"""One line of progress, on a terminal only."""

import logging
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SHARD_DONE = re.compile(r"shard done: (\d+) of (\d+) files").search
_CLEAR_LINE = "\r\x1b[K"


class _Progress(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._began = time.monotonic()
        self._done = self._total = 0

    def emit(self, record: logging.LogRecord) -> None:
        if counts := _SHARD_DONE(record.getMessage()):
            self._done += int(counts[1])
            self._total = int(counts[2])

    def draw(self) -> None:
        step = "Working"
        if self._done:
            step = f"{self._done:,} of {self._total:,} files ({self._done / self._total:.0%})"
            step += ", committing" * (self._done >= self._total)
        sys.stderr.write(f"{_CLEAR_LINE}{step}, {time.monotonic() - self._began:.0f} s")
        sys.stderr.flush()


@contextmanager
def showing_progress() -> Iterator[None]:
    """Files are counted from the job's log, so only where it runs in this process."""
    if not sys.stderr.isatty():
        yield
        return
    progress, stop = _Progress(), threading.Event()
    logger = logging.getLogger("beam_markdown.progress")
    logger.addHandler(progress)
    logger.setLevel(logging.INFO)
    logger.propagate = False

    def redraw() -> None:
        while not stop.wait(0.2):
            progress.draw()

    painter = threading.Thread(target=redraw, daemon=True)
    painter.start()
    try:
        yield
    finally:
        stop.set()
        painter.join()
        logger.removeHandler(progress)
        sys.stderr.write(_CLEAR_LINE)
