"""A command's run in this process, with errors that say whether it committed."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from beam_markdown.cli.followup import Followup, FollowupReport
from beam_markdown.cli.outcome import telling_of_commit
from beam_markdown.cli.report import Report, stale_documents
from beam_markdown.errors import BeamMarkdownError, UnforeseenError
from beam_markdown.indexing.commit import after_commit, change_files, read_changes
from beam_markdown.indexing.job import Job, new_attempt
from beam_markdown.indexing.local import run_in_process
from beam_markdown.output.state import Commit
from beam_markdown.stores.location import Location


def commit(job: Job, names: list[str] | None) -> Commit:
    """A partial run over `names`, or a full one if that is None."""
    job = replace(job, attempt=job.attempt or new_attempt())
    with telling_of_commit(job), _as_run_error():
        return run_in_process(job, names)


def follow(job: Job, followup: Followup) -> FollowupReport:
    with after_commit(job.output), _as_run_error():
        return followup.in_process()


def dry_run(job: Job, names: list[str] | None, followup: Followup) -> Report:
    with tempfile.TemporaryDirectory(prefix="beam-markdown-") as folder, _as_run_error():
        job = replace(job, dry_run_in=Location(folder))
        done = run_in_process(job, names)
        changes = (change for task in change_files(done, job) for change in read_changes(task, job))
        return Report(done.summary, followup.estimate(Location(folder)), stale_documents(changes))


@contextmanager
def _as_run_error() -> Iterator[None]:
    """Even after a fault that nobody foresaw, the user must learn what state OUTPUT is in."""
    try:
        yield
    except BeamMarkdownError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".rstrip(".: ")
        raise UnforeseenError(f"the run failed: {cause}. Add --debug for details.") from error
