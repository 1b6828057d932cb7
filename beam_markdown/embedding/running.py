"""Run a model over texts, several batches at a time."""

import random
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from beam_markdown.embedding.model import Model, ModelError, RefusedTextError
from beam_markdown.embedding.packs import text_key
from beam_markdown.embedding.plan import Plan
from beam_markdown.embedding.saving import Saver, is_finite, texts_at_risk
from beam_markdown.indexing.progress import PROGRESS

NOT_FINITE = "its vector holds values that are not numbers"
_PROGRESS_SECONDS = 1


class Outcome(Struct):
    """`refused` gives the cause for a text's key."""

    embedded: int = 0
    refused: dict[bytes, str] = {}
    problem: str = ""


def total_outcome(outcomes: Iterable[Outcome]) -> Outcome:
    total = Outcome()
    for outcome in outcomes:
        total.embedded += outcome.embedded
        total.refused |= outcome.refused
        total.problem = total.problem or outcome.problem
    return total


class Progress:
    """Tells how far this process has come. Where workers share a load, each counts its own part."""

    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0
        self._started = self._told = time.monotonic()

    def advance(self, count: int) -> None:
        self._done += count
        now = time.monotonic()
        if now - self._told >= _PROGRESS_SECONDS:
            self._told = now
            left = (now - self._started) * max(self._total - self._done, 0) / self._done
            line = f"Embedded {self._done:,} of {self._total:,} texts, about {_duration(left)} left"
            PROGRESS.info(line, extra={"line": line})


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def embed_texts(
    plan: Plan, model: Model, windows: Iterable[list[str]], needed: int, progress: Progress
) -> Outcome:
    """Embed and store the texts. `needed` counts those of the whole stage."""
    at_risk = texts_at_risk(plan, needed)
    saver, outcome = Saver(plan, most_unsaved=at_risk // 2), Outcome()
    lock, stopped = threading.Lock(), threading.Event()

    def embed(batch: list[str]) -> None:
        if stopped.is_set():
            return
        try:
            vectors = model.embed_documents(batch)
            sound = {t: v for t, v in zip(batch, vectors, strict=True) if is_finite(v)}
            saver.add(list(sound), list(sound.values()), len(batch) * model.concurrency)
            refused = {text_key(text): NOT_FINITE for text in batch if text not in sound}
        except RefusedTextError as error:
            if half := len(batch) // 2:
                embed(batch[:half])
                embed(batch[half:])
                return
            refused = {text_key(batch[0]): str(error)}
        except ModelError as error:
            outcome.problem = str(error)
            stopped.set()
            return
        with lock:
            outcome.embedded += len(batch) - len(refused)
            outcome.refused |= refused
            progress.advance(len(batch))

    def batches() -> Iterator[list[str]]:
        for window in windows:
            if stopped.is_set():
                return
            found = model.batches(window, max(1, at_risk // model.concurrency)) if window else []
            random.Random(0).shuffle(found)  # long and short texts in turn keep the forecast true
            yield from found

    pool = ThreadPoolExecutor(model.concurrency)
    pending = []
    try:
        for batch in batches():
            pending.append(pool.submit(embed, batch))
            if len(pending) > 16 * model.concurrency:
                pending.pop(0).result()
        for future in pending:
            future.result()
    finally:
        stopped.set()
        pool.shutdown(wait=False)
        saver.close()
    return outcome
