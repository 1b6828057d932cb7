"""The committed changes that a target has not been sent."""

from collections.abc import Iterator
from typing import NamedTuple

from beam_markdown.formats.layout import Layout
from beam_markdown.output import state
from beam_markdown.output.cursors import Cursor
from beam_markdown.output.folder import Output
from beam_markdown.output.pruning import pruned_through
from beam_markdown.output.state import Commit, run_file


class ChangeFile(NamedTuple):
    name: str
    layout: Layout


class Backlog(NamedTuple):
    """If it is not `whole`, earlier changes have been pruned. `growth` counts documents."""

    files: list[ChangeFile]
    is_whole: bool
    growth: int


def read_backlog(output: Output, commit: Commit, sent: int) -> Backlog:
    first = sent + 1 if sent >= commit.run else max(sent, pruned_through(output)) + 1
    files: list[ChangeFile] = []
    growth = 0
    for past in _commits(output, commit, first):
        files += (ChangeFile(name, past.layouts[past.layout]) for name in past.change_files())
        growth += past.summary.documents.add - past.summary.documents.delete
    return Backlog(files, first == sent + 1 and sent <= commit.run, growth)


def _commits(output: Output, commit: Commit, first: int) -> Iterator[Commit]:
    for run in range(first, commit.run):
        yield output.read_sealed(run_file(state.COMMITS, run), Commit)
    if first <= commit.run:
        yield commit


def is_behind(output: Output, commit: Commit, cursor: Cursor) -> bool:
    """By OUTPUT's records alone. Runs that changed nothing leave a target current."""
    backlog = read_backlog(output, commit, cursor.sent)
    return bool(not cursor.is_loaded or cursor.retry or backlog.files or not backlog.is_whole)
