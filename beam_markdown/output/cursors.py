"""How far each target has got."""

import io

from msgspec import Struct

from beam_markdown.mapping.key_encoding import short_hash
from beam_markdown.output import state
from beam_markdown.output.folder import Output, seal

MAX_RETRIES = 10_000


class Cursor(Struct, kw_only=True):
    """The target has every change through `acknowledged`, and through `sent` except `retry`.

    `retry` takes keys to their paths. Until `is_loaded`, every document is still to be sent.
    `columns` are those the target had; one that it gains is filled by a new full load.
    """

    target: str
    acknowledged: int
    sent: int
    is_loaded: bool = False
    model: str | None = None
    columns: list[str] = []
    retry: dict[str, str] = {}


def _name(target: str) -> str:
    return f"{state.TARGETS}{short_hash(target)[:16]}.json"


def read_cursors(output: Output) -> dict[str, Cursor]:
    names = (name for name in output.store.sizes(state.TARGETS) if name.endswith(".json"))
    return {name: output.read_sealed(name, Cursor) for name in sorted(names)}


def read_cursor(output: Output, target: str) -> Cursor | None:
    return read_cursors(output).get(_name(target))


def write_cursor(output: Output, cursor: Cursor) -> None:
    output.store.put(_name(cursor.target), io.BytesIO(seal(cursor)))
