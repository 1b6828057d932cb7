"""The marks that deliveries leave with an index. Each is a lease, and a record of who owns what.

A lease has no timer. The newest delivery takes it by removing the marks of the earlier ones, so a
dead run blocks nobody, and a stalled one finds that it has been overtaken.
"""

import io
import secrets
import time
from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Struct

from beam_markdown.delivery.ownership import Claim
from beam_markdown.mapping.key_encoding import short_hash
from beam_markdown.output import state
from beam_markdown.output.folder import Output, seal
from beam_markdown.targets.retry import with_retries
from beam_markdown.targets.target import OvertakenError, Target, TargetError, updated_marks

# How long a request may still land after its sender has died or given up.
LATE_WRITE_SECONDS = 900


class Mark(Struct, kw_only=True):
    """What one OUTPUT has put into an index."""

    writer: str
    source: str
    # The SOURCE of another OUTPUT that had the same claim, until its documents have been judged.
    earlier_source: str = ""
    # The current claim first, then earlier ones whose documents may still be there.
    claims: list[Claim]
    # The index's fields by their role: key, path, content, header_path, search_text.
    roles: dict[str, str] = {}
    # The fields that we have filled, and so must clear when a document no longer has them.
    filled: list[str] = []
    model: str | None = None
    vector_field: str | None = None
    has_other_vectors: bool = False  # some may be another model's, or of unknown origin
    is_open: bool = True  # its delivery has not seen all its requests answered
    time: float = 0
    late_writes_until: float = 0
    last_write: int = 0  # the lease of the last finished delivery that sent anything


def new_lease(earlier: Iterable[int]) -> int:
    """Larger than any earlier one, whatever the clock says, and unlike any other run's."""
    tick = max([int(time.time() * 1000), *((lease >> 16) + 2 for lease in earlier)])
    return tick << 16 | secrets.randbelow(1 << 16)


def last_write(marks: Mapping[int, Mark]) -> int:
    """Changes whenever one of these writers may have written."""
    return sum(lease if mark.is_open else mark.last_write for lease, mark in marks.items())


def index_marks(target: Target) -> dict[int, Mark]:
    return _decoded(with_retries(target.read_marks))


def _decoded(marks: dict[int, str]) -> dict[int, Mark]:
    try:
        return {lease: msgspec.json.decode(marks[lease], type=Mark) for lease in sorted(marks)}
    except msgspec.DecodeError as error:
        raise TargetError(f"one of its marks is unreadable ({error}). Delete it") from None


class Marks:
    """They are kept with the index or, if it cannot keep any, in OUTPUT."""

    def __init__(self, target: Target, output: Output) -> None:
        self._target, self._output = target, output
        self._name = f"{state.TARGETS}{short_hash(target.name)[:16]}.marks"

    def _in_output(self) -> dict[int, str]:
        if self._name not in self._output.store.sizes(state.TARGETS):
            return {}
        return self._output.read_sealed(self._name, dict[int, str])

    def read(self) -> dict[int, Mark]:
        """Oldest first."""
        return _decoded(self._in_output() | with_retries(self._target.read_marks))

    def update(self, marks: Mapping[int, Mark | None]) -> bool:
        """Says whether they are with the index."""
        encoded = {n: msgspec.json.encode(m).decode() if m else None for n, m in marks.items()}
        is_with_index = with_retries(self._target.update_marks, encoded)
        old = self._in_output()
        new = updated_marks(old, dict.fromkeys(marks) if is_with_index else encoded)
        if new != old:
            self._output.store.put(self._name, io.BytesIO(seal(new)))
        return is_with_index

    def require_held(self, lease: int, mark: Mark) -> None:
        if max(own_marks(self.read(), mark), default=None) != lease:
            raise OvertakenError


def own_marks(marks: dict[int, Mark], ours: Mark) -> dict[int, Mark]:
    """Those of this OUTPUT, or of a lost one that read the same files."""
    return {
        lease: mark
        for lease, mark in marks.items()
        if mark.writer == ours.writer or mark.claims[0] == ours.claims[0]
    }
