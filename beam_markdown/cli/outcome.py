"""Say truly whether a run that failed had committed."""

from collections.abc import Iterator
from contextlib import contextmanager

from beam_markdown.errors import BeamMarkdownError, RunError, UnfinishedRunError, UnforeseenError
from beam_markdown.indexing.job import Job
from beam_markdown.indexing.progress import MAY_HAVE_COMMITTED
from beam_markdown.output import state
from beam_markdown.output.folder import Output

_COMMITS_SEARCHED = 100


@contextmanager
def telling_of_commit(job: Job) -> Iterator[None]:
    """Any step can fail, and a worker can die, so OUTPUT says whether this attempt committed."""
    try:
        yield
    except UnfinishedRunError:
        raise
    except BeamMarkdownError as error:
        try:
            has_committed = _has_committed(job)
        except (OSError, BeamMarkdownError):
            if isinstance(error, UnforeseenError):
                raise RunError(f"{error} {MAY_HAVE_COMMITTED}") from error
            raise error from None
        if has_committed:
            message = str(error).removesuffix(MAY_HAVE_COMMITTED).rstrip()
            raise UnfinishedRunError(message) from error
        raise


def _has_committed(job: Job) -> bool:
    if not job.attempt or job.dry_run_in:
        return False
    output = Output(job.output)
    recent = output.runs(state.COMMITS)[:-_COMMITS_SEARCHED:-1]
    return any(output.commit_by(job.attempt, run) for run in recent)
