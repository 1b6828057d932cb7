"""How far each target has got. A delivery believes a cursor only once the index bears it out."""

import io
from collections.abc import Iterable

from msgspec import Struct

from beam_markdown.mapping.key_encoding import short_hash
from beam_markdown.output import state
from beam_markdown.output.folder import Output, seal


class Cursor(Struct, kw_only=True):
    """The target has every change through `acknowledged`, and through `sent` except `retry`.

    `retry` takes keys to their paths. Unless it `is_loaded`, the index must be compared first.
    """

    target: str
    acknowledged: int
    sent: int
    is_loaded: bool = False
    model: str | None = None
    retry: dict[str, str] = {}
    # Whose marks in the index are ours, and which of them this cursor goes with.
    writer: str = ""
    lease: int = 0
    # A digest of the fields of both sides, and the state in which the index was left.
    shape: str = ""
    documents: int = 0
    revision: str = ""
    others_last_write: int = 0
    # How many documents were left alone at the last comparison, by the reason.
    spared: dict[str, int] = {}
    failed_files: str = ""  # a digest of their paths, if documents were spared for their sake


def _name(target: str) -> str:
    return f"{state.TARGETS}{short_hash(target)[:16]}.json"


def read_cursors(output: Output) -> dict[str, Cursor]:
    names = (name for name in output.store.sizes(state.TARGETS) if name.endswith(".json"))
    return {name: output.read_sealed(name, Cursor) for name in sorted(names)}


def write_cursor(output: Output, cursor: Cursor, replacing: Iterable[str] = ()) -> None:
    """A run that was overtaken leaves the newer cursor. `replacing` names the target otherwise."""
    name = _name(cursor.target)
    stored = read_cursors(output).get(name)
    if not stored or (stored.lease, stored.sent) <= (cursor.lease, cursor.sent):
        output.store.put(name, io.BytesIO(seal(cursor)))
    for old in set(map(_name, replacing)) - {name}:
        output.store.delete(old)
