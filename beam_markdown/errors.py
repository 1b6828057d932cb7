"""The errors that users meet. Each message gives the cause and, where there is one, the cure."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class BeamMarkdownError(Exception):
    """A problem that the user can mend; the command prints it without a traceback."""


class SettingsError(BeamMarkdownError, ValueError):
    """An option or definition that cannot be used."""


class FileError(BeamMarkdownError, ValueError):
    """One file cannot become documents. The message leaves out its path, which callers add."""


class RunError(BeamMarkdownError):
    """The run as a whole cannot go on."""


class UnforeseenError(RunError):
    """A fault that no step of ours reported, so it does not tell how far the run got."""


class UnfinishedRunError(RunError):
    """The run is committed, but a later step failed. The next run makes up for it."""


class Failure(NamedTuple):
    """A file or folder, and what is wrong with it."""

    path: str
    cause: str

    def __str__(self) -> str:
        return printable(f"{self.path}: {self.cause}")


def printable(text: str) -> str:
    """Escape control characters, so that users' text cannot steer a terminal or forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def cause_of(error: OSError) -> str:
    """The reason alone, without the error number and path that `str` adds."""
    return error.strerror or str(error)


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into a message that names the extra to install."""
    try:
        yield
    except ImportError as error:
        raise SettingsError(
            f"{purpose} needs the extra '{extra}' ({error}). "
            f"Install it from the project's folder: pip install '.[{extra}]'"
        ) from error
