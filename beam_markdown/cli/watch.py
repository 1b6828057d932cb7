"""beam-markdown watch."""

import math
import os
import signal
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager

from msgspec.structs import replace

from beam_markdown.cli.followup import FollowupReport
from beam_markdown.cli.in_process import commit, follow
from beam_markdown.cli.job import read_job
from beam_markdown.cli.progress import showing_progress
from beam_markdown.cli.report import Report, print_report
from beam_markdown.cli.terminal import print_failure, print_message
from beam_markdown.embedding.pruning import prune_vectors
from beam_markdown.errors import BeamMarkdownError, SettingsError, UnfinishedRunError, cause_of
from beam_markdown.indexing.commit import after_commit
from beam_markdown.indexing.job import new_attempt
from beam_markdown.output.folder import Output
from beam_markdown.output.pruning import prune
from beam_markdown.output.state import Commit
from beam_markdown.source.events import FileEvents, MissedEventsError

_INTERVAL_WITH_EVENTS = 600
_INTERVAL_WITHOUT = 60
_LONGEST_RETRY_SECONDS = 60
_GRACE_SECONDS = 8  # Docker kills after 10
_RUNS_BETWEEN_PRUNES = 10
_RUNS_HELD_FOR_A_TARGET = 1000


def main(arguments: Namespace) -> int:
    if getattr(arguments, "dry_run", False):
        raise SettingsError(f"{arguments.config} sets dry_run, but `watch` always writes.")
    if arguments.keep < 0:
        raise SettingsError("--keep cannot be negative.")
    if arguments.interval is not None and not 0 < arguments.interval < math.inf:
        raise SettingsError("--interval is a number of seconds above 0.")
    stop = threading.Event()
    with _stopping_on_sigterm(stop):
        Watcher(arguments, stop).watch()
    print_message("Stopped.")
    return 0


@contextmanager
def _stopping_on_sigterm(stop: threading.Event) -> Iterator[None]:
    def give_up() -> None:
        print_message("Stopped in the middle of a run. The next one will make up for it.")
        os._exit(0)  # a run is safe to kill, and the stop was asked for

    def stop_soon() -> None:
        stop.set()
        if not ended.wait(_GRACE_SECONDS):
            give_up()

    ended = threading.Event()
    # In a thread, because the handler may have interrupted a holder of the event's lock.
    usual = signal.signal(
        signal.SIGTERM, lambda *_: threading.Thread(target=stop_soon, daemon=True).start()
    )
    try:
        yield
    finally:
        ended.set()
        signal.signal(signal.SIGTERM, usual)


class Watcher:
    """Makes runs until `stop` is set. Work that fails stays owed, and is tried again."""

    def __init__(self, arguments: Namespace, stop: threading.Event) -> None:
        self._arguments, self._stop = arguments, stop
        job, self._followup = read_job(arguments)
        self._job = replace(job, commits_if_unchanged=False)
        self._events = FileEvents(job.source, stop)
        self._names: set[str] = set()
        self._full_run_at = 0.0
        self._retry_at = math.inf
        self._retry_delay = 0.0
        self._has_started = self._is_behind = False
        self._pruned_run = self._vectors_pruned_run = 0
        self._last_error = self._why_deaf = ""

    @property
    def _interval(self) -> float:
        default = _INTERVAL_WITH_EVENTS if self._events.is_listening else _INTERVAL_WITHOUT
        return float(self._arguments.interval or default)

    def watch(self) -> None:
        with closing(self._events):
            self._attempt()
            self._has_started = True
            # From now on, other settings in OUTPUT would be somebody else's.
            self._job = replace(self._job, new_settings=False)
            print_message(
                f"Watching {self._job.source.top_url}, with a full run every {self._interval:g} s."
            )
            while self._wait():
                self._attempt()

    def _wait(self) -> bool:
        """Until there is work. Says whether to do it."""
        is_failing = self._retry_at < math.inf
        deadline = self._retry_at if is_failing else self._full_run_at
        if not self._events.is_listening:
            return not self._stop.wait(deadline - time.monotonic())
        try:
            self._names |= self._events.wait(deadline)
        except MissedEventsError:
            self._full_run_at = 0
        return not self._stop.is_set()

    def _attempt(self) -> None:
        """A run that is refused at the start has a wrong path or option, so that ends the watch."""
        try:
            is_done = self._run()
            self._last_error = ""
        except BeamMarkdownError as error:
            if not self._has_started and not isinstance(error, UnfinishedRunError):
                raise
            if str(error) != self._last_error:
                print_failure(error, is_run=True)
                print_message("Still watching, and trying again.")
            is_done, self._last_error = False, str(error)
        longest = min(_LONGEST_RETRY_SECONDS, self._interval)
        self._retry_delay = 0 if is_done else min(max(2 * self._retry_delay, 1), longest)
        self._retry_at = math.inf if is_done else time.monotonic() + self._retry_delay

    def _run(self) -> bool:
        """Says whether the target and the vectors have caught up."""
        is_full = time.monotonic() >= self._full_run_at
        if is_full:
            self._listen()
        job, was_behind = replace(self._job, attempt=new_attempt()), self._is_behind
        with showing_progress(self._arguments.debug):
            self._is_behind = True
            done = commit(job, None if is_full else sorted(self._names))
            self._names = set()
            if is_full:
                self._full_run_at = time.monotonic() + self._interval
            is_new = done.attempt == job.attempt
            followed = FollowupReport()
            try:
                if is_new or is_full or was_behind:
                    followed = follow(job, self._followup)
            finally:
                self._prune(done, is_full)
        self._is_behind = not followed.is_complete
        if is_new or not self._has_started:
            print_report(
                Report(done.summary, followed, None), job.output.url, self._arguments.json, is_new
            )
        elif self._is_behind or _sent_anything(followed):
            followed.describe(quiet=self._arguments.json)
        sys.stdout.flush()
        return not self._is_behind

    def _listen(self) -> None:
        """Comes before a full run, so that no change falls between the two."""
        if self._events.is_listening or not self._job.source.location.is_local:
            return
        try:
            self._events.listen()
        except FileNotFoundError:
            pass  # the run will say so
        except OSError as error:
            if cause_of(error) != self._why_deaf:
                self._why_deaf = cause_of(error)
                print_message(
                    f"warning: cannot hear of file changes ({self._why_deaf}), so they are found "
                    f"by a full run every {self._interval:g} s."
                )

    def _prune(self, done: Commit, is_full: bool) -> None:
        output = Output(self._job.output, based_on=done.run)
        with after_commit(self._job.output):
            if done.run >= self._pruned_run + _RUNS_BETWEEN_PRUNES:
                prune(output, done, self._arguments.keep, _RUNS_HELD_FOR_A_TARGET)
                self._pruned_run = done.run
            # This reads every document, so it waits for the runs that look at everything anyway.
            if is_full and self._has_started and done.run > self._vectors_pruned_run:
                prune_vectors(output, done)
                self._vectors_pruned_run = done.run


def _sent_anything(followed: FollowupReport) -> bool:
    target, embedding = followed.target, followed.embedding
    has_sent = target and (target.written or target.merged or target.deleted)
    return bool(has_sent or (embedding and embedding.embedded))
